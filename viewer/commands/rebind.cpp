// jobtop rebind.
#include "common/base/error.hpp"
#include "viewer/commands/commands.hpp"
#include "viewer/report/text_report.hpp"
#include "viewer/session/rebinding.hpp"

namespace jobtop {

int run_rebind(EventLoop& loop, const Options& options) {
  constexpr Seconds kMeasuringTime = 3;
  auto measuring = options;
  measuring.settings.interval = 1;
  const auto session = attach(loop, measuring);
  {
    const Progress progress(loop, "measuring");
    loop.run_until([] { return false; }, options.undo ? 1 : kMeasuringTime);
  }
  loop.check_stop();
  session->refresh();

  std::optional<Rebinding> rebinding;
  if (options.undo) {
    const auto saved = saved_bindings(session->state());
    if (saved.empty()) throw Failure("no process of this job has been rebound, so there is nothing to undo");
    rebinding = Rebinding::undo(*session, saved);
  } else {
    const auto plan = plan_job_rebind(session->state());
    print(loop, printable_lines(plan.lines));
    if (plan.moves.empty()) return 0;
    if (!options.yes) {
      print(loop, "Nothing has been changed. Apply this with --yes; --undo takes it back.\n");
      return 0;
    }
    rebinding = Rebinding::apply(*session, plan);
  }
  std::optional<std::vector<std::string>> outcome;
  {
    const Progress progress(loop, "measuring again");
    loop.run_until([&] { return (outcome = rebinding->outcome()).has_value(); });
  }
  loop.check_stop();
  print(loop, printable_lines(outcome.value_or(std::vector<std::string>())));
  if (rebinding->had_problems()) throw Failure("not every process could be rebound; the lines above say why");
  return 0;
}

}  // namespace jobtop
