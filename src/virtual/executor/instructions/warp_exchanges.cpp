// The instructions in which the lanes of a warp see each other's values.

#include <algorithm>

#include "virtual/executor/instructions/instruction_set.h"
#include "virtual/executor/instructions/types.h"

namespace streamsan::executor {
namespace {

// The last operand names the lanes that take part.
Register converge(Decoder& d) {
  d.take_required({"sync"});
  const Register members = d.input<U32>(d.instruction().operands().size() - 1);
  d.add_flow(Flow::converge, {members});
  return members;
}

Register across_lanes(Decoder& d, Handler handler, std::vector<Register> inputs) {
  const Register result = d.builder().new_register(false);
  d.add_effect(handler, {result}, std::move(inputs));
  return result;
}

enum class Shuffle : U8 { up, down, butterfly, index };

// Negative if that is out of range, in which case the lane keeps its own value.
template <Shuffle kMode>
S32 source_lane(S32 lane, S32 b, S32 c) {
  b &= 31;
  const S32 segment = (c >> 8) & 31;
  const S32 bound = (lane & segment) | (c & 31 & ~segment);
  const S32 source = kMode == Shuffle::up          ? lane - b
                     : kMode == Shuffle::down      ? lane + b
                     : kMode == Shuffle::butterfly ? lane ^ b
                                                   : (lane & segment) | (b & ~segment);
  return (kMode == Shuffle::up ? source >= bound : source <= bound) ? source : -1;
}

template <Shuffle kMode>
void shuffle(Warp& warp, const Op& op) {
  const Lanes<U32> values = warp.lanes<U32>(op.slots[1]);
  const Lanes<U32>& b = warp.lanes<U32>(op.slots[2]);
  const Lanes<U32>& c = warp.lanes<U32>(op.slots[3]);
  Lanes<S32> sources;
  for (S32 lane = 0; lane < S32{kLanes}; ++lane) {
    const S32 source =
        source_lane<kMode>(lane, static_cast<S32>(b[lane]), static_cast<S32>(c[lane]));
    sources[lane] = source < 0 ? lane : source;
  }
  Lanes<U32>& result = warp.lanes<U32>(op.slots[0]);
  if (warp.mask != kAllLanes)
    return for_each_lane(warp.mask, [&](unsigned lane) { result[lane] = values[sources[lane]]; });
  for (unsigned lane = 0; lane < kLanes; ++lane) result[lane] = values[sources[lane]];
}

template <Shuffle kMode>
void add_shuffle(Decoder& d) {
  const std::vector inputs{d.input<U32>(1), d.input<U32>(2), d.input<U32>(3)};
  if (d.word_count(0) > 1) {
    d.assign(d.compute([](S32 lane, S32 b, S32 c) { return source_lane<kMode>(lane, b, c) >= 0; },
                       d.builder().preset({Preset::Source::lane}), inputs[1], inputs[2]),
             1);
  }
  d.add_effect(vectorised<&shuffle<kMode>>(), {d.output(0, false)}, inputs);
}

void decode_shuffle(Decoder& d) {
  converge(d);
  d.take_required({"b32"});
  const std::string_view mode = d.take_required({"up", "down", "bfly", "idx"});
  if (mode == "up") return add_shuffle<Shuffle::up>(d);
  if (mode == "down") return add_shuffle<Shuffle::down>(d);
  mode == "bfly" ? add_shuffle<Shuffle::butterfly>(d) : add_shuffle<Shuffle::index>(d);
}

void ballot(Warp& warp, const Op& op) {
  const LaneMask in_favour = mask_of(warp.lanes<bool>(op.slots[1])) & warp.mask;
  for_each_lane(warp.mask, [&](unsigned lane) {
    warp.lanes<U32>(op.slots[0])[lane] = in_favour & warp.lanes<U32>(op.slots[2])[lane];
  });
}

Register lanes_present(Decoder& d, Register members) {
  return across_lanes(d, &ballot, {d.constant(true), members});
}

void decode_vote(Decoder& d) {
  const Register members = converge(d);
  d.take_required({"pred", "b32"});
  const std::string_view mode = d.take_required({"all", "any", "uni", "ballot"});
  const Register votes = across_lanes(d, &ballot, {d.input<bool>(1), members});
  if (mode == "ballot") return d.assign(votes);
  if (mode == "any") return d.assign(d.compute([](U32 yes) { return yes != 0; }, votes));
  d.assign(
      d.compute([](U32 yes, U32 all, bool or_none) { return yes == all || (or_none && yes == 0); },
                votes, lanes_present(d, members), d.constant(mode == "uni")));
}

template <class T>
void match(Warp& warp, const Op& op) {
  const Lanes<T>& values = warp.lanes<T>(op.slots[1]);
  for_each_lane(warp.mask, [&](unsigned lane) {
    LaneMask equal = 0;
    for_each_lane(warp.mask & warp.lanes<U32>(op.slots[2])[lane], [&](unsigned other) {
      equal |= values[other] == values[lane] ? kLaneBits[other] : 0;
    });
    warp.lanes<U32>(op.slots[0])[lane] = equal;
  });
}

void decode_match(Decoder& d) {
  const Register members = converge(d);
  Register equal;
  with_word(d.take_type(),
            [&]<class T>(T) { equal = across_lanes(d, &match<T>, {d.input<T>(1), members}); });
  if (d.take_required({"any", "all"}) == "any") return d.assign(equal);
  const Register agree =
      d.compute([](U32 a, U32 b) { return a == b; }, equal, lanes_present(d, members));
  d.assign(d.compute([](U32 a, U32 b) { return a & b; }, equal, agree));
  if (d.word_count(0) > 1) d.assign(d.compute([](U32 same) { return same; }, agree), 1);
}

template <class Combine>
void reduce(Warp& warp, const Op& op) {
  const Lanes<U32>& values = warp.lanes<U32>(op.slots[1]);
  LaneMask last_members = 0;
  U32 total = 0;
  for_each_lane(warp.mask, [&](unsigned lane) {
    const LaneMask members = (warp.lanes<U32>(op.slots[2])[lane] | kLaneBits[lane]) & warp.mask;
    if (std::exchange(last_members, members) != members) {
      total = values[lane];
      for_each_lane(members & ~kLaneBits[lane],
                    [&](unsigned other) { total = Combine{}(total, values[other]); });
    }
    warp.lanes<U32>(op.slots[0])[lane] = total;
  });
}

void decode_reduction(Decoder& d) {
  const Register members = converge(d);
  const bool has_sign = d.take_required({"s32", "u32", "b32"}) == "s32";
  const std::string_view operation = d.take_required({"add", "min", "max", "and", "or", "xor"});
  const auto add = [&]<class Combine>(Combine) {
    d.assign(across_lanes(d, &reduce<Combine>, {d.input<U32>(1), members}));
  };
  if (operation == "add") return add(std::plus<U32>());
  if (operation == "and") return add(std::bit_and<U32>());
  if (operation == "or") return add(std::bit_or<U32>());
  if (operation == "xor") return add(std::bit_xor<U32>());
  const auto add_extreme = [&]<class T>(T) {
    operation == "min" ? add([](T a, T b) -> U32 { return std::min(a, b); })
                       : add([](T a, T b) -> U32 { return std::max(a, b); });
  };
  has_sign ? add_extreme(S32{}) : add_extreme(U32{});
}

}  // namespace

Families warp_families() {
  return {{"shfl", &decode_shuffle},
          {"vote", &decode_vote},
          {"match", &decode_match},
          {"redux", &decode_reduction},
          {"activemask", [](Decoder& d) {
             d.take_required({"b32"});
             d.assign(lanes_present(d, d.constant(kAllLanes)));
           }}};
}

}  // namespace streamsan::executor
