#include "python/interpreter/next_instruction.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <map>
#include <thread>

#include "base/error.h"
#include "base/immortal.h"
#include "capture/stacks/stacks.h"

namespace streamsan::python {
namespace {

namespace nb = nanobind;

// The caller may hold a lock that the GIL's owner wants. It then goes on, and is interrupted late.
constexpr std::chrono::milliseconds kPatience{200};

std::atomic<PyObject*> interruption{nullptr};

PyObject* run_interruption() {
  PyObject* function = interruption;
  return function != nullptr ? PyObject_CallNoArgs(function) : Py_NewRef(Py_None);
}

#if PY_VERSION_HEX >= 0x030c0000

// sys.monitoring leaves debuggers and coverage tools alone, and slows only one code object.
class Trap {
 public:
  void set(PyThreadState* thread, PyFrameObject* frame) {
    if (!monitoring_.is_valid()) claim_tool();
    nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
    clear(thread);
    watch(code, true);
    codes_[thread] = std::move(code);
  }

  static Trap& instance() { return immortal<Trap>(); }

 private:
  static PyObject* on_instruction(PyObject* /*module*/, PyObject* /*arguments*/) try {
    return instance().clear(PyThreadState_Get()) ? run_interruption() : Py_NewRef(Py_None);
  } catch (nb::python_error& error) {
    error.restore();
    return nullptr;
  }

  bool clear(const PyThreadState* thread) {
    const auto entry = codes_.extract(thread);
    if (!entry) return false;
    if (std::ranges::none_of(codes_,
                             [&](const auto& other) { return other.second.is(entry.mapped()); })) {
      watch(entry.mapped(), false);
    }
    return true;
  }

  void watch(nb::handle code, bool on) {
    monitoring_.attr("set_local_events")(tool_, code, on ? event_ : 0);
  }

  void claim_tool() {
    // A plain CPython function, since it runs for each instruction and passes exceptions on.
    static PyMethodDef callback{"on_instruction", &on_instruction, METH_VARARGS, nullptr};
    nb::object monitoring = nb::borrow(PySys_GetObject("monitoring"));
    if (!monitoring.is_valid()) throw Error("there is no sys.monitoring");
    event_ = nb::cast<long>(monitoring.attr("events").attr("INSTRUCTION"));
    for (const int tool : {4, 3, 5, 2}) {  // those without a set purpose first
      tool_ = tool;
      if (monitoring.attr("get_tool")(tool).is_none()) break;
    }
    monitoring.attr("use_tool_id")(tool_, "streamsan");
    monitoring.attr("register_callback")(tool_, event_,
                                         nb::steal(PyCFunction_New(&callback, nullptr)));
    monitoring_ = std::move(monitoring);
  }

  nb::object monitoring_;
  int tool_ = 0;
  long event_ = 0;
  std::map<const PyThreadState*, nb::object> codes_;
};

#else

// Takes the place of the thread's trace function for one event, which that function gets too.
class Trap {
 public:
  void set(PyThreadState* thread, PyFrameObject* frame) {
    if (thread->c_tracefunc == &on_event) return;
    const nb::object object = nb::borrow(reinterpret_cast<PyObject*>(frame));
    formers_[thread] = {thread->c_tracefunc, object, object.attr(kOpcodes)};
    object.attr(kOpcodes) = true;
    const nb::object argument = nb::borrow(thread->c_traceobj);
    _PyEval_SetTrace(thread, &on_event, argument.ptr());
  }

  static Trap& instance() { return immortal<Trap>(); }

 private:
  static constexpr const char* kOpcodes = "f_trace_opcodes";

  struct Former {
    Py_tracefunc function = nullptr;
    nb::object frame;
    nb::object traces_opcodes;
  };

  static int on_event(PyObject* argument, PyFrameObject* frame, int event, PyObject* value) {
    PyThreadState* thread = PyThreadState_Get();
    const Py_tracefunc function = instance().formers_[thread].function;
    const bool passes_on = function != nullptr && event != PyTrace_OPCODE;
    if (passes_on && function(argument, frame, event, value) != 0) return -1;
    if (event != PyTrace_OPCODE && event != PyTrace_LINE) return 0;
    const Former former = std::move(instance().formers_.extract(thread).mapped());
    if (former.frame.is_valid())
      PyObject_SetAttrString(former.frame.ptr(), kOpcodes, former.traces_opcodes.ptr());
    const nb::object kept = nb::borrow(argument);
    if (thread->c_tracefunc == &on_event) _PyEval_SetTrace(thread, function, kept.ptr());
    return nb::steal(run_interruption()).is_valid() ? 0 : -1;
  }

  std::map<const PyThreadState*, Former> formers_;
};

#endif

// With the GIL. No Python code may run here, not even a finaliser: this can be a driver's callback.
void set_trap(pthread_t target) {
  const nb::error_scope pending_error;
  const bool collects = PyGC_Disable() != 0;
  for (PyThreadState* thread = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
       thread != nullptr; thread = PyThreadState_Next(thread)) {
    if (thread->thread_id != target) continue;
    PyFrameObject* frame = PyThreadState_GetFrame(thread);
    const nb::object owner = nb::steal(reinterpret_cast<PyObject*>(frame));
    try {
      if (frame != nullptr) Trap::instance().set(thread, frame);
    } catch (const std::exception&) {
      PyErr_Clear();  // the end of the sync mode's block still delivers
    }
  }
  if (collects) PyGC_Enable();
}

}  // namespace

void set_interruption(nanobind::handle function) { interruption = function.inc_ref().ptr(); }

void interrupt(pthread_t thread) {
  if (!has_python()) return;  // its exit has begun
  if (PyGILState_Check() != 0) return set_trap(thread);
  std::packaged_task task([thread] {
    if (!has_python()) return;
    // Not nanobind's guard, which is noexcept: an exiting interpreter unwinds this thread here.
    const PyGILState_STATE state = PyGILState_Ensure();
    set_trap(thread);
    PyGILState_Release(state);
  });
  const std::future<void> done = task.get_future();
  std::thread(std::move(task)).detach();
  done.wait_for(kPatience);
}

}  // namespace streamsan::python
