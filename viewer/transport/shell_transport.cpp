#include "viewer/transport/shell_transport.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "common/base/strings.hpp"
#include "common/system/debug_log.hpp"
#include "common/wire/frames.hpp"

namespace jobtop {
namespace {

// What the node's shell prints before its machine and its name.
constexpr std::string_view kMissingMark = "jobtop-missing:";
constexpr std::string_view kNoSpaceMark = "jobtop-no-space:";
constexpr std::string_view kFailedMark = "jobtop-failed:";

// The node's shell runs one of the first two inside the third. All are single lines in which a space follows every "!",
// so that a csh login passes them on. $0 is the collector's path, or its size.
//
// A package has a collector for each machine. A site may also mount other files at the same path on other machines.
constexpr std::string_view kRunInstalled =
    R"([ -x "$0-$m" ] && exec "$0-$m" "$@"; )"
    R"([ -x "$0" ] && {{ [ "$m" = {} ] || "$0" --version </dev/null >/dev/null 2>&1; }} && exec "$0" "$@"; say missing)";
// The file loses its name before a byte is written, so none can be left behind. Zeros make sure of its space first.
constexpr std::string_view kRunUploaded =
    R"(for d in "${TMPDIR:-/tmp}" /tmp /var/tmp /dev/shm; do f=$(mktemp "$d/jobtop.XXXXXX" 2>/dev/null) || continue; )"
    R"(exec 9<"$f"; rm -f "$f"; f=/proc/self/fd/9; chmod 700 $f; )"
    R"([ -x $f ] && head -c "$0" /dev/zero 2>/dev/null >$f && { head -c "$0" 1<>$f && exec $f "$@"; break; }; done; )"
    R"(say no-space)";
// A scheduler signals only the task itself when the job ends, so the shell passes SIGTERM on, or leaves if it has
// started nothing yet. It ignores every other signal but SIGCHLD (17), and ends with 0 whatever happens, even if it
// cannot fork.
constexpr std::string_view kSupervise =
    R"(trap 'exit 0' EXIT; trap 'kill $! 2>/dev/null || exit' TERM; n=0; while [ $n -lt 64 ]; do n=$((n+1)); )"
    R"(case $n in 9|15|17|19|32|33) ;; *) command trap '' $n;; esac; done; )"
    R"(m=$(uname -m); say() {{ echo "jobtop-$1:$m:$SLURMD_NODENAME"; }}; exec 7<&0; ({}) <&7 7<&- & p=$! ; )"
    R"(while wait $p; s=$?; kill -0 $p 2>/dev/null; do :; done; [ $s = 0 ] || say failed)";

// Nothing if it cannot be read; the launch then finds that out.
std::string read_upload(const Launch& launch) try {
  return launch.upload ? read_user_file(launch.collector, 256 * kMiB) : "";
} catch (const std::runtime_error& error) {
  debug_log("upload", error.what());
  return "";
}

Command shell_for(const Launch& launch, std::size_t upload_bytes) {
  const auto run = launch.upload ? std::string(kRunUploaded) : fmt::format(kRunInstalled, machine_name());
  Command shell{"/bin/sh", "-c", fmt::format(kSupervise, run),
                launch.upload ? std::to_string(upload_bytes) : launch.collector};
  shell.insert(shell.end(), launch.arguments.begin(), launch.arguments.end());
  return shell;
}

}  // namespace

class ShellTransport::Stream : public Connection {
 public:
  Stream(EventLoop& loop, Launch launch, Carrier carrier, Handlers handlers);

  void send(Body body) override {
    ++writes_;
    process_.send(frame_of({"", std::move(body)}));
  }
  void upload(std::string_view file) { process_.send(file); }
  void close_input() override { process_.close_input(); }
  std::size_t backlog() const override { return process_.backlog(); }
  std::uint64_t damaged_frames() const override { return output_.damaged_frames(); }
  std::string explain_failure() override;
  void note_absence() override { absent_since_ = absent_since_.value_or(writes_); }
  bool is_clogged() const override { return writes_ - absent_since_.value_or(writes_) > carrier_.most_writes; }

 private:
  void take_text(std::string_view line);
  LaunchError describe_mark(std::string_view mark, const std::string& machine);

