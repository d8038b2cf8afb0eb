#pragma once

#include <array>
#include <cstdint>

namespace streamsan {

// A new entry replaces the one in its place. Keys must be well mixed, and a missing entry reads as
// a zero value.
template <class Value, std::size_t kEntries>
class DirectMappedCache {
 public:
  [[nodiscard]] Value find(std::uint64_t key) const {
    const Entry& entry = entries_[key % kEntries];
    return entry.key == key ? entry.value : Value{};
  }
  Value put(std::uint64_t key, Value value) {
    entries_[key % kEntries] = {key, value};
    return value;
  }

 private:
  struct Entry {
    std::uint64_t key = 0;
    Value value{};
  };

  std::array<Entry, kEntries> entries_{};
};

}  // namespace streamsan
