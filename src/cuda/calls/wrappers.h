#pragma once

// Functions with the signatures of the driver's, which run a call's hooks around it. The interposer
// hands them out. They lay out the arguments as CUPTI does, so the same hooks serve both.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <type_traits>
#include <utility>

#include "cuda/calls/driver_declarations.h"

namespace streamsan::cuda {

using HookId = std::uint32_t;  // CUPTI's number for the function

enum class Interposition : std::uint8_t {
  absent,   // the process has no interposer, or has not used it
  waiting,  // for the first wrapped call, which starts the checking
  observing,
  replaced,  // by CUPTI, so the wrappers only pass calls on
};

Interposition interposition();
// `start` runs before the first wrapped call, while those of other threads wait.
void await_first_call(void (*start)());
// Returns false if it is too late, as a wrapped call has been made.
bool replace_interposition();

// While this lives, the thread's wrapped calls come from the driver, another tool or ourselves, and
// are not observed.
class InsideDriver {
 public:
  InsideDriver();
  InsideDriver(const InsideDriver&) = delete;
  InsideDriver& operator=(const InsideDriver&) = delete;
  ~InsideDriver();

  [[nodiscard]] bool is_outermost() const { return !was_inside_; }
  // Starts the checking if this is the first call.
  [[nodiscard]] bool is_observed() const;

 private:
  bool was_inside_;
};

// Where a wrapper sends its calls.
class Route {
 public:
  // `next` may be another tool's wrapper of `driver`, or null.
  void set(void* driver, void* next);

  [[nodiscard]] bool has_other_tool() const { return next_ != nullptr; }
  // If the other tool calls our wrapper in turn, that call goes to the driver.
  [[nodiscard]] void* target(const InsideDriver& inside) const;

 private:
  std::atomic<void*> driver_{nullptr};
  std::atomic<void*> next_{nullptr};
};

Route& route_of(HookId id);

// Takes no lock, allocates nothing and asks the driver nothing, unless a hook does.
CUresult call_with_hooks(HookId id, void* arguments, CUresult (*call)(void*, const void*));

template <HookId kId, class Signature>
class Wrapper;

template <HookId kId, class... Arguments>
class Wrapper<kId, CUresult(Arguments...)> {
  using Indices = std::index_sequence_for<Arguments...>;

  // Those of a struct with the arguments as its members, and then where the last one ends.
  static constexpr auto kOffsets = [] {
    std::array<std::size_t, sizeof...(Arguments) + 1> offsets{};
    std::size_t index = 0;
    std::size_t end = 0;
    ((offsets[index] = (end + alignof(Arguments) - 1) & ~(alignof(Arguments) - 1),
      end = offsets[index++] + sizeof(Arguments)),
     ...);
    offsets[index] = end;
    return offsets;
  }();

 public:
  template <class Parameters>
  static constexpr bool kFits = requires(Arguments... arguments) { Parameters{arguments...}; } &&
                                sizeof(Parameters) >= kOffsets.back() &&
                                sizeof(Parameters) < kOffsets.back() + alignof(Parameters);

  static CUresult function(Arguments... arguments) {
    alignas(std::max_align_t) std::array<std::byte, kOffsets.back() + sizeof(void*)> packed;
    std::size_t index = 0;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers to structs
    (std::memcpy(&packed[kOffsets[index++]], &arguments, sizeof arguments), ...);
    return call_with_hooks(kId, packed.data(), [](void* target, const void* bytes) {
      return unpack(target, static_cast<const std::byte*>(bytes), Indices{});
    });
  }

 private:
  template <class Argument>
  static Argument read(const std::byte* bytes) {
    Argument argument;
    std::memcpy(&argument, bytes, sizeof argument);  // NOLINT(bugprone-sizeof-expression)
    return argument;
  }

  // A hook may have changed the arguments.
  template <std::size_t... kIndex>
  static CUresult unpack(void* target, [[maybe_unused]] const std::byte* bytes,
                         std::index_sequence<kIndex...> /*indices*/) {
    return reinterpret_cast<CUresult (*)(Arguments...)>(target)(
        read<Arguments>(bytes + kOffsets[kIndex])...);
  }
};

// Returns the wrapper of a function whose hooks read its arguments as `Parameters`, if not void.
template <HookId kId, class Signature, class Parameters>
void* wrapper_of() {
  if constexpr (!std::is_void_v<Parameters>)
    static_assert(Wrapper<kId, Signature>::template kFits<Parameters>);
  return reinterpret_cast<void*>(&Wrapper<kId, Signature>::function);
}

}  // namespace streamsan::cuda
