// Reads the calling thread's own frames without the GIL. They cannot change while that thread is in
// native code, and neither can a code object. Taking the GIL under the allocator's lock deadlocks.

#include "python/interpreter/python_stacks.h"

#define Py_BUILD_CORE
#include <Python.h>
#if PY_VERSION_HEX >= 0x030e0000
#include <internal/pycore_interpframe.h>
#else
#include <internal/pycore_frame.h>
#endif

#include <nanobind/nanobind.h>

#include <atomic>
#include <utility>

#include "base/hash_map.h"
#include "base/immortal.h"
#include "capture/stacks/stacks.h"
#include "capture/sync_mode/sync_modes.h"
#include "python/interpreter/line_table.h"

namespace streamsan::python {
namespace {

// The innermost frames are the ones that a report needs.
constexpr int kMaxFrames = 128;

// An exiting interpreter frees the frames of all threads but the one that ends it.
std::atomic<bool> is_exiting{false};
thread_local bool ends_interpreter = false;

_PyInterpreterFrame* innermost_frame() {
  if (is_exiting.load(std::memory_order_acquire) && !ends_interpreter) return nullptr;
  const PyThreadState* thread = PyGILState_GetThisThreadState();
  if (thread == nullptr) return nullptr;
#if PY_VERSION_HEX >= 0x030d0000
  return thread->current_frame;
#else
  return thread->cframe != nullptr ? thread->cframe->current_frame : nullptr;
#endif
}

// Calls `visit(code, instruction)`, innermost first.
template <class Visit>
void walk(Visit&& visit) {
  int left = kMaxFrames;
  for (auto* frame = innermost_frame(); frame != nullptr && left > 0; frame = frame->previous) {
    if (_PyFrame_IsIncomplete(frame)) continue;
    --left;
#if PY_VERSION_HEX >= 0x030d0000
    visit(_PyFrame_GetCode(frame), _PyInterpreterFrame_LASTI(frame));
#else
    visit(frame->f_code, _PyInterpreterFrame_LASTI(frame));
#endif
  }
}

// The address of its instruction tells a frame's line without a look at the code object, which is
// seldom in the cache. That holds until a code object that was in some stack is freed.
class CodeLifetimes {
 public:
  void watch() {
    if (std::exchange(is_watched_, true)) return;
#if PY_VERSION_HEX >= 0x030c0000
    const int watcher = PyCode_AddWatcher([](PyCodeEvent event, PyCodeObject* code) {
      if (event == PY_CODE_EVENT_DESTROY) instance().note_free(code);
      return 0;
    });
    if (watcher >= 0) return;
    PyErr_Clear();
#endif
    // Python 3.11 has no watchers, and later ones have few.
    static const destructor kFree = PyCode_Type.tp_dealloc;
    PyCode_Type.tp_dealloc = [](PyObject* code) {
      instance().note_free(reinterpret_cast<PyCodeObject*>(code));
      kFree(code);
    };
  }

  [[nodiscard]] std::uint64_t epoch() const { return epoch_.load(std::memory_order_relaxed); }
  void note_use(const PyCodeObject* code) { uses_[slot_of(code)] = true; }

  static CodeLifetimes& instance() { return immortal<CodeLifetimes>(); }

 private:
  static constexpr std::size_t kSlots = 1 << 16;

  void note_free(const PyCodeObject* code) {
    if (uses_[slot_of(code)].exchange(false)) ++epoch_;
  }
  // A new epoch makes every stack be read, and its code be noted, anew. So slots can be shared.
  static std::size_t slot_of(const PyCodeObject* code) { return WordHash{}(code) % kSlots; }

  bool is_watched_ = false;
  std::atomic<std::uint64_t> epoch_{1};
  std::array<std::atomic<bool>, kSlots> uses_{};
};

const void* instruction_of(const _PyInterpreterFrame& frame) {
#if PY_VERSION_HEX >= 0x030d0000
  return frame.instr_ptr;
#else
  return frame.prev_instr;
#endif
}

std::uint64_t word(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

// CPython's own encoder needs the GIL.
std::string utf8(PyObject* unicode) {
  std::string bytes;
  for (Py_ssize_t i = 0; i < PyUnicode_GET_LENGTH(unicode); ++i) {
    const Py_UCS4 point = PyUnicode_READ_CHAR(unicode, i);
    const bool is_escaped_byte = point >= 0xdc80 && point <= 0xdcff;
    if (point < 0x80 || is_escaped_byte) {
      bytes += static_cast<char>(point);
      continue;
    }
    const int trailing = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    bytes += static_cast<char>((0xff80U >> trailing) | (point >> (6 * trailing)));
    for (int shift = 6 * (trailing - 1); shift >= 0; shift -= 6) {
      bytes += static_cast<char>(0x80U | ((point >> shift) & 0x3fU));
    }
  }
  return bytes;
}

class PythonStacks final : public StackProvider {
 public:
  std::uint64_t fingerprint(bool /*inside_op*/) override {
    std::uint64_t hash = 0;
    for (const auto* frame = innermost_frame(); frame != nullptr; frame = frame->previous) {
      hash = mix(hash, word(instruction_of(*frame)));
    }
    return hash == 0 ? 0 : mix(hash, lifetimes_.epoch());
  }

  std::uint64_t innermost_fingerprint() override {
    const auto* frame = innermost_frame();
    return frame != nullptr ? mix(word(frame), word(instruction_of(*frame))) : 0;
  }

  void append_frames(bool /*inside_op*/, Stack& stack) override {
    walk([&](PyCodeObject* code, int instruction) {
      lifetimes_.note_use(code);
      const int line = line_of(code, instruction);
      stack.push_back({utf8(code->co_filename), utf8(code->co_name),
                       static_cast<std::uint32_t>(std::max(line, 0))});
    });
  }

 private:
  // CPython reads a table of lines from its start each time, which a long script cannot afford.
  int line_of(PyCodeObject* code, int instruction) const {
    constexpr std::size_t kLongTable = 4096;
    constexpr int kInstructionBytes = 2;
    const std::string_view table(PyBytes_AS_STRING(code->co_linetable),
                                 PyBytes_GET_SIZE(code->co_linetable));
    if (table.size() < kLongTable || instruction < 0)
      return PyCode_Addr2Line(code, instruction * kInstructionBytes);
    struct Place {
      const PyCodeObject* code = nullptr;
      std::uint64_t epoch = 0;
      LineCursor cursor;
    };
    thread_local std::array<Place, 8> places;
    Place& place = places[WordHash{}(code) % places.size()];
    if (place.code != code || place.epoch != lifetimes_.epoch()) place = {code, lifetimes_.epoch()};
    const std::optional<int> offset = place.cursor.seek(table, instruction);
    return offset ? code->co_firstlineno + *offset : 0;
  }

  CodeLifetimes& lifetimes_ = CodeLifetimes::instance();
};

}  // namespace

void use_python_stacks() {
  if (has_python()) return;
  nanobind::module_::import_("atexit").attr("register")(nanobind::cpp_function([] {
    ends_interpreter = true;
    is_exiting = true;
    set_sync_notifier(nullptr);  // it needs a whole interpreter
  }));
  Py_AtExit([] {
    ends_interpreter = false;
    set_stack_provider(Language::python, nullptr);
  });
  is_exiting = false;
  CodeLifetimes::instance().watch();
  set_stack_provider(Language::python, new PythonStacks);
}

}  // namespace streamsan::python
