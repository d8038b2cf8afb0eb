#include "event_file/codec.h"
#include "event_file/fields.h"

namespace streamsan {
namespace {

class FieldWriter {
 public:
  explicit FieldWriter(std::string& bytes) : bytes_(bytes) {}

  void put(Number auto value) {
    auto rest = static_cast<std::uint64_t>(value);
    for (; rest >= 0x80; rest >>= 7) bytes_ += static_cast<char>(rest | 0x80);
    bytes_ += static_cast<char>(rest);
  }

  void put(const std::string& text) {
    put(text.size());
    bytes_ += text;
  }

  void put(Range range) {
    put(range.begin);
    put(range.size());
  }

  void put(const Footprint& footprint) {
    put(footprint.range().begin);
    put(footprint.run());
    if (!footprint.ranges().empty()) return put_ranges(footprint.ranges());
    put(footprint.dimensions().size());
    for (const auto& dimension : footprint.dimensions()) {
      put(dimension.count);
      put(dimension.stride);
    }
  }

  void put(const TensorLabel& tensor) {
    put(tensor.dtype);
    put(tensor.rank);
    for (std::size_t i = 0; i < tensor.rank && i < TensorLabel::kMaxSizes; ++i) {
      put(tensor.sizes[i]);
    }
  }

  template <class Item>
  void put(const std::vector<Item>& items) {
    put_list(items);
  }
  void put(std::span<const Access> accesses) { put_list(accesses); }

  void put(const HasFields auto& value) {
    std::apply([this](const auto&... field) { (put(field), ...); }, fields(value));
  }

 private:
  // Each counts from the end of the one before, which keeps the numbers small.
  void put_ranges(std::span<const Range> ranges) {
    put(kListOfRanges);
    put(ranges.size());
    Address last = ranges.front().begin;
    for (const Range range : ranges) {
      put(Range{range.begin - last, range.end - last});
      last = range.end;
    }
  }

  void put_list(const auto& items) {
    put(items.size());
    for (const auto& item : items) put(item);
  }

  std::string& bytes_;
};

void encode_record(const auto& record, std::string& bytes) {
  FieldWriter writer(bytes);
  writer.put(record.index());
  const std::size_t start = bytes.size();
  std::visit([&](const auto& concrete) { writer.put(concrete); }, record);
  std::string length;
  FieldWriter(length).put(bytes.size() - start);
  bytes.insert(start, length);
}

}  // namespace

void encode(const Event& event, std::string& bytes) { encode_record(event, bytes); }

void encode_step(const Step& step, std::string& bytes) { encode_record(step, bytes); }

}  // namespace streamsan
