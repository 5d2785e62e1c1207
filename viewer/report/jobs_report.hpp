// The table of many jobs in each form of a report. Everything returned is safe to print on a terminal.
#pragma once

#include "viewer/report/job_table.hpp"

namespace jobtop {

std::string text_report(const JobTable& table);
std::string csv_report(const JobTable& table);
std::string html_report(const JobTable& table);

}  // namespace jobtop
