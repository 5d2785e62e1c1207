#pragma once

#include "viewer/report/report_data.hpp"

namespace jobtop {

// One page that needs no other file, and holds no script.
std::string html_report(const ReportData& data);

// All of a page up to its heading.
std::string page_start(std::string_view title, std::string_view heading);

// Outside text, for an element or an attribute.
std::string escape_html(std::string_view text);

}  // namespace jobtop
