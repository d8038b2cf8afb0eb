// Footprints that are lists of ranges, against plain sets of bytes.

#include <gtest/gtest.h>

#include <bitset>
#include <random>

#include "event_file/codec.h"

namespace streamsan {
namespace {

struct Sample {
  Footprint footprint;
  std::bitset<128> bytes;

  void add(Range range) {
    for (Address byte = range.begin; byte < range.end; ++byte) bytes.set(byte);
  }
};

Sample random_ranges(std::mt19937& random) {
  Sample sample;
  std::vector<Range> ranges(random() % 6);
  for (Range& range : ranges) {
    range.begin = random() % 100;
    range.end = range.begin + random() % 20;
    sample.add(range);
  }
  sample.footprint = Footprint::of_ranges(ranges);
  return sample;
}

Sample random_rows(std::mt19937& random) {
  const Address begin = random() % 40;
  const std::uint64_t run = 1 + random() % 4;
  Footprint::Dimension rows{1 + random() % 5, 1 + random() % 15};
  Sample sample;
  for (std::uint64_t row = 0; row < rows.count; ++row)
    sample.add({begin + row * rows.stride, begin + row * rows.stride + run});
  sample.footprint = Footprint::strided(begin, run, {&rows, 1}).value();
  return sample;
}

TEST(RangeLists, OverlapAndCoverAsTheirBytesDo) {
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    const bool both_are_lists = round % 2 == 0;
    const Sample one = random_ranges(random);
    const Sample other = both_are_lists ? random_ranges(random) : random_rows(random);
    const Overlap expected = (one.bytes & other.bytes).any() ? Overlap::yes : Overlap::no;
    ASSERT_EQ(overlap(one.footprint, other.footprint), expected) << round;
    ASSERT_EQ(overlap(other.footprint, one.footprint), expected) << round;
    if (other.bytes.none()) continue;
    const bool covers = (other.bytes & ~one.bytes).none();
    ASSERT_TRUE(both_are_lists ? one.footprint.covers(other.footprint) == covers
                               : covers || !one.footprint.covers(other.footprint))
        << round;
  }
}

TEST(RangeLists, ComeBackFromARecordingHoweverLong) {
  std::vector<Range> ranges;
  for (Address begin = 0x7000'0000; ranges.size() < 300'000; begin += 8)
    ranges.push_back({begin, begin + 4});
  const Access access{Mode::atomic, Extent::exact, Footprint::of_ranges(ranges)};
  std::string bytes;
  encode(HostAccessed{{}, {&access, 1}}, bytes);
  Decoder decoder(bytes);
  const Access decoded = std::get<HostAccessed>(decoder.next()).accesses[0];
  EXPECT_EQ(decoded.mode, Mode::atomic);
  EXPECT_TRUE(std::ranges::equal(decoded.footprint.ranges(), ranges));
}

}  // namespace
}  // namespace streamsan
