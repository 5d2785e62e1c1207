// The collector run by a person: a short summary of its node, and its findings.
#pragma once

#include "common/model/report.hpp"
#include "common/model/scope.hpp"
#include "common/settings/settings.hpp"

namespace jobtop {

// Every line starts with `node`.
std::string summarise_node(const NodeReport& report, const std::string& node);

// Watches the job that it runs in, or outside any the user's processes. Returns when signalled, or after one summary.
void report_by_hand(const Settings& settings, bool once);

}  // namespace jobtop
