#include "viewer/transport/transport.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "common/base/host_list.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// The node's shell runs one of the first two inside the third. All are single lines in which a space follows every "!",
// so that a csh login passes them on. $0 is the collector's path, or its size.
constexpr std::string_view kRunInstalled = R"([ -x "$0" ] && exec "$0" "$@"; echo "jobtop-missing:$SLURMD_NODENAME")";
// The file loses its name before a byte is written, so none can be left behind.
constexpr std::string_view kRunUploaded =
    R"(for d in "${TMPDIR:-/tmp}" /tmp /dev/shm; do f=$(mktemp "$d/jobtop.XXXXXX") && chmod 700 "$f" && )"
    R"([ -x "$f" ] && break; rm -f "$f"; done 2>/dev/null; exec 8>"$f" 9<"$f"; rm -f "$f"; )"
    R"(head -c "$0" >&8; exec 8>&-; exec /proc/self/fd/9 "$@")";
// A scheduler signals only the task itself when the job ends, so the shell passes SIGTERM on. It ignores every other
// signal but SIGCHLD (17), and ends with 0 whatever happens, even if it cannot fork.
constexpr std::string_view kSupervise =
    R"(trap 'exit 0' EXIT; trap 'kill $p' TERM; n=0; while [ $n -lt 64 ]; do n=$((n+1)); )"
    R"(case $n in 9|15|17|19|32|33) ;; *) command trap '' $n;; esac; done; exec 7<&0; ({}) <&7 7<&- & p=$! ; )"
    R"(while wait $p; s=$?; kill -0 $p 2>/dev/null; do :; done; )"
    R"([ $s = 0 ] || echo "jobtop-failed:$SLURMD_NODENAME")";

Command srun_for(const Route& route, const std::vector<std::string>& nodes) {
  const auto& component = route.component_of(nodes.front());
  // No -c: that would confine the collector to the job's first CPU, where ranks pile up.
  Command command{"srun",
                  "--jobid=" + route.raw_id,
                  "--job-name=jobtop",
                  "--overlap",
                  fmt::format("--nodes={}", nodes.size()),
                  fmt::format("--ntasks={}", nodes.size()),
                  "--ntasks-per-node=1",
                  "--nodelist=" + compress_hosts(nodes),
                  "--label",
                  "--input=all",
                  "--chdir=/",
                  fmt::format("--immediate={:.0f}", std::max(1.0, route.connect_seconds * 2 / 3)),
                  "--mem=0",
                  "--cpu-bind=none",
                  "--mpi=none",
                  "--kill-on-bad-exit=0",
                  "--wait=0",
                  "--no-kill",
                  "--export=ALL"};
  if (component.het_group) command.push_back(fmt::format("--het-group={}", *component.het_group));
  if (const auto gpus = component.task_gpus; gpus > 0 && gpus % component.nodes.size() == 0) {
    command.push_back(fmt::format("--gpus-per-node={}", gpus / component.nodes.size()));
  } else if (gpus > 0 && nodes.size() == component.nodes.size()) {
    command.push_back(fmt::format("--gpus={}", gpus));
  }
  command.insert(command.end(), route.srun_options.begin(), route.srun_options.end());
  return command;
}

}  // namespace

Route make_route(Launcher launcher, const Settings& settings, std::vector<JobComponent> components,
                 std::string raw_id) {
  std::set<std::string> seen;
  for (auto& component : components) {
    std::erase_if(component.nodes, [&](const auto& node) { return !seen.insert(node).second; });
  }
  // Nodes start in /, so a relative path would mean something else there.
  const auto collector = settings.collector.empty()
                             ? program_directory() + "/jobtop-collector"
                             : std::filesystem::absolute(settings.collector).lexically_normal().string();
  return {launcher,     std::move(raw_id),     std::move(components),   collector,
          settings.ssh, settings.srun_options, settings.connect_seconds};
}

std::vector<std::string> Route::nodes() const {
  std::vector<std::string> all;
  for (const auto& component : components) all.insert(all.end(), component.nodes.begin(), component.nodes.end());
  return all;
}

const JobComponent& Route::component_of(const std::string& node) const {
  return *std::find_if(components.begin(), components.end() - 1, [&](const JobComponent& component) {
    return std::find(component.nodes.begin(), component.nodes.end(), node) != component.nodes.end();
  });
}

ChildCleanup Route::cleanup() const {
  return launcher == Launcher::kSrun  ? ChildCleanup::kKeptSrun
         : launcher == Launcher::kSsh ? ChildCleanup::kKill
                                      : ChildCleanup::kEndOfInput;
}

Command Route::start(const std::vector<std::string>& nodes, const Command& arguments,
                     std::optional<Bytes> upload_bytes) const {
  Command on_node{"/bin/sh", "-c", fmt::format(kSupervise, upload_bytes ? kRunUploaded : kRunInstalled),
                  upload_bytes ? std::to_string(*upload_bytes) : collector};
  on_node.insert(on_node.end(), arguments.begin(), arguments.end());
  if (launcher == Launcher::kLocal) return on_node;
  if (launcher == Launcher::kSrun) {
    auto command = srun_for(*this, nodes);
    command.insert(command.end(), on_node.begin(), on_node.end());
    return command;
  }
  auto command = ssh;
  command.insert(command.end(), {"-T", "-x", "-a", "-o", "BatchMode=yes", "-o",
                                 fmt::format("ConnectTimeout={:.0f}", std::max(1.0, connect_seconds / 2)), "-o",
                                 "ClearAllForwardings=yes", "--", nodes.front(),
                                 fmt::format("exec env {}=1 {}", kHelperVariable, shell_command(on_node))});
  return command;
}

// Nothing can be created below /dev/null, so each live node refuses at once, in words that differ from silence.
Command probe_command(const JobComponent& component) {
  return {"sbcast", "--jobid=" + component.raw_id, "/bin/sh", "/dev/null/jobtop-probe"};
}

std::vector<std::string> parse_dead_nodes(std::string_view probe_errors) {
  constexpr std::string_view kMark = "REQUEST_FILE_BCAST(";
  std::vector<std::string> dead;
  for (const auto line : words(probe_errors, "\n")) {
    const auto start = line.find(kMark);
    const auto end = line.find("): ", start);
    if (end == std::string_view::npos) continue;
    const auto reason = lower_case(line.substr(end));
    if (contains(reason, "communication") || contains(reason, "connect") || contains(reason, "timed out") ||
        contains(reason, "zero bytes") || contains(reason, "find an address")) {
      dead.emplace_back(line.substr(start + kMark.size(), end - start - kMark.size()));
    }
  }
  return dead;
}

}  // namespace jobtop
