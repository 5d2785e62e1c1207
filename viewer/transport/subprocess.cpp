#include "viewer/transport/subprocess.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>

#include "common/base/error.hpp"
#include "common/base/strings.hpp"
#include "common/system/debug_log.hpp"
#include "viewer/transport/job_owner.hpp"

namespace jobtop {

Subprocess::Subprocess(EventLoop& loop, const ChildSpec& spec, Handlers handlers)
    : loop_(loop), cleanup_(spec.cleanup), handlers_(std::move(handlers)), label_(base_name(spec.command.front())) {
  try {
    start(spec);
    label_ += fmt::format("[{}]", pid_);
  } catch (const Failure& failure) {
    exit_ = loop.after(0, [this, reason = std::string(failure.what())] {
      take_errors(reason);
      status_ = kCannotStart;
      finish();
    });
  }
  debug_log(label_, "run " + shell_command(spec.command) +
                        (loop.child_user() ? fmt::format(" as user {}", *loop.child_user()) : ""));
}

void Subprocess::start(const ChildSpec& spec) {
  auto lifeline = cleanup_ == ChildCleanup::kLifeline ? make_pipe() : Pipe();
  auto child = fork_child(
      [&] {
        // First, because a change of user cancels the signal for a parent's death.
        if (const auto user = loop_.child_user()) become_user(*user);
        if (cleanup_ == ChildCleanup::kKill) die_with_parent();
        return spec.exec(spec.command);
      },
      lifeline.read.get());
  pid_ = child.pid;
  lifeline_ = std::move(lifeline.write);
  input_.descriptor = std::move(child.input);
  set_non_blocking(input_.descriptor.get());
  listen(output_, std::move(child.output), handlers_.output);
  listen(errors_, std::move(child.errors), [this](std::string_view text) { take_errors(text); });
  exit_ = loop_.when_exited(pid_, [this](int status) {
    status_ = status;
    finish();
  });
}

Subprocess::~Subprocess() {
  if (status_ || pid_ < 0) return;
  debug_log(label_, cleanup_ == ChildCleanup::kKill ? "killed" : "told to leave");
  if (cleanup_ != ChildCleanup::kKill) return;
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
}

void Subprocess::listen(Stream& stream, Descriptor descriptor, TextHandler handler) {
  stream.descriptor = std::move(descriptor);
  set_non_blocking(stream.descriptor.get());
  stream.subscription = loop_.when_readable(stream.descriptor.get(), [this, &stream, handler = std::move(handler)] {
    if (const auto bytes = read_some(stream.descriptor.get())) return handler(*bytes);
    stream.subscription.reset();
    stream.descriptor.reset();
    if (&stream == &output_) finish();
  });
}

void Subprocess::take_errors(std::string_view text) {
  constexpr Bytes kMostLoggedErrors = kMiB;
  if ((error_bytes_ += text.size()) <= kMostLoggedErrors) debug_log(label_, text);
  handlers_.errors(text);
}

// Not stderr too, because ssh's connection master keeps that open after ssh has gone.
void Subprocess::finish() {
  if (!status_ || output_.descriptor) return;
  drain_errors();
  debug_log(label_, fmt::format("ended with status {}", *status_));
  std::exchange(handlers_.ended, nullptr)(*status_);
}

void Subprocess::send(std::string_view bytes) {
  unsent_ += bytes;
  flush();
}

void Subprocess::flush() {
  if (!write_some(input_.descriptor.get(), unsent_)) unsent_.clear();
  if (unsent_.empty()) {
    input_.subscription.reset();
  } else if (!input_.subscription) {
    input_.subscription = loop_.when_writable(input_.descriptor.get(), [this] { flush(); });
  }
}

void Subprocess::close_input() {
  unsent_.clear();
  input_.subscription.reset();
  input_.descriptor.reset();
}

void Subprocess::drain_errors() {
  // More than a pipe holds comes from a writer that would never let us finish.
  for (const auto end = error_bytes_ + kMiB; error_bytes_ < end;) {
    const auto bytes = read_some(errors_.descriptor.get());
    if (!bytes || bytes->empty()) return;
    take_errors(*bytes);
  }
}

Subscription run_query(EventLoop& loop, const ChildSpec& spec, Seconds limit,
                       std::function<void(const Captured&)> on_result) {
  constexpr std::size_t kMostLoggedBytes = 4 * kKiB;
  struct Query {
    Captured captured;
    std::optional<Subprocess> process;
    Subscription deadline;
    bool is_too_long = false;
  };
  auto query = std::make_shared<Query>();
  const auto finish = [&held = *query, name = spec.command.front(), is_plain = spec.has_plain_answer,
                       on_result = std::move(on_result)](std::optional<int> status) {
    auto captured = std::move(held.captured);
    captured.status = held.is_too_long ? kCannotStart : status;
    held.deadline.reset();
    held.process.reset();
    debug_log(name + " said", !status    ? "nothing in time"
                              : is_plain ? captured.output.substr(0, kMostLoggedBytes)
                                         : counted(captured.output.size(), "byte"));
    on_result(captured);
  };
  // The queue of a large site takes 100 MB. Nothing that runs as a job's owner has much to say.
  const Bytes most = loop.child_user() ? 16 * kMiB : 256 * kMiB;
  const auto take_output = [&loop, &held = *query, most, name = spec.command.front(), finish](std::string_view text) {
    if (held.is_too_long) return;
    held.captured.output += text;
    held.is_too_long = held.captured.output.size() > most;
    if (!held.is_too_long) return;
    held.deadline = loop.after(0, [finish] { finish(kCannotStart); });
    held.captured = {.errors = fmt::format("the answer of {} is longer than {}", name, spoken_bytes(most))};
  };
  const auto take_errors = [&held = *query](std::string_view text) {
    auto& errors = held.captured.errors;
    if (!held.is_too_long) errors += text;
    if (errors.size() > 2 * kMiB) errors.erase(0, errors.size() - kMiB);
  };
  query->process.emplace(loop, spec, Subprocess::Handlers{take_output, take_errors, finish});
  query->process->close_input();
  query->deadline = loop.after(limit, [finish] { finish(std::nullopt); });
  return query;
}

Captured ask(EventLoop& loop, const ChildSpec& spec, Seconds limit) {
  std::optional<Captured> answer;
  const auto query = run_query(loop, spec, limit, [&](const Captured& result) { answer = result; });
  loop.run_until([&] { return answer.has_value(); });
  loop.check_stop();
  return answer.value_or(Captured());
}

int exec_without_blocking(const std::function<int()>& exec) {
  auto child = fork_child([&] {
    die_with_parent();
    dup2(STDOUT_FILENO, STDERR_FILENO);
    return exec();
  });
  set_non_blocking(STDOUT_FILENO);
  while (auto bytes = read_some(child.output.get())) write_some(STDOUT_FILENO, *bytes);
  return 0;
}

std::string last_complaint(std::string_view errors) {
  const auto lines = words(errors, "\r\n");
  auto line = lines.empty() ? "" : trim(lines.back());
  for (const std::string_view prefix : {"srun: ", "squeue: ", "ssh: ", "error: ", "fatal: "}) {
    if (line.starts_with(prefix)) line.remove_prefix(prefix.size());
  }
  if (line.ends_with('.')) line.remove_suffix(1);
  return std::string(line.substr(0, 300));
}

}  // namespace jobtop
