#include "cuda/interposer/lookups.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <string>

#include "base/assert.h"
#include "cuda/calls/hooks.h"
#include "cuda/interposer/preload.h"

namespace streamsan::cuda {
namespace {

struct CountedFunction {
  std::string name;
  void* function = nullptr;

  bool operator==(const CountedFunction&) const = default;
};

std::atomic<void* (*)(unsigned)> counting_stub_at{nullptr};
// Filled from the front without a lock, which a fork could leave held.
std::array<std::atomic<const CountedFunction*>, kStreamsanCountingStubs> counted_functions;

void* counting_stub(std::string name, void* function) {
  auto wanted = std::make_unique<CountedFunction>(CountedFunction{std::move(name), function});
  for (unsigned index = 0; index < counted_functions.size(); ++index) {
    const CountedFunction* present = nullptr;
    if (counted_functions[index].compare_exchange_strong(present, wanted.get())) {
      std::ignore = wanted.release();
    } else if (*present != *wanted) {
      continue;
    }
    return counting_stub_at.load()(index);
  }
  report_unmodelled_call(wanted->name.c_str());  // its calls cannot be seen, so one is assumed
  return function;
}

void* wrap_row(const FunctionRow& row, void* function, void* next);

// `find(version, flags)` asks the driver for the same symbol again. Only the driver knows whether a
// later version has another variant, whose signature we could not know.
void* wrap_variant(const char* symbol, void* function, int version, cuuint64_t flags, auto find) {
  const bool per_thread = (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0;
  const FunctionRow* row = find_variant(symbol, version, per_thread);
  if (row == nullptr) return counting_stub(symbol, function);
  if (version > kTableVersion && find(kTableVersion, flags) != function)
    return counting_stub(fmt::format("{} (a version after CUDA {}.{})", symbol,
                                     kTableVersion / 1000, kTableVersion % 1000 / 10),
                         function);
  // A version from before per-thread streams has only the plain variant.
  if (is_per_thread(row->name) && find(version, CU_GET_PROC_ADDRESS_LEGACY_STREAM) == function)
    row = find_variant(symbol, version, false);
  return wrap_row(*row, function, function);
}

// cuGetProcAddress, whose second variant has one more argument.
template <class... Status>
class ProcAddressWrapper {
 public:
  static void* wrap(void* function, void* next) {
    route_.set(function, next);
    return reinterpret_cast<void*>(&get);
  }

 private:
  using Get = CUresult (*)(const char*, void**, int, cuuint64_t, Status...);

  static CUresult get(const char* symbol, void** function, int version, cuuint64_t flags,
                      Status... status) {
    const InsideDriver inside;
    const auto real = reinterpret_cast<Get>(route_.target(inside));
    const CUresult result = real(symbol, function, version, flags, status...);
    // Another tool's lookup for the program is wrapped when it returns to us.
    if (!inside.is_outermost() && route_.has_other_tool()) return result;
    if (result != CUDA_SUCCESS || symbol == nullptr || function == nullptr || *function == nullptr)
      return result;
    *function = wrap_variant(symbol, *function, version, flags, [&](int other, cuuint64_t mode) {
      void* found = nullptr;
      real(symbol, &found, other, mode, Status{}...);
      return found;
    });
    return result;
  }

  static inline Route route_;
};

void* wrap_row(const FunctionRow& row, void* function, void* next) {
  if (row.meaning == Meaning::harmless) return next;
  if (row.meaning == Meaning::unchecked) return counting_stub(std::string(row.name), next);
  if (row.name == "cuGetProcAddress") return ProcAddressWrapper<>::wrap(function, next);
  if (row.name == "cuGetProcAddress_v2")
    return ProcAddressWrapper<CUdriverProcAddressQueryResult*>::wrap(function, next);
  const std::span<const Hook> hooks = all_hooks();
  const auto hook = std::ranges::find_if(
      hooks, [&](const Hook& each) { return each.name != nullptr && each.name == row.name; });
  STREAMSAN_ASSERT(hook != hooks.end());
  if (hook == hooks.end()) return counting_stub(std::string(row.name), next);
  // Another tool may hand our own wrapper back.
  if (function != hook->wrapper) route_of(hook - hooks.begin()).set(function, next);
  return hook->wrapper;
}

}  // namespace

void use_counting_stubs(void* (*stub_at)(unsigned)) { counting_stub_at = stub_at; }

void* wrap_function(const char* name, void* function, void* next) {
  const FunctionRow* row = find_function(name);
  return row != nullptr ? wrap_row(*row, function, next) : counting_stub(name, next);
}

void* count_call(unsigned index) {
  const CountedFunction& counted = *counted_functions[index].load();
  if (const InsideDriver inside; inside.is_observed()) report_unmodelled_call(counted.name.c_str());
  return counted.function;
}

}  // namespace streamsan::cuda
