#pragma once

#include <tsl/robin_map.h>

#include <cstdint>
#include <string_view>
#include <type_traits>

namespace streamsan {

constexpr std::uint64_t mix(std::uint64_t state, std::uint64_t value) {
  const std::uint64_t product = (state ^ value) * 0x9e3779b97f4a7c15ULL;
  return product ^ (product >> 32);
}

// The same in every build, unlike std::hash.
constexpr std::uint64_t hash_of(std::string_view bytes) {
  std::uint64_t hash = 1;
  for (const char byte : bytes) hash = mix(hash, static_cast<unsigned char>(byte));
  return hash;
}

// Addresses and handles are aligned, so the identity hash would leave most buckets empty.
struct WordHash {
  template <class Key>
  std::size_t operator()(Key key) const {
    if constexpr (std::is_pointer_v<Key>) {
      return mix(0, reinterpret_cast<std::uintptr_t>(key));
    } else {
      return mix(0, static_cast<std::uint64_t>(key));
    }
  }
};

// Inserting or erasing moves the values.
template <class Key, class Value>
using HashMap = tsl::robin_map<Key, Value, WordHash>;

template <class Key, class Value>
Value* lookup(HashMap<Key, Value>& map, std::type_identity_t<Key> key) {
  auto found = map.find(key);
  return found == map.end() ? nullptr : &found.value();
}

template <class Key, class Value>
const Value* lookup(const HashMap<Key, Value>& map, std::type_identity_t<Key> key) {
  auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

// Removes the entry and returns its value, or a zero value if there is none.
template <class Key, class Value>
Value take(HashMap<Key, Value>& map, std::type_identity_t<Key> key) {
  const auto found = map.find(key);
  if (found == map.end()) return {};
  Value value = std::move(found.value());
  map.erase(found);
  return value;
}

}  // namespace streamsan
