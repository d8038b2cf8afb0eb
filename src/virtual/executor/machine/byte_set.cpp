#include "virtual/executor/machine/byte_set.h"

#include <bit>

namespace streamsan::executor {
namespace {

void append(std::vector<Range>& ranges, Range range) {
  if (!ranges.empty() && range.begin <= ranges.back().end) {
    ranges.back().end = std::max(ranges.back().end, range.end);
  } else {
    ranges.push_back(range);
  }
}

void append_bits(std::vector<Range>& ranges, Address first, std::uint64_t bits) {
  while (bits != 0) {
    const int begin = std::countr_zero(bits);
    append(ranges, {first + begin, first + begin + std::countr_one(bits >> begin)});
    bits &= bits + (std::uint64_t{1} << begin);  // the carry clears that run
  }
}

}  // namespace

std::vector<Range> united(const std::vector<Range>& first, const std::vector<Range>& second) {
  std::vector<Range> all;
  auto next = second.begin();
  for (const Range range : first) {
    for (; next != second.end() && next->begin < range.begin; ++next) append(all, *next);
    append(all, range);
  }
  for (; next != second.end(); ++next) append(all, *next);
  return all;
}

ByteSet::Bits& ByteSet::bits_of(Address page) {
  constexpr std::size_t kPagesKept = 1 << 13;
  if (Bits** known = lookup(pages_, page)) return **known;
  // Merging takes time for each range, so more of those call for more pages between merges.
  if (pages_.size() >= std::max(kPagesKept, ranges_.size() / 32)) ranges();
  return *(pages_[page] = &bits_.emplace_back());
}

const std::vector<Range>& ByteSet::ranges() {
  if (pages_.empty()) return ranges_;
  std::vector<std::pair<Address, Bits*>> pages(pages_.begin(), pages_.end());
  std::ranges::sort(pages);
  std::vector<Range> recent;
  for (const auto& [page, bits] : pages) {
    for (std::size_t word = 0; word < bits->size(); ++word)
      append_bits(recent, page * kPageBytes + 64 * word, (*bits)[word]);
  }
  pages_.clear();
  bits_.clear();
  recent_ = {};
  return ranges_ = united(ranges_, recent);
}

}  // namespace streamsan::executor
