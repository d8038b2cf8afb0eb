#include "capture/control.h"

#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "capture/recorder.h"
#include "capture/stacks/stacks.h"

namespace streamsan {
namespace {

void begin(Recorder& recorder, const Options& options) {
  try {
    recorder.session = std::make_unique<Session>(options);
  } catch (const Error& error) {
    Journal(options.run_directory)
        .conclude({.coverage = {.failures = 1},
                   .problems = {std::string("a process was not checked: ") + error.what()}});
    throw;
  }
  recorder.begin_session();
  recorder.active = true;
}

// The parent's session and files are not the child's to end. CUDA does not survive a fork, so a
// child can launch work only if its parent never has.
void continue_in_child() {
  Recorder& recorder = the_recorder();
  const std::lock_guard lock(recorder.mutex, std::adopt_lock);
  const Session* parents = recorder.session.release();
  recorder.active = false;
  recorder.host_guard.lift_all();
  if (parents == nullptr || parents->saw_cuda()) return;
  try {
    begin(recorder, parents->options());
  } catch (const std::exception& error) {
    write_to_stderr(std::string("streamsan: a child is not checked: ") + error.what() + "\n");
  }
}

void install_process_handlers() {
  pthread_atfork([] { the_recorder().mutex.lock(); }, [] { the_recorder().mutex.unlock(); },
                 &continue_in_child);
  on_exit(
      [](int status, void*) {
        const int verdict = conclude_at_exit(status);
        if (verdict == status) return;
        std::fflush(nullptr);
        _exit(verdict);
      },
      nullptr);
}

void flush_probe() {
  Probe* probe = nullptr;
  with_recorder([&](Recorder& recorder, ThreadState&) {
    if (recorder.session->saw_cuda() && !recorder.session->is_concluded()) probe = recorder.probe;
  });
  if (probe != nullptr) probe->flush();
}

void describe(Recorder& recorder, ThreadState& thread, StreamHandle stream,
              const StreamDescribed& news) {
  StreamDescribed& description = recorder.descriptions[{stream.handle, stream.device}];
  if (!news.name.empty()) description.name = news.name;
  if (is_set(news.made_at)) description.made_at = news.made_at;
  if (recorder.session) {
    recorder.emit(StreamDescribed{recorder.stream(stream, thread), news.name, news.made_at});
  }
}

}  // namespace

bool start_session(const Options& options) {
  static std::once_flag once;
  std::call_once(once, &install_process_handlers);
  const RecorderLock lock(this_thread());
  if (the_recorder().session) return false;
  begin(the_recorder(), options);
  return true;
}

void end_session() {
  flush_probe();
  with_recorder([](Recorder& recorder, ThreadState&) {
    recorder.active = false;
    recorder.host_guard.lift_all();
    std::exchange(recorder.session, nullptr)->conclude();
  });
}

int conclude_at_exit(int status) {
  flush_probe();
  with_recorder([&](Recorder& recorder, ThreadState&) {
    recorder.host_guard.lift_all();
    recorder.session->conclude();
    const Journal& journal = recorder.session->journal();
    if (status == 0 && journal.hides_failure()) status = kFindingExitStatus;
    if (journal.is_kept()) return;
    recorder.active = false;
    recorder.session.reset();
  });
  return status;
}

bool session_is_active() { return the_recorder().active; }

Options current_options() {
  Options options;
  locked(this_thread(), [&](Recorder& recorder) { options = recorder.session->options(); });
  return options;
}

Report current_report() {
  Report report;
  locked(this_thread(), [&](Recorder& recorder) { report = recorder.session->report(); });
  return report;
}

std::shared_ptr<Mark> new_mark() { return std::make_shared<Mark>(); }

Report take_news(Mark& mark) {
  Report news;
  locked(this_thread(), [&](Recorder& recorder) { news = recorder.session->take_news(mark); });
  return news;
}

void set_childrens_directory(const std::string& directory) {
  with_recorder([&](Recorder& recorder, ThreadState&) {
    recorder.session->set_childrens_directory(directory);
  });
}

void forget_queued_work() {
  with_recorder([](Recorder& recorder, ThreadState& thread) {
    ++recorder.order_version;
    for (DeviceIndex device = 0; device < recorder.device_count; ++device) {
      recorder.emit(SyncBegan{thread.id, SyncTarget::device, device});
      recorder.end_sync({thread.id, true});
    }
  });
}

void add_note(const std::string& note) {
  with_recorder([&](Recorder& recorder, ThreadState&) { recorder.session->add_note(note); });
}

void add_problem(const std::string& problem) {
  with_recorder([&](Recorder& recorder, ThreadState&) { recorder.session->add_problem(problem); });
}

void set_probe(Probe* probe) {
  const RecorderLock lock(this_thread());
  the_recorder().probe = probe;
}

void add_internal_prefix(const std::string& prefix) {
  const RecorderLock lock(this_thread());
  the_recorder().interner.add_internal_prefix(prefix);
}

NameId intern_name(const std::string& name, const std::string& schema) {
  const RecorderLock lock(this_thread());
  return the_recorder().name(name, schema);
}

void name_stream(StreamHandle stream, const std::string& name) {
  ThreadState& thread = this_thread();
  if (const auto listener = the_recorder().on_stream_named.load()) listener(stream.handle, name);
  const RecorderLock lock(thread);
  describe(the_recorder(), thread, stream, {.name = name});
}

void on_stream_named(void (*listener)(Handle stream, const std::string& name)) {
  the_recorder().on_stream_named = listener;
  const auto descriptions = [] {
    const RecorderLock lock(this_thread());
    return the_recorder().descriptions;
  }();
  for (const auto& [stream, description] : descriptions) {
    if (!description.name.empty()) listener(stream.first, description.name);
  }
}

void note_stream_made(StreamHandle stream) {
  when_active([&](ThreadState& thread) {
    const StackId stack = capture_stack(thread);
    locked(thread,
           [&](Recorder& recorder) { describe(recorder, thread, stream, {.made_at = stack}); });
  });
}

}  // namespace streamsan
