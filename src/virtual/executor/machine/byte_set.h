#pragma once

#include <array>
#include <deque>
#include <vector>

#include "base/hash_map.h"
#include "events/footprint.h"

namespace streamsan::executor {

// Both are sorted, and so is the result, which has gaps between its ranges.
std::vector<Range> united(const std::vector<Range>& first, const std::vector<Range>& second);

// The bytes that one thread has touched. Recent pages have a bit for each byte, which makes adding
// quick. They are turned into ranges before they take much memory.
class ByteSet {
 public:
  void add(Range range) {
    while (range.begin < range.end) {
      const Address page = range.begin / kPageBytes;
      const Address end = std::min(range.end, (page + 1) * kPageBytes);
      Recent& recent = recent_[page % recent_.size()];
      if (recent.bits == nullptr || recent.page != page) [[unlikely]]
        recent = {page, &bits_of(page)};
      set(*recent.bits, range.begin % kPageBytes, (end - 1) % kPageBytes);
      range.begin = end;
    }
  }

  // Sorted, with gaps between them.
  const std::vector<Range>& ranges();

 private:
  static constexpr std::size_t kPageBytes = 4096;
  using Bits = std::array<std::uint64_t, kPageBytes / 64>;
  struct Recent {
    Address page = 0;
    Bits* bits = nullptr;
  };

  static void set(Bits& bits, std::size_t first, std::size_t last) {
    const std::uint64_t from_first = ~std::uint64_t{0} << (first % 64);
    const std::uint64_t up_to_last = ~std::uint64_t{0} >> (63 - last % 64);
    std::uint64_t next = from_first;
    for (std::size_t word = first / 64; word < last / 64; ++word)
      bits[word] |= std::exchange(next, ~std::uint64_t{0});
    bits[last / 64] |= next & up_to_last;
  }
  Bits& bits_of(Address page);

  std::array<Recent, 509> recent_{};  // a prime, since strides are often powers of two
  HashMap<Address, Bits*> pages_;
  std::deque<Bits> bits_;
  std::vector<Range> ranges_;
};

}  // namespace streamsan::executor