  Launch launch_;
  Carrier carrier_;
  Handlers handlers_;
  std::string complaints_;
  std::optional<int> status_;
  std::size_t writes_ = 0;
  std::optional<std::size_t> absent_since_;
  FrameReader output_;
  Subprocess process_;
};

ShellTransport::Stream::Stream(EventLoop& loop, Launch launch, Carrier carrier, Handlers handlers)
    : launch_(std::move(launch)),
      carrier_(std::move(carrier)),
      handlers_(std::move(handlers)),
      output_(carrier_.is_labelled,
              {handlers_.message, [this](std::string_view line) { take_text(line); },
               [this] {
                 handlers_.launch_error(
                     {"", fmt::format(
                              "{} is of another version than jobtop; install both from one build, or use --collector",
                              launch_.collector)});
               }}),
      process_(loop, carrier_.child,
               {[this](std::string_view bytes) { output_.feed(bytes); },
                [this](std::string_view bytes) {
                  complaints_ += bytes;
                  if (complaints_.size() > 8 * kKiB) complaints_.erase(0, complaints_.size() - 4 * kKiB);
                },
                [this](int status) {
                  status_ = status;
                  std::exchange(handlers_.ended, nullptr)(status);
                }}) {}

LaunchError ShellTransport::Stream::describe_mark(std::string_view mark, const std::string& machine) {
  if (mark == kNoSpaceMark) {
    return {"",
            "it has no collector, and no room for a copy in $TMPDIR, /tmp, /var/tmp or /dev/shm; install jobtop where "
            "the node sees it"};
  }
  if (mark == kMissingMark) {
    const auto file = machine == machine_name() ? launch_.collector : fmt::format("{}-{}", launch_.collector, machine);
    return {"", fmt::format("there is no collector at {}; install it there, or name it with --collector", file),
            find_program(file).value_or("")};
  }
  process_.drain_errors();
  const auto complaint = last_complaint(complaints_);
  return {"",
          fmt::format("the collector failed{}; if it cannot run there, build one that can and name it with --collector",
                      complaint.empty() ? "" : " (" + complaint + ")")};
}

void ShellTransport::Stream::take_text(std::string_view line) {
  debug_log("a node said", line);
  for (const auto mark : {kMissingMark, kNoSpaceMark, kFailedMark}) {
    // A banner without a final newline may come first.
    const auto at = line.find(mark);
    const auto parts = jobtop::split(at == std::string_view::npos ? "" : line.substr(at + mark.size()), ':');
    // The machine becomes part of a path here.
    if (parts.size() != 2 || contains(parts[0], "/")) continue;
    auto error = describe_mark(mark, std::string(parts[0]));
    error.node = parts[1];
    return handlers_.launch_error(error);
  }
  handlers_.text(line);
}

std::string ShellTransport::Stream::explain_failure() {
  auto complaint = last_complaint(complaints_);
  // Our own words, for a process that could not be forked here.
  if (status_ == kCannotStart && complaint.starts_with("cannot ")) return complaint;
  return carrier_.explain(!complaint.empty() ? complaint : status_ ? "it ended" : "no answer in time", status_);
}

std::unique_ptr<Connection> ShellTransport::connect(const Launch& launch, Connection::Handlers handlers) {
  const auto file = read_upload(launch);
  auto stream = std::make_unique<Stream>(loop_, launch, carrier_for(launch.nodes, shell_for(launch, file.size())),
                                         std::move(handlers));
  stream->upload(file);
  return stream;
}

std::vector<NodeNames> ShellTransport::split(const NodeNames& nodes) const {
  std::vector<NodeNames> sets;
  sets.reserve(nodes.size());
  for (const auto& node : nodes) sets.push_back({node});
  return sets;
}

Subscription ShellTransport::probe(const NodeNames& /*nodes*/, std::function<void(Probe)> on_result) {
  return loop_.after(0, [on_result = std::move(on_result)] { on_result({}); });
}

// Nodes start in /, so a relative path would mean something else there.
std::string collector_path(const Settings& settings) {
  return settings.collector.empty() ? program_directory() + "/jobtop-collector"
                                    : std::filesystem::absolute(settings.collector).lexically_normal().string();
}

}  // namespace jobtop
