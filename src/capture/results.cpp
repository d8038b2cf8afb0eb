#include "capture/results.h"

#include "capture/emit.h"
#include "capture/probe.h"
#include "session/session.h"

namespace streamsan {

Report current_report() {
  if (Probe* probe = current_probe()) probe->catch_up();
  Report report;
  with_session([&](Session& session) { report = session.report(); });
  return report;
}

std::shared_ptr<Mark> new_mark() { return std::make_shared<Mark>(); }

Report take_news(Mark& mark) {
  if (Probe* probe = current_probe()) probe->catch_up();
  Report news;
  with_session([&](Session& session) { news = session.take_news(mark); });
  return news;
}

void add_note(const std::string& note) noexcept {
  when_active(
      [&](ThreadState&) { with_session([&](Session& session) { session.add_note(note); }); });
}

void add_problem(const std::string& problem) noexcept {
  when_active(
      [&](ThreadState&) { with_session([&](Session& session) { session.add_problem(problem); }); });
}

void add_mismatch(const Finding& finding) noexcept {
  when_active([&](ThreadState&) {
    with_session([&](Session& session) { session.add_mismatch(finding); });
  });
}

void add_provocations(const std::vector<Provocation>& news) noexcept {
  when_active([&](ThreadState&) {
    with_session([&](Session& session) { session.add_provocations(news); });
  });
}

std::string step_log_path() {
  std::string path;
  with_session([&](Session& session) { path = session.steps().path(); });
  return path;
}

}  // namespace streamsan
