#pragma once

#include "viewer/report/report_data.hpp"

namespace jobtop {

// One page that needs no other file, and holds no script.
std::string html_report(const ReportData& data);

// Outside text, for an element or an attribute.
std::string escape_html(std::string_view text);

}  // namespace jobtop
