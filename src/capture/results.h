#pragma once

// The front ends' view of the running session's report. Without a session, it is empty.

#include <memory>
#include <string>

#include "report/report.h"

namespace streamsan {

Report current_report();

// A place in the session's report, at its start.
struct Mark;
std::shared_ptr<Mark> new_mark();
// What has come since the mark, which moves on.
Report take_news(Mark& mark);

void add_note(const std::string& note) noexcept;
void add_problem(const std::string& problem) noexcept;
void add_mismatch(const Finding& finding) noexcept;
void add_provocations(const std::vector<Provocation>& news) noexcept;

// Empty unless this process keeps one.
std::string step_log_path();

}  // namespace streamsan
