#include "python/interpreter/next_instruction.h"

#include <atomic>
#include <chrono>
#include <future>
#include <map>
#include <thread>

#include "capture/stacks/stacks.h"
#include "python/bindings/binding.h"

namespace streamsan::python {
namespace {

// The caller may hold a lock that the GIL's owner wants. It then goes on, and is interrupted late.
constexpr std::chrono::milliseconds kPatience{200};

std::atomic<PyObject*> interruption{nullptr};

PyObject* run_interruption() {
  PyObject* function = interruption;
  return function != nullptr ? PyObject_CallNoArgs(function) : none();
}

#if PY_VERSION_HEX >= 0x030c0000

// sys.monitoring leaves debuggers and coverage tools alone, and slows only one code object.
class Trap {
 public:
  void set(PyThreadState* thread, PyFrameObject* frame) {
    if (!monitoring_) claim_tool();
    Owned code(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
    clear(thread);
    watch(code.get(), true);
    codes_[thread] = std::move(code);
  }

  static Trap& instance() {
    static auto* const kTrap = new Trap;
    return *kTrap;
  }

 private:
  static PyObject* on_instruction(PyObject* /*module*/, PyObject* /*arguments*/) try {
    return instance().clear(PyThreadState_Get()) ? run_interruption() : none();
  } catch (const PythonError&) {
    return nullptr;
  }

  bool clear(const PyThreadState* thread) {
    const auto entry = codes_.extract(thread);
    if (!entry) return false;
    if (std::ranges::none_of(codes_,
                             [&](const auto& other) { return other.second == entry.mapped(); })) {
      watch(entry.mapped().get(), false);
    }
    return true;
  }

  void watch(PyObject* code, bool on) {
    own(PyObject_CallMethod(monitoring_.get(), "set_local_events", "iOl", tool_, code,
                            on ? event_ : 0));
  }

  void claim_tool() {
    static PyMethodDef callback{"on_instruction", &on_instruction, METH_VARARGS, nullptr};
    Owned monitoring = own(Py_XNewRef(PySys_GetObject("monitoring")));
    const Owned events = own(PyObject_GetAttrString(monitoring.get(), "events"));
    event_ = PyLong_AsLong(own(PyObject_GetAttrString(events.get(), "INSTRUCTION")).get());
    for (const int tool : {4, 3, 5, 2}) {  // those without a set purpose first
      tool_ = tool;
      if (own(PyObject_CallMethod(monitoring.get(), "get_tool", "i", tool)).get() == Py_None) break;
    }
    own(PyObject_CallMethod(monitoring.get(), "use_tool_id", "is", tool_, "streamsan"));
    own(PyObject_CallMethod(monitoring.get(), "register_callback", "ilN", tool_, event_,
                            PyCFunction_New(&callback, nullptr)));
    monitoring_ = std::move(monitoring);
  }

  Owned monitoring_;
  int tool_ = 0;
  long event_ = 0;
  std::map<const PyThreadState*, Owned> codes_;
};

#else

// Takes the place of the thread's trace function for one event, which that function gets too.
class Trap {
 public:
  void set(PyThreadState* thread, PyFrameObject* frame) {
    if (thread->c_tracefunc == &on_event) return;
    auto* object = reinterpret_cast<PyObject*>(frame);
    formers_[thread] = {thread->c_tracefunc, Owned(Py_NewRef(object)),
                        own(PyObject_GetAttrString(object, kOpcodes))};
    PyObject_SetAttrString(object, kOpcodes, Py_True);
    const Owned argument(Py_XNewRef(thread->c_traceobj));
    _PyEval_SetTrace(thread, &on_event, argument.get());
  }

  static Trap& instance() {
    static auto* const kTrap = new Trap;
    return *kTrap;
  }

 private:
  static constexpr const char* kOpcodes = "f_trace_opcodes";

  struct Former {
    Py_tracefunc function = nullptr;
    Owned frame;
    Owned traces_opcodes;
  };

  static int on_event(PyObject* argument, PyFrameObject* frame, int event, PyObject* value) {
    PyThreadState* thread = PyThreadState_Get();
    const Py_tracefunc function = instance().formers_[thread].function;
    const bool passes_on = function != nullptr && event != PyTrace_OPCODE;
    if (passes_on && function(argument, frame, event, value) != 0) return -1;
    if (event != PyTrace_OPCODE && event != PyTrace_LINE) return 0;
    const Former former = std::move(instance().formers_.extract(thread).mapped());
    if (former.frame)
      PyObject_SetAttrString(former.frame.get(), kOpcodes, former.traces_opcodes.get());
    const Owned kept(Py_XNewRef(argument));
    if (thread->c_tracefunc == &on_event) _PyEval_SetTrace(thread, function, kept.get());
    return Owned(run_interruption()) ? 0 : -1;
  }

  std::map<const PyThreadState*, Former> formers_;
};

#endif

// With the GIL. No Python code may run here, not even a finaliser: this can be a driver's callback.
void set_trap(pthread_t target) {
  PyObject* type = nullptr;
  PyObject* error = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &error, &traceback);
  const bool collects = PyGC_Disable() != 0;
  for (PyThreadState* thread = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
       thread != nullptr; thread = PyThreadState_Next(thread)) {
    if (thread->thread_id != target) continue;
    PyFrameObject* frame = PyThreadState_GetFrame(thread);
    const Owned owner(reinterpret_cast<PyObject*>(frame));
    try {
      if (frame != nullptr) Trap::instance().set(thread, frame);
    } catch (const PythonError&) {
      PyErr_Clear();  // the end of the sync mode's block still delivers
    }
  }
  if (collects) PyGC_Enable();
  PyErr_Restore(type, error, traceback);
}

}  // namespace

void set_interruption(PyObject* function) { interruption = Py_XNewRef(function); }

void interrupt(pthread_t thread) {
  if (!has_python()) return;  // its exit has begun
  if (PyGILState_Check() != 0) return set_trap(thread);
  std::packaged_task task([thread] {
    if (!has_python()) return;
    const PyGILState_STATE state = PyGILState_Ensure();
    set_trap(thread);
    PyGILState_Release(state);
  });
  const std::future<void> done = task.get_future();
  std::thread(std::move(task)).detach();
  done.wait_for(kPatience);
}

}  // namespace streamsan::python
