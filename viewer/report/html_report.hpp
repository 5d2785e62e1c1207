#pragma once

#include "viewer/report/report_data.hpp"

namespace jobtop {

// One page that needs no other file, and holds no script.
std::string html_report(const ReportData& data);

// The --mem and CPU request that would have fitted what was seen; empty if too little is known.
std::vector<std::string> fitting_request(const ReportData& data);

}  // namespace jobtop
