#include "virtual/executor/instructions/addresses.h"

#include "virtual/executor/instructions/types.h"
#include "virtual/executor/machine/block.h"

namespace streamsan::executor {
namespace {

std::byte* within(Warp& warp, const Op& op, std::span<std::byte> memory, Range bytes,
                  AddressFault fault) {
  if (bytes.end <= memory.size()) return &memory[bytes.begin];
  warp.memory.note_bad_access(op, fault, bytes);
  return warp.memory.nowhere.data();
}

template <class Word>
bool are_consecutive(const Lanes<Word>& addresses, U32 step) {
  Word differences = 0;
#pragma GCC unroll 4
  for (U32 lane = 0; lane < kLanes; ++lane)
    differences |= (addresses[lane] - addresses[0]) ^ static_cast<Word>(lane * step);
  return differences == 0;
}

// Lanes that touch neighbouring bytes are noted together.
template <bool kHasSizes>
void locate_each_global(Warp& warp, const Op& op) {
  GlobalMemory& memory = warp.memory;
  GlobalMemory::Places& places = memory.places[op.variant];
  const Lanes<U64>& addresses = warp.lanes<U64>(op.slots[0]);
  const U64 offset = op.immediate;
  const U32 width = op.bytes;
  const Mode mode = op.mode;
  Range block = memory.last_block(op);
  Range run;
  places.consecutive = nullptr;
  for_each_lane(warp.mask, [&](unsigned lane) {
    const U32 size = kHasSizes ? std::min(warp.lanes<U32>(op.slots[1])[lane], width) : width;
    const Range bytes{addresses[lane] + offset, addresses[lane] + offset + size};
    places.each[lane] = reinterpret_cast<std::byte*>(bytes.begin);
    if (kHasSizes && size == 0) return;
    if (!block.contains(bytes.begin) || bytes.end > block.end || (bytes.begin & (width - 1)) != 0)
        [[unlikely]] {
      memory.require_alignment(op, bytes.begin);
      if (!memory.admit(op, bytes)) return;
      block = memory.last_block(op);
    }
    if (bytes.begin - run.begin <= run.size()) {
      run.end = std::max(run.end, bytes.end);
    } else {
      memory.note(mode, std::exchange(run, bytes));
    }
  });
  memory.note(mode, run);
}

void locate_global(Warp& warp, const Op& op) {
  const Lanes<U64>& addresses = warp.lanes<U64>(op.slots[0]);
  const Address first = addresses[0] + op.immediate;
  const Range all{first, first + U64{kLanes} * op.bytes};
  const Range& block = warp.memory.last_block(op);
  if (warp.mask != kAllLanes || !block.contains(first) || all.end > block.end ||
      (first & (op.bytes - 1)) != 0 || !are_consecutive(addresses, op.bytes)) {
    return locate_each_global<false>(warp, op);
  }
  warp.memory.note(op.mode, all);
  warp.memory.places[op.variant].consecutive = reinterpret_cast<std::byte*>(first);
}

void locate_each(Warp& warp, const Op& op, auto&& address_of) {
  GlobalMemory::Places& places = warp.memory.places[op.variant];
  places.consecutive = nullptr;
  for_each_lane(warp.mask, [&](unsigned lane) {
    const Address address = address_of(lane);
    warp.memory.require_alignment(op, address);
    places.each[lane] = locate_generic(warp, op, lane, {address, address + op.bytes});
  });
}

template <Address kWindow>
void locate_in_window(Warp& warp, const Op& op) {
  const Lanes<U32>& offsets = warp.lanes<U32>(op.slots[0]);
  const auto offset = static_cast<U32>(op.immediate);
  const std::span<std::byte> memory =
      kWindow == kSharedWindow ? warp.block.shared() : warp.block.local(warp, 0);
  const LaneMask mask = warp.mask;
  U32 highest = 0;
  U32 all_bits = 0;
#pragma GCC unroll 4
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const U32 address = (offsets[lane] + offset) & ((mask & kLaneBits[lane]) != 0 ? ~0U : 0U);
    highest = std::max(highest, address);
    all_bits |= address;
  }
  if (U64{highest} + op.bytes > memory.size() || (all_bits & (op.bytes - 1)) != 0) [[unlikely]]
    return locate_each(warp, op, [&](unsigned lane) { return kWindow + (offsets[lane] + offset); });
  GlobalMemory::Places& places = warp.memory.places[op.variant];
  if (kWindow == kSharedWindow && mask == kAllLanes && are_consecutive(offsets, op.bytes)) {
    places.consecutive = &memory[offsets[0] + offset];
    return;
  }
  places.consecutive = nullptr;
  const auto stride = static_cast<U32>(kWindow == kSharedWindow ? 0 : memory.size());
  for (unsigned lane = 0; lane < kLanes; ++lane)
    places.each[lane] = memory.data() + (offsets[lane] + offset + lane * stride);
}

void locate_anywhere(Warp& warp, const Op& op) {
  const Lanes<U64>& addresses = warp.lanes<U64>(op.slots[0]);
  U64 all_bits = 0;
  for_each_lane(warp.mask, [&](unsigned lane) { all_bits |= addresses[lane] + op.immediate; });
  if (all_bits >> kWindowShift == 0) return locate_global(warp, op);
  locate_each(warp, op, [&](unsigned lane) { return addresses[lane] + op.immediate; });
}

template <class Word>
void repeat_first_lanes(Warp& warp, const Op& op) {
  const Lanes<Word>& given = warp.lanes<Word>(op.slots[1]);
  Lanes<Word>& repeated = warp.lanes<Word>(op.slots[0]);
  for (unsigned lane = 0; lane < kLanes; ++lane) repeated[lane] = given[lane & (op.immediate - 1)];
}

Register repeating_first_lanes(Decoder& d, Register addresses, std::size_t count) {
  const Register repeated = d.builder().new_register(addresses.is_wide);
  d.add_effect(addresses.is_wide ? &repeat_first_lanes<U64> : &repeat_first_lanes<U32>, {repeated},
               {addresses})
      .immediate = static_cast<std::int64_t>(count);
  return repeated;
}

}  // namespace

