#include <chrono>

#include "virtual/executor/instructions/instruction_set.h"
#include "virtual/executor/instructions/types.h"

namespace streamsan::executor {
namespace {

// It also leaps at each read, so that a kernel which only lets time pass takes little of it.
void read_clock(Warp& warp, const Op& op) {
  constexpr U64 kLeap = 1 << 14;
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  const U64 time = now.count() + ++warp.clock_reads * kLeap;
  warp.lanes<U64>(op.slots[0]).fill(time >> op.immediate);
}

bool decode_clock(Decoder& d) {
  const std::string_view name = d.word(1);
  if (!name.starts_with("%clock") && !name.starts_with("%globaltimer")) return false;
  const Register time = d.builder().new_register(true);
  d.function().code().drafts.push_back(
      {{.run = &read_clock, .immediate = name.ends_with("_hi") ? 32 : 0, .is_wide = true}, {time}});
  d.assign(time);
  return true;
}

template <class Word>
void decode_packing(Decoder& d, U32 part_bits) {
  Register packed = d.resized(d.input<U32>(1), sizeof(Word) == 8);
  for (U32 word = 1; word < d.word_count(1); ++word) {
    packed = d.compute([](Word low, U32 high,
                          U32 shift) { return (low & ~(~Word{0} << shift)) | Word{high} << shift; },
                       packed, d.input<U32>(1, word), d.constant(word * part_bits));
  }
  d.assign(packed);
}

template <class Word>
void decode_unpacking(Decoder& d, U32 part_bits) {
  const Register whole = d.input<Word>(1);
  for (U32 word = d.word_count(0); word-- > 0;) {
    if (d.word(0, word) == "_") continue;
    d.assign(d.compute([](Word all, U32 shift) -> U32 { return all >> shift; }, whole,
                       d.constant(word * part_bits)),
             word);
  }
}

void decode_move(Decoder& d) {
  const std::string_view type = d.take_type();
  if (decode_clock(d)) return;
  if (type == "pred") return d.assign(d.input<bool>(1));
  const std::size_t sources = d.instruction().operand(1).is_vector ? d.word_count(1) : 1;
  const std::size_t targets = d.word_count(0);
  Decoder::require(std::min(sources, targets) == 1 && std::max(sources, targets) <= 4);
  with_word(type, [&]<class Word>(Word) {
    if (sources > 1) return decode_packing<Word>(d, bits_of(type) / sources);
    if (targets > 1) return decode_unpacking<Word>(d, bits_of(type) / targets);
    d.assign(d.input<Word>(1));
  });
}

// Zero for the spaces whose addresses are the host's own.
Address take_window(Decoder& d) {
  const std::string_view space = d.take_required({"global", "const", "shared", "local", "param"});
  return space == "shared"  ? kSharedWindow
         : space == "local" ? kLocalWindow
         : space == "param" ? kParameterWindow
                            : 0;
}

void decode_address_conversion(Decoder& d) {
  d.take_required({"u64"});
  const bool leaves_generic = d.take("to");
  const Address window = take_window(d);
  if (window == 0 || window == kParameterWindow) return d.assign(d.input<U64>(1));
  d.assign(d.compute([](U64 address, U64 base) { return base | static_cast<U32>(address); },
                     d.input<U64>(1), d.constant(leaves_generic ? 0 : window)));
}

void decode_space_test(Decoder& d) {
  d.assign(d.compute([](U64 address, U64 base) { return (address ^ base) >> kWindowShift == 0; },
                     d.input<U64>(1), d.constant(take_window(d))));
}

}  // namespace

Families move_families() {
  return {{"mov", &decode_move},
          {"cvta", &decode_address_conversion},
          {"isspacep", &decode_space_test}};
}

}  // namespace streamsan::executor
