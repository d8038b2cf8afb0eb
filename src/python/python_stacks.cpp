// Reads the calling thread's own frames without the GIL. They cannot change while that thread is in
// native code, and neither can a code object. Taking the GIL under the allocator's lock deadlocks.

#include "python/python_stacks.h"

#define Py_BUILD_CORE
#include <Python.h>
#if PY_VERSION_HEX >= 0x030e0000
#include <internal/pycore_interpframe.h>
#else
#include <internal/pycore_frame.h>
#endif

#include "core/hash_map.h"
#include "recorder/stacks.h"

namespace streamsan::python {
namespace {

// The innermost frames are the ones that a report needs.
constexpr int kMaxFrames = 128;

_PyInterpreterFrame* innermost_frame() {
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

// A code object's address can be reused, so the address alone will not do.
std::uint64_t identity_of(const PyCodeObject* code) {
  const auto address = reinterpret_cast<std::uintptr_t>(code);
#if PY_VERSION_HEX >= 0x030c0000
  return address + (std::uint64_t{code->co_version} << 20);
#else
  return address + (reinterpret_cast<std::uintptr_t>(code->co_filename) << 8) +
         (reinterpret_cast<std::uintptr_t>(code->co_linetable) << 16) + code->co_firstlineno;
#endif
}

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
    walk([&](const PyCodeObject* code, std::uint64_t instruction) {
      hash = mix(hash, identity_of(code) + (instruction << 47));
    });
    return hash;
  }

  void append_frames(bool /*inside_op*/, Stack& stack) override {
    walk([&](PyCodeObject* code, int instruction) {
      constexpr int kInstructionBytes = 2;
      const int line = PyCode_Addr2Line(code, instruction * kInstructionBytes);
      stack.push_back({utf8(code->co_filename), utf8(code->co_name),
                       static_cast<std::uint32_t>(std::max(line, 0))});
    });
  }
};

}  // namespace

void use_python_stacks(bool enabled) {
  static auto* const kStacks = new PythonStacks;
  set_stack_provider(Language::python, enabled ? kStacks : nullptr);
}

}  // namespace streamsan::python
