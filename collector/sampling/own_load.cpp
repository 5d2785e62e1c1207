#include "collector/sampling/own_load.hpp"

#include <algorithm>

#include "collector/kernel/proc_files.hpp"
#include "common/base/strings.hpp"

namespace jobtop {

OwnLoad OwnLoadMeter::measure(Kernel& kernel, const ProcessTable& table, Seconds interval) {
  OwnLoad load;
  Seconds used = 0;
  auto before = std::exchange(known_, {});
  for (const auto& [pid, process] : table.processes()) {
    if (process.relation != Relation::kJobtops) continue;
    const auto& stat = process.meter.stat();
    auto old = before.extract(process.meter.id());
    auto& known = known_[process.meter.id()] = old ? old.mapped() : Known{.parent = stat.ppid};
    const auto cpu_time = process.meter.family_cpu_time();
    used += cpu_time - std::exchange(known.cpu_time, cpu_time);
    // One that has come over ssh may be outside the job's cgroup.
    if (!old || stat.rss_pages != known.read_at_rss_pages) {
      known.is_in_job = !table.job_directory().empty() &&
                        contains(kernel.read(process_path(pid, "cgroup")).value_or(""), "/" + table.job_directory());
      const auto status = kernel.read(process_path(pid, "status")).value_or("");
      known.bytes = keyed_number(status, "RssAnon").value_or(0);
      known.peak_bytes = known.bytes + saturating_sub(keyed_number(status, "VmHWM").value_or(0),
                                                      keyed_number(status, "VmRSS").value_or(0));
      known.read_at_rss_pages = stat.rss_pages;
    }
    if (!known.is_in_job) continue;
    load.job_bytes += known.bytes;
    load.job_peak_bytes += known.peak_bytes;
  }
  // The time of one that has ended has passed to its parent, and has been counted already.
  for (const auto& [id, ended] : before) {
    const auto parent = table.processes().find(ended.parent);
    if (parent != table.processes().end() && parent->second.relation == Relation::kJobtops) used -= ended.cpu_time;
  }
  if (interval > 0) load.cpu_percent = percent_of(std::max(0.0, used), interval);
  return load;
}

}  // namespace jobtop
