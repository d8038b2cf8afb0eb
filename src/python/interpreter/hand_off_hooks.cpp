#include "python/interpreter/hand_off_hooks.h"

#include <Python.h>

#include <array>
#include <string>
#include <utility>

#include "capture/hand_offs/pthread_hooks.h"
#include "capture/hand_offs/thread_roles.h"
#include "capture/inputs/hand_offs.h"
#include "capture/results.h"
#include "python/interpreter/incidental_locks.h"
#include "python/interpreter/queue_items.h"

namespace streamsan::python {
namespace {

// A hook must not start the garbage collector, whose finalizers may want the lock that is held.
class CollectorPause {
 public:
  CollectorPause() = default;
  CollectorPause(const CollectorPause&) = delete;
  CollectorPause& operator=(const CollectorPause&) = delete;
  ~CollectorPause() {
    PyErr_Clear();
    if (was_enabled_) PyGC_Enable();
  }

 private:
  bool was_enabled_ = PyGC_Disable() != 0;
};

void release_lock(PyObject* lock) {
  if (!has_news_for(hand_off_at(lock))) return;
  const CollectorPause pause;
  if (!is_incidental_release()) hand_off_released(hand_off_at(lock));
}

thread_local HandOffId ignored_lock{};

enum class Effect : std::uint8_t {
  lock,
  unlock,
  put,
  get,
  count,
  poll,
  await_future,
  complete_future
};

PyObject* first_positional(PyObject* const* arguments, Py_ssize_t count, PyObject* /*names*/) {
  return count > 0 ? arguments[0] : nullptr;
}
PyObject* first_positional(auto... /*by_another_convention*/) { return nullptr; }

template <Effect kEffect>
void before_call(PyObject* self, PyObject* argument) {
  if constexpr (kEffect == Effect::unlock) release_lock(self);
  if constexpr (kEffect == Effect::put) {
    hand_off_released(hand_off_at(self));
    if (argument != nullptr) item_put(hand_off_at(self), argument);
  }
  // A callback runs either on the thread that adds it, or on the one that completes its future.
  if constexpr (kEffect == Effect::complete_future) {
    hand_off_released(kNativeFutures);
    hand_off_acquired(kNativeFutures);
  }
}

template <Effect kEffect>
void after_call(PyObject* self, PyObject* result) {
  if constexpr (kEffect == Effect::lock) {
    if (result != nullptr && result != Py_False && hand_off_at(self) != ignored_lock)
      hand_off_acquired(hand_off_at(self));
  } else if constexpr (kEffect == Effect::get) {
    if (result != nullptr) item_taken(hand_off_at(self), result);
  } else if constexpr (kEffect == Effect::count) {
    if (result != nullptr) hand_off_acquired(hand_off_at(self));
  } else if constexpr (kEffect == Effect::poll) {
    if (result == Py_False) hand_off_acquired(hand_off_at(self));  // not locked, or not empty
  } else if constexpr (kEffect == Effect::await_future) {
    if (result != Py_False) hand_off_acquired(kNativeFutures);
  }
}

struct Method {
  const char* module;
  const char* type;  // null for a function of the module
  const char* name;
  Effect effect;
};

constexpr char kCollectives[] = "torch._C._distributed_c10d";
constexpr std::array kMethods{
    Method{"_thread", "LockType", "acquire", Effect::lock},
    Method{"_thread", "LockType", "acquire_lock", Effect::lock},
    Method{"_thread", "LockType", "__enter__", Effect::lock},
    Method{"_thread", "LockType", "release", Effect::unlock},
    Method{"_thread", "LockType", "release_lock", Effect::unlock},
    Method{"_thread", "LockType", "__exit__", Effect::unlock},
    Method{"_thread", "LockType", "locked", Effect::poll},
    Method{"_thread", "RLock", "acquire", Effect::lock},
    Method{"_thread", "RLock", "__enter__", Effect::lock},
    Method{"_thread", "RLock", "_acquire_restore", Effect::lock},
    Method{"_thread", "RLock", "release", Effect::unlock},
    Method{"_thread", "RLock", "__exit__", Effect::unlock},
    Method{"_thread", "RLock", "_release_save", Effect::unlock},
    Method{"_queue", "SimpleQueue", "put", Effect::put},
    Method{"_queue", "SimpleQueue", "put_nowait", Effect::put},
    Method{"_queue", "SimpleQueue", "get", Effect::get},
    Method{"_queue", "SimpleQueue", "get_nowait", Effect::get},
    Method{"_queue", "SimpleQueue", "qsize", Effect::count},
    Method{"_queue", "SimpleQueue", "empty", Effect::poll},
    Method{"torch._C", nullptr, "wait", Effect::await_future},
    Method{"torch._C", "Future", "wait", Effect::await_future},
    Method{"torch._C", "Future", "value", Effect::await_future},
    Method{"torch._C", "Future", "done", Effect::await_future},
    Method{"torch._C", "Future", "set_result", Effect::complete_future},
    Method{"torch._C", "Future", "then", Effect::complete_future},
    Method{"torch._C", "Future", "add_done_callback", Effect::complete_future},
    Method{kCollectives, "Work", "wait", Effect::await_future},
    Method{kCollectives, "Work", "is_completed", Effect::await_future},
};

template <std::size_t kIndex>
PyCFunction original_method = nullptr;

template <std::size_t kIndex, class... Arguments>
PyObject* hooked_method(PyObject* self, Arguments... arguments) {
  const auto original = reinterpret_cast<PyObject* (*)(PyObject*, Arguments...)>(
      reinterpret_cast<void*>(original_method<kIndex>));
  before_call<kMethods[kIndex].effect>(self, first_positional(arguments...));
  PyObject* result = original(self, arguments...);
  after_call<kMethods[kIndex].effect>(self, result);
  return result;
}

// Null for a calling convention that is not known.
template <std::size_t kIndex>
void* hook_for(int flags) {
  using Array = PyObject* const*;
  switch (flags & ~METH_COEXIST) {
    case METH_NOARGS:
    case METH_O:
    case METH_VARARGS:
      return reinterpret_cast<void*>(&hooked_method<kIndex, PyObject*>);
    case METH_VARARGS | METH_KEYWORDS:
      return reinterpret_cast<void*>(&hooked_method<kIndex, PyObject*, PyObject*>);
    case METH_FASTCALL:
      return reinterpret_cast<void*>(&hooked_method<kIndex, Array, Py_ssize_t>);
    case METH_FASTCALL | METH_KEYWORDS:
      return reinterpret_cast<void*>(&hooked_method<kIndex, Array, Py_ssize_t, PyObject*>);
    case METH_METHOD | METH_FASTCALL | METH_KEYWORDS:
      return reinterpret_cast<void*>(
          &hooked_method<kIndex, PyTypeObject*, Array, std::size_t, PyObject*>);
    default:
      return nullptr;
  }
}

// Borrowed, as a module keeps it. Null if it is missing, as in another version.
PyObject* find_member(PyObject* owner, const char* name) {
  if (owner == nullptr || name == nullptr) return owner;
  PyObject* member = PyObject_GetAttrString(owner, name);
  PyErr_Clear();
  Py_XDECREF(member);
  return member;
}

PyObject* find_type(const char* module_name, const char* type) {
  PyObject* module = PyImport_ImportModule(module_name);
  PyErr_Clear();
  Py_XDECREF(module);
  return find_member(module, type);
}

PyMethodDef* definition_of(PyObject* method) {
  if (PyInstanceMethod_Check(method)) method = PyInstanceMethod_GET_FUNCTION(method);
  if (PyCFunction_Check(method)) return reinterpret_cast<PyCFunctionObject*>(method)->m_ml;
  if (Py_TYPE(method) != &PyMethodDescr_Type) return nullptr;
  return reinterpret_cast<PyMethodDescrObject*>(method)->d_method;
}

template <std::size_t kIndex>
void hook_in_place(bool of_torch) {
  const Method& method = kMethods[kIndex];
  if (std::string_view(method.module).starts_with("torch") != of_torch) return;
  PyObject* found = find_member(find_type(method.module, method.type), method.name);
  if (found == nullptr) return;
  PyMethodDef* definition = definition_of(found);
  void* hook = definition != nullptr ? hook_for<kIndex>(definition->ml_flags) : nullptr;
  if (hook == nullptr) {
    stop_following_threads();
    return add_note(std::string("all threads share one host clock, since this cannot be hooked: ") +
                    method.module + "'s " + method.name);
  }
  original_method<kIndex> = std::exchange(definition->ml_meth, reinterpret_cast<PyCFunction>(hook));
}

void hook_all(bool of_torch) {
  [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
    (hook_in_place<kIndex>(of_torch), ...);
  }(std::make_index_sequence<kMethods.size()>{});
}

// The next object at the same address must not inherit what this one was told.
template <int kWhich>
void hook_destructor(const char* module, const char* name) {
  static destructor original = nullptr;
  PyObject* type = find_type(module, name);
  if (type == nullptr || !PyType_Check(type)) return;
  original = std::exchange(reinterpret_cast<PyTypeObject*>(type)->tp_dealloc, [](PyObject* self) {
    hand_off_destroyed(hand_off_at(self));
    queue_destroyed(hand_off_at(self));
    original(self);
  });
}

}  // namespace

void hook_standard_hand_offs(std::vector<std::uint64_t> running) {
  hook_all(false);
  hook_destructor<0>("_thread", "LockType");
  hook_destructor<1>("_thread", "RLock");
  hook_destructor<2>("_queue", "SimpleQueue");
  follow_interpreter_threads(reinterpret_cast<void*>(&PyThread_start_new_thread),
                             std::move(running));
}

HandOffId ignore_acquires_of(HandOffId lock) { return std::exchange(ignored_lock, lock); }

void hook_torch_hand_offs() {
  hook_all(true);
  set_server_name("pt_gloo_runloop");
}

}  // namespace streamsan::python
