#include "python/interpreter/incidental_locks.h"

#include <Python.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace streamsan::python {
namespace {

using namespace std::string_view_literals;

// An executor hands off by its queue and its futures, not by its own locks.
constexpr std::array kIncidentalFiles{
    "<frozen importlib._bootstrap>"sv,
    "/importlib/_bootstrap.py"sv,
    "/logging/__init__.py"sv,
    "/logging/handlers.py"sv,
    "/concurrent/futures/thread.py"sv,
    "/_py_warnings.py"sv,
    "/tempfile.py"sv,
    "/_strptime.py"sv,
    "/loguru/_handler.py"sv,
    "/loguru/_logger.py"sv,
    "/rich/console.py"sv,
    "/tqdm/std.py"sv,
    "/transformers/utils/logging.py"sv,
};

// These only wait or look. The lock by which a condition wakes a waiter adds nothing to its own.
constexpr std::array kIncidentalInThreading{
    "Event.wait"sv, "Event.clear"sv,  "Semaphore.acquire"sv, "Condition.notify"sv,
    "enumerate"sv,  "active_count"sv, "_shutdown"sv,
};
constexpr std::array kIncidentalInFutures{"Future.result"sv, "Future.exception"sv, "Future.done"sv};

std::string_view text_of(PyObject* unicode) {
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(unicode, &size);
  return text != nullptr ? std::string_view(text, size) : std::string_view();
}

}  // namespace

// Looks past the frames of threading.py, whose classes release locks for their callers. The running
// frames keep the frame and code objects alive.
bool is_incidental_release() {
  for (PyFrameObject* frame = PyEval_GetFrame(); frame != nullptr;) {
    PyCodeObject* code = PyFrame_GetCode(frame);
    Py_DECREF(code);
    const std::string_view file = text_of(code->co_filename);
    const std::string_view function = text_of(code->co_qualname);
    if (file.ends_with("/concurrent/futures/_base.py"))
      return std::ranges::count(kIncidentalInFutures, function) > 0;
    if (!file.ends_with("/threading.py"))
      return std::ranges::any_of(kIncidentalFiles, [&](auto end) { return file.ends_with(end); });
    if (function.starts_with("Thread.")) return function != "Thread.run";
    if (function == "Timer.run") return false;
    if (std::ranges::count(kIncidentalInThreading, function) > 0) return true;
    frame = PyFrame_GetBack(frame);
    Py_XDECREF(frame);
  }
  return false;
}

}  // namespace streamsan::python
