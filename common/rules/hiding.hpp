// One fault gives one finding. No rule knows another: each says what it shows, and what it explains.
#pragma once

#include "common/rules/rule.hpp"

namespace jobtop {

// Takes out the findings that another explains, and returns them marked. That one must be current, at least as severe,
// and about the same ranks or nodes. Silenced ones must have been dropped first. The rest are sorted.
Findings hide_symptoms(Findings& findings);

// Beside a saturated GPU, time that the CPUs lose costs the job nothing.
void drop_lost_cpu_time(Findings& findings);

}  // namespace jobtop
