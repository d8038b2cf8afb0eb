#include "capture/stacks/native_stacks.h"

#include <dlfcn.h>
#include <unwind.h>

#if STREAMSAN_HAVE_BACKTRACE
#include <backtrace.h>
#endif

#include "base/demangle.h"
#include "base/hash_map.h"
#include "base/immortal.h"
#include "capture/stacks/stacks.h"
#include "events/library_headers.h"

namespace streamsan {
namespace {

constexpr std::array<std::string_view, 12> kInternalLibraries{
    "libstreamsan", "libcu",    "libnccl", "libnv",      "libtorch",  "libc10",
    "libc.so",      "ld-linux", "libgomp", "libpthread", "libstdc++", "libgcc"};
// A static CUDA runtime is part of the program's own file.
constexpr std::array<std::string_view, 4> kInternalFunctions{"cuda", "__cuda", "libcudart_static",
                                                             "_start"};

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

template <class Visit>
void walk(Visit&& visit) {
  struct Walk {
    Visit& visit;
    int frames_left = 96;
  } walk{visit};
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* state) {
        auto& [visit, frames_left] = *static_cast<Walk*>(state);
        int is_interrupted = 0;
        const std::uintptr_t address = _Unwind_GetIPInfo(context, &is_interrupted);
        if (address != 0) visit(is_interrupted != 0 ? address : address - 1);
        return --frames_left > 0 ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &walk);
}

std::string_view file_name(const Dl_info& module) {
  const std::string_view path = module.dli_fname;
  return path.substr(path.rfind('/') + 1);
}

bool starts_with_any(std::string_view text, std::span<const std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

// One address is several frames where calls were inlined. Functions are still mangled.
Stack symbolize(std::uintptr_t address, const Dl_info& module) {
  Stack frames;
#if STREAMSAN_HAVE_BACKTRACE
  constexpr auto kIgnore = [](void*, const char*, int) {};
  static backtrace_state* const kState = backtrace_create_state(nullptr, 1, kIgnore, nullptr);
  backtrace_pcinfo(
      kState, address,
      [](void* found, std::uintptr_t, const char* file, int line, const char* function) {
        if (file != nullptr) {
          static_cast<Stack*>(found)->push_back(
              {file, function != nullptr ? function : "", static_cast<std::uint32_t>(line)});
        }
        return 0;
      },
      kIgnore, &frames);
  if (!frames.empty()) return frames;
#endif
  frames.push_back({module.dli_fname, module.dli_sname != nullptr ? module.dli_sname : ""});
#if STREAMSAN_HAVE_BACKTRACE
  backtrace_syminfo(
      kState, address,
      [](void* frame, std::uintptr_t, const char* symbol, std::uintptr_t, std::uintptr_t) {
        if (symbol != nullptr) static_cast<Frame*>(frame)->function = symbol;
      },
      kIgnore, &frames.back());
#endif
  return frames;
}

bool is_internal(const Frame& frame) {
  return frame.line > 0
             ? is_library_header(frame.file)
             : frame.function.empty() || starts_with_any(frame.function, kInternalFunctions);
}

// nvcc launches through a stub, and a host function that has the kernel's name and line.
bool is_kernels_wrapper(const Frame& frame, const std::string& stub) {
  const std::string name = function_name(frame.function);
  const std::string last = name.substr(name.rfind(':') + 1);
  return contains(stub, std::to_string(last.size()) + last);
}

class NativeStacks final : public StackProvider {
 public:
  std::uint64_t fingerprint(bool /*inside_op*/) override {
    std::uint64_t hash = 1;
    walk([&](std::uintptr_t address) { hash = mix(hash, address); });
    return hash;
  }

  void append_frames(bool /*inside_op*/, Stack& stack) override {
    std::vector<std::uintptr_t> addresses;
    walk([&](std::uintptr_t address) { addresses.push_back(address); });
    std::string stub;
    for (const std::uintptr_t address : addresses) {
      Dl_info module{};
      if (dladdr(reinterpret_cast<void*>(address), &module) == 0) continue;
      if (starts_with_any(file_name(module), kInternalLibraries)) continue;
      for (Frame& frame : symbolize(address, module)) {
        const bool is_stub = contains(frame.function, "_device_stub_");
        frame.internal = is_stub || is_internal(frame) || is_kernels_wrapper(frame, stub);
        stub = is_stub ? stub + frame.function : "";
        frame.function = function_name(frame.function);
        stack.push_back(std::move(frame));
      }
    }
  }
};

}  // namespace

bool is_called_by_vendor_library() {
  constexpr std::array<std::string_view, 7> kVendorLibraries{
      "libnccl", "libnvshmem", "libcublas", "libcudnn", "libcufft", "libcusolver", "libcusparse"};
  bool found = false;
  walk([&](std::uintptr_t address) {
    Dl_info module{};
    found |= dladdr(reinterpret_cast<void*>(address), &module) != 0 &&
             starts_with_any(file_name(module), kVendorLibraries);
  });
  return found;
}

bool is_in_internal_library(const void* function) {
  thread_local HashMap<const void*, bool> known;
  if (const bool* answer = lookup(known, function)) return *answer;
  Dl_info module{};
  return known[function] = dladdr(function, &module) != 0 &&
                           starts_with_any(file_name(module), kInternalLibraries);
}

void use_native_stacks() { set_stack_provider(Language::native, &immortal<NativeStacks>()); }

}  // namespace streamsan
