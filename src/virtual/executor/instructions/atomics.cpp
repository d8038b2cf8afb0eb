#include <atomic>

#include "virtual/executor/instructions/addresses.h"
#include "virtual/executor/instructions/float_rules.h"
#include "virtual/executor/instructions/instruction_set.h"

namespace streamsan::executor {
namespace {

// Blocks on other threads may work on the same word.
template <class T, class Update>
void update_atomically(Warp& warp, const Op& op) {
  using Bits = std::conditional_t<sizeof(T) == 2, U16, Stored<T>>;
  for_each_lane(warp.mask, [&](unsigned lane) {
    const std::atomic_ref word(
        *reinterpret_cast<Bits*>(place_of(warp.memory.places[0], lane, sizeof(T))));
    const T b = from_stored<T>(warp.lanes<T>(op.slots[1])[lane]);
    const T c = from_stored<T>(warp.lanes<T>(op.slots[2])[lane]);
    Bits old = word.load(std::memory_order_relaxed);
    while (!word.compare_exchange_weak(
        old, static_cast<Bits>(to_stored<T>(Update{}(from_stored<T>(old), b, c))))) {
    }
    warp.lanes<T>(op.slots[0])[lane] = old;
  });
}

template <class T, class Update>
void add_update(Decoder& d, Space space, Update /*update*/) {
  const bool returns = d.family() == "atom";
  const std::size_t address = returns ? 1 : 0;
  const Register b = d.input<T>(address + 1);
  const Register c = d.instruction().has({"cas"}) ? d.input<T>(address + 2) : b;
  const Register old =
      returns ? d.output(0, sizeof(T) == 8) : d.builder().new_register(sizeof(T) == 8);
  add_locating(d, {address, space, Mode::atomic, sizeof(T)}).polls = returns;
  d.add_effect(&update_atomically<T, Update>, {old}, {b, c});
}

void decode_atomic_sum(Decoder& d, Space space, std::string_view type) {
  if (is_half(type)) {
    d.take("noftz");
    return with_half(type, [&]<class Half>(Half) {
      const auto sum = [](U32 a, U32 b, U32) { return on_halves<Half>(std::plus<float>(), a, b); };
      type.ends_with("x2") ? add_update<U32>(d, space, sum) : add_update<U16>(d, space, sum);
    });
  }
  if (type == "f32" && space != Space::shared) {
    return add_update<float>(d, space, [](float a, float b, float) {
      return canonical(flushed(flushed(a) + flushed(b)));
    });
  }
  if (is_integer(type))
    return with_word(
        type, [&]<class T>(T) { add_update<T>(d, space, [](T a, T b, T) { return a + b; }); });
  with_float(type, [&]<class T>(T) {
    add_update<T>(d, space, [](T a, T b, T) { return canonical(a + b); });
  });
}

void decode_atomic(Decoder& d) {
  d.take_all({"relaxed", "acquire", "release", "acq_rel", "cta", "gpu", "sys", "L2"});
  const Space space = take_space(d);
  const std::string_view operation =
      d.take_required({"add", "and", "or", "xor", "exch", "cas", "inc", "dec", "min", "max"});
  const std::string_view type = d.take_type();
  if (operation == "add") return decode_atomic_sum(d, space, type);
  with_integer(type, [&]<class T>(T) {
    const auto add = [&](auto update) { add_update<T>(d, space, update); };
    if (operation == "min") return add([](T a, T b, T) { return std::min(a, b); });
    if (operation == "max") return add([](T a, T b, T) { return std::max(a, b); });
    if constexpr (std::is_unsigned_v<T>) {
      if (operation == "and") return add([](T a, T b, T) -> T { return a & b; });
      if (operation == "or") return add([](T a, T b, T) -> T { return a | b; });
      if (operation == "xor") return add([](T a, T b, T) -> T { return a ^ b; });
      if (operation == "exch") return add([](T, T b, T) { return b; });
      if (operation == "cas") return add([](T a, T b, T c) { return a == b ? c : a; });
      if (operation == "inc") return add([](T a, T b, T) -> T { return a >= b ? 0 : a + 1; });
      return add([](T a, T b, T) -> T { return a == 0 || a > b ? b : a - 1; });
    }
    throw Refusal{};
  });
}

}  // namespace

Families atomic_families() { return {{"atom", &decode_atomic}, {"red", &decode_atomic}}; }

}  // namespace streamsan::executor
