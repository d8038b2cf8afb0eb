// Loads, stores and copies. An asynchronous copy is done at once.

#include <atomic>

#include "virtual/executor/instructions/addresses.h"
#include "virtual/executor/instructions/instruction_set.h"
#include "virtual/executor/instructions/types.h"

namespace streamsan::executor {
namespace {

// Memory has no type, and this one tells the compiler so.
template <class T>
struct __attribute__((may_alias)) Element {
  T value;
};

template <class T, std::size_t kCount>
void load(Warp& warp, const Op& op) {
  const GlobalMemory::Places& places = warp.memory.places[0];
  std::array<Stored<T>*, kCount> targets{};
  for (std::size_t i = 0; i < kCount; ++i) targets[i] = warp.lanes<T>(op.slots[i]).data();
  if (places.consecutive == nullptr) {
    return for_each_lane(warp.mask, [&](unsigned lane) {
      const auto* from = reinterpret_cast<const Element<T>*>(places.each[lane]);
      for (std::size_t i = 0; i < kCount; ++i) targets[i][lane] = to_stored(from[i].value);
    });
  }
  std::array<T, kLanes * kCount> data;
  std::array<Lanes<Stored<T>>, kCount> values;
  std::memcpy(data.data(), places.consecutive, sizeof data);
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    for (std::size_t i = 0; i < kCount; ++i) values[i][lane] = to_stored(data[lane * kCount + i]);
  }
  for (std::size_t i = 0; i < kCount; ++i) std::memcpy(targets[i], &values[i], sizeof values[i]);
}

template <class T, std::size_t kCount>
void store(Warp& warp, const Op& op) {
  const GlobalMemory::Places& places = warp.memory.places[0];
  std::array<T, kLanes * kCount> data;
  std::array<const Stored<T>*, kCount> sources{};
  for (std::size_t i = 0; i < kCount; ++i) sources[i] = warp.lanes<T>(op.slots[i]).data();
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    for (std::size_t i = 0; i < kCount; ++i)
      data[lane * kCount + i] = from_stored<T>(sources[i][lane]);
  }
  if (places.consecutive != nullptr)
    return void(std::memcpy(places.consecutive, &data, sizeof data));
  for_each_lane(warp.mask, [&](unsigned lane) {
    std::memcpy(places.each[lane], &data[lane * kCount], kCount * sizeof(T));
  });
}

void fence(Warp& /*warp*/, const Op& /*op*/) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void take_cache_hints(Decoder& d) {
  d.take_all({"L1", "L2", "nc", "ca", "cg", "cs", "lu", "wb", "wt"});
}

// Returns whether other threads may use the same memory meanwhile.
bool take_strength(Decoder& d) {
  d.take_all({"weak", "cta", "gpu", "sys"});
  return !d.take_any({"volatile", "relaxed", "acquire", "release", "cv"}).empty();
}

// Calls `use` with a zero of the type in memory, and the number of elements.
template <class Use>
void with_elements(Decoder& d, std::string_view type, bool extends, Use&& use) {
  const std::string_view vector = d.take_any({"v2", "v4"});
  const auto with_count = [&](auto zero) {
    if (vector.empty()) return use(zero, std::integral_constant<std::size_t, 1>{});
    vector == "v2" ? use(zero, std::integral_constant<std::size_t, 2>{})
                   : use(zero, std::integral_constant<std::size_t, 4>{});
  };
  const unsigned bits = bits_of(type);
  Decoder::require(bits >= 8 && type != "pred");
  if (bits == 8) return extends ? with_count(S8{}) : with_count(U8{});
  if (bits == 16) return extends ? with_count(S16{}) : with_count(U16{});
  with_word(type, with_count);
}

// A kernel's parameter is the same for all threads, and so is kept in a register.
template <class T>
bool load_parameters(Decoder& d, std::size_t count, bool extends) {
  const auto symbol = d.function().symbol_named(d.word(1));
  const U64 offset = d.instruction().operand(1).number().value_or(0);
  if (!symbol || symbol->space != Space::parameter || offset > symbol->bytes ||
      count * sizeof(T) > symbol->bytes - offset) {
    return false;
  }
  for (std::size_t i = 0; i < count; ++i) {
    Register value =
        d.builder().preset({Preset::Source::parameter,
                            symbol->offset - kParameterWindow + offset + i * sizeof(T), sizeof(T)});
    if constexpr (std::is_signed_v<T>) value = d.compute([](T a) { return a; }, value);
    d.assign(value, i, extends);
  }
  return true;
}

