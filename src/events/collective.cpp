#include "events/collective.h"

#include <fmt/format.h>

#include <array>

#include "events/ids.h"

namespace streamsan {
namespace {

struct ElementFacts {
  std::string_view name;
  std::uint64_t bytes;
};

constexpr std::array<ElementFacts, number(ElementType::unknown) + 1> kElements{{
    {"int8", 1},
    {"uint8", 1},
    {"int32", 4},
    {"uint32", 4},
    {"int64", 8},
    {"uint64", 8},
    {"float16", 2},
    {"float32", 4},
    {"float64", 8},
    {"bfloat16", 2},
    {"float8_e4m3", 1},
    {"float8_e5m2", 1},
    {"elements of a new type", 1},
}};
constexpr std::array<std::string_view, number(CollectiveKind::receive) + 1> kKindNames{
    "init",           "split",      "all_reduce", "broadcast", "reduce", "all_gather",
    "reduce_scatter", "all_to_all", "gather",     "scatter",   "send",   "receive"};
constexpr std::array<std::string_view, number(Reduction::premultiplied_sum) + 1> kReductionNames{
    "sum", "product", "max", "min", "average", "premultiplied sum"};

}  // namespace

bool CollectiveSpec::reduces() const {
  using enum CollectiveKind;
  return kind == all_reduce || kind == reduce || kind == reduce_scatter;
}

bool CollectiveSpec::has_root() const {
  using enum CollectiveKind;
  return kind == broadcast || kind == reduce || kind == gather || kind == scatter;
}

std::uint64_t CollectiveSpec::part_bytes() const {
  return count * kElements.at(number(type)).bytes;
}

std::uint64_t CollectiveSpec::input_bytes(std::uint32_t rank, std::uint32_t ranks) const {
  using enum CollectiveKind;
  if (kind == receive || ((kind == broadcast || kind == scatter) && rank != peer)) return 0;
  const bool has_all_parts = kind == reduce_scatter || kind == all_to_all || kind == scatter;
  return part_bytes() * (has_all_parts ? ranks : 1);
}

std::uint64_t CollectiveSpec::output_bytes(std::uint32_t rank, std::uint32_t ranks) const {
  using enum CollectiveKind;
  if (kind == send || ((kind == reduce || kind == gather) && rank != peer)) return 0;
  const bool has_all_parts =
      kind == all_gather || kind == all_to_all || kind == gather || kind == split;
  return part_bytes() * (has_all_parts ? ranks : 1);
}

bool CollectiveSpec::matches(const CollectiveSpec& other) const {
  if (is_point_to_point() && other.is_point_to_point())
    return type == other.type && count == other.count;
  return *this == other;
}

bool is_buffered(const CollectiveSpec& send, std::uint64_t sent, std::uint64_t received) {
  constexpr std::uint64_t kLargestBuffered = 512 << 10;
  return sent > 0 && sent < received + kBufferedSends && send.part_bytes() <= kLargestBuffered;
}

std::string_view name_of(CollectiveKind kind) { return kKindNames.at(number(kind)); }

std::string describe(const CollectiveSpec& spec) {
  using enum CollectiveKind;
  if (spec.kind == init) return "the set-up of a communicator";
  if (spec.kind == split) return "the split of a communicator";
  std::string text(name_of(spec.kind));
  if (spec.reduces()) text += fmt::format(" ({})", kReductionNames.at(number(spec.reduction)));
  text += fmt::format(" of {} {}", spec.count, kElements.at(number(spec.type)).name);
  return spec.has_root() ? fmt::format("{} with root {}", text, spec.peer) : text;
}

}  // namespace streamsan
