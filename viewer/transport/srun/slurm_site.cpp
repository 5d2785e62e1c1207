#include "viewer/transport/srun/slurm_site.hpp"

#include "common/base/strings.hpp"
#include "viewer/transport/srun/slurm_text.hpp"

namespace jobtop {

SlurmSite parse_site(std::string_view configuration) {
  const auto setting = [&](std::string_view key) { return setting_of(configuration, key); };
  SlurmSite site{.has_slingshot = configuration.empty() || contains(setting("SwitchType"), "slingshot"),
                 .sets_gpu_clocks = configuration.empty() || !is_one_of(setting("GpuFreqDef"), {"", "(null)"}),
                 .usage_shows_danger = usage_leaves_out_cache(configuration) && setting("ConstrainRAMSpace") == "yes" &&
                                       parse_real(split(setting("AllowedRAMSpace"), '%').front()).value_or(100) <= 100};
  const auto parameters = lower_case(setting("SlurmctldParameters"));
  const auto parameter = [&](std::string_view key, double otherwise) {
    return std::max(1.0, parse_real(value_after(parameters, key, ",")).value_or(otherwise));
  };
  if (contains(parameters, "rl_enable")) {
    site.allowance = {parameter("rl_bucket_size=", 30),
                      parameter("rl_refill_rate=", 2) / parameter("rl_refill_period=", 1)};
  }
  return site;
}

}  // namespace jobtop