std::byte* locate_generic(Warp& warp, const Op& op, unsigned lane, Range bytes) {
  const Address window = bytes.begin >> kWindowShift << kWindowShift;
  const Range offsets{bytes.begin - window, bytes.end - window};
  if (window == kSharedWindow)
    return within(warp, op, warp.block.shared(), offsets, AddressFault::outside_shared_memory);
  if (window == kLocalWindow)
    return within(warp, op, warp.block.local(warp, lane), offsets,
                  AddressFault::outside_local_memory);
  if (window == kParameterWindow && op.mode == Mode::read) {
    auto& parameters = const_cast<std::vector<std::byte>&>(warp.job.launch.parameters);
    return within(warp, op, parameters, offsets, AddressFault::outside_local_memory);
  }
  if (warp.memory.admit(op, bytes)) warp.memory.note(op.mode, bytes);
  return reinterpret_cast<std::byte*>(bytes.begin);
}

Space take_space(Decoder& d) {
  const std::string_view space = d.take_any({"global", "shared", "local", "const", "param"});
  if (space == "param") return d.function().is_kernel() ? Space::parameter : Space::local;
  return space.empty()       ? Space::generic
         : space == "shared" ? Space::shared
         : space == "local"  ? Space::local
                             : Space::global;
}

Op& add_locating(Decoder& d, const Locating& how) {
  const cuda::PtxInstruction::Operand& operand = d.instruction().operand(how.operand);
  Decoder::require(operand.is_address && operand.words.size() <= 2 && how.bytes <= 32 &&
                   std::has_single_bit(how.bytes));
  const std::string_view name = d.word(how.operand);
  Symbol address{how.space};
  if (const auto base = d.function().register_named(name)) {
    address.base = *base;
  } else if (const auto symbol = d.function().symbol_named(name)) {
    address = *symbol;
  } else if (!cuda::PtxTokens::is_number(name) || operand.words.size() > 1) {
    throw Refusal{"with the operand " + std::string(name)};
  }
  Decoder::require(operand.words.size() == 1 || operand.number());
  address.offset += operand.number().value_or(0);

  const bool is_wide = address.space != Space::shared && address.space != Space::local;
  std::vector inputs{d.resized(address.base.id != 0 ? address.base : d.constant(0U), is_wide)};
  if (how.lanes < kLanes) inputs[0] = repeating_first_lanes(d, inputs[0], how.lanes);
  Handler handler = address.space == Space::global ? vectorised<&locate_global>()
                    : address.space == Space::shared
                        ? vectorised<&locate_in_window<kSharedWindow>>()
                    : address.space == Space::local ? vectorised<&locate_in_window<kLocalWindow>>()
                                                    : vectorised<&locate_anywhere>();
  if (how.sizes.id != 0) {
    Decoder::require(address.space == Space::global);
    handler = vectorised<&locate_each_global<true>>();
    inputs.push_back(how.sizes);
  }
  Op& op = d.add_effect(handler, {}, std::move(inputs));
  op.immediate = static_cast<std::int64_t>(address.offset);
  op.mode = how.mode;
  op.bytes = static_cast<std::uint8_t>(how.bytes);
  op.variant = how.places;
  op.site = d.builder().new_site();
  return op;
}

}  // namespace streamsan::executor