void decode_load(Decoder& d) {
  take_cache_hints(d);
  const bool polls = take_strength(d);
  const Space space = take_space(d);
  const std::string_view type = d.take_type();
  with_elements(d, type, is_signed(type), [&]<class T>(T, auto count) {
    if (space == Space::parameter && load_parameters<T>(d, count, is_signed(type))) return;
    add_locating(d, {1, space, Mode::read, count * sizeof(T)}).polls = polls;
    d.add_effect(vectorised<&load<T, count>>(), d.outputs(count, sizeof(T) == 8, is_signed(type)),
                 {});
  });
  if (d.instruction().has({"acquire"})) d.add_effect(&fence, {}, {});
}

void decode_store(Decoder& d) {
  take_cache_hints(d);
  take_strength(d);
  if (d.instruction().has({"release"})) d.add_effect(&fence, {}, {});
  const Space space = take_space(d);
  const Mode mode = d.instruction().has({"relaxed", "release"}) ? Mode::atomic : Mode::write;
  with_elements(d, d.take_type(), false, [&]<class Given>(Given, auto count) {
    using T = std::make_unsigned_t<Given>;
    std::vector<Register> values = d.inputs<T>(1, count);
    add_locating(d, {0, space, mode, count * sizeof(T)});
    d.add_effect(vectorised<&store<T, count>>(), {}, std::move(values));
  });
}

// What the source lacks is filled with zeros.
template <std::size_t kBytes>
void copy_to_shared(Warp& warp, const Op& op) {
  const auto& [to, from] = warp.memory.places;
  const Lanes<U32>& sizes = warp.lanes<U32>(op.slots[0]);
  for_each_lane(warp.mask, [&](unsigned lane) {
    std::byte* target = place_of(to, lane, kBytes);
    if (sizes[lane] >= kBytes) return void(std::memcpy(target, from.each[lane], kBytes));
    std::memset(target, 0, kBytes);
    if (sizes[lane] > 0) std::memcpy(target, from.each[lane], sizes[lane]);
  });
}

void decode_copy(Decoder& d) {
  d.take_required({"async"});
  if (!d.take_any({"commit_group", "wait_group", "wait_all"}).empty()) return;
  if (d.take("mbarrier")) return decode_arrival_of_copies(d);
  take_cache_hints(d);
  d.take_required({"shared"});
  d.take_required({"global"});
  const U64 bytes = d.instruction().operand(2).number().value_or(0);
  Decoder::require(bytes == 4 || bytes == 8 || bytes == 16);
  const bool has_policy = d.instruction().opcode().find("cache_hint") != std::string_view::npos;
  Register sizes = d.constant<U32>(bytes);
  if (d.instruction().operands().size() > (has_policy ? 4 : 3)) {
    sizes = d.function().is_predicate(d.word(3))
                ? d.compute([](bool ignores, U32 all) { return ignores ? 0 : all; },
                            d.input<bool>(3), sizes)
                : d.input<U32>(3);
  }
  add_locating(d, {0, Space::shared, Mode::write, bytes});
  add_locating(d, {1, Space::global, Mode::read, bytes, 1, sizes});
  d.add_effect(bytes == 4   ? &copy_to_shared<4>
               : bytes == 8 ? &copy_to_shared<8>
                            : &copy_to_shared<16>,
               {}, {sizes});
}

void decode_fence(Decoder& d) {
  d.take_all({"sc", "acq_rel", "acquire", "release", "cta", "gl", "gpu", "sys"});
  d.add_effect(&fence, {}, {});
}

// These are about caches, of which there are none.
void decode_cache_advice(Decoder& d) {
  d.take_all({"global", "local", "L1", "L2", "fractional", "range", "cvt", "b64"});
  if (d.family() == "createpolicy") d.assign(d.constant(U64{0}));
}

}  // namespace

Families memory_families() {
  return {{"ld", &decode_load},
          {"ldu", &decode_load},
          {"st", &decode_store},
          {"cp", &decode_copy},
          {"membar", &decode_fence},
          {"fence", &decode_fence},
          {"prefetch", &decode_cache_advice},
          {"prefetchu", &decode_cache_advice},
          {"applypriority", &decode_cache_advice},
          {"createpolicy", &decode_cache_advice}};
}

}  // namespace streamsan::executor
