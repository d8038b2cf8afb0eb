#pragma once

#include "base/direct_mapped_cache.h"
#include "base/hash_map.h"
#include "events/ids.h"

namespace streamsan {

// The streams that a thread has used, each with the version of the StreamTable that it holds for.
class StreamCache {
 public:
  // None if it is not known.
  [[nodiscard]] StreamId find(std::uint64_t key, std::uint64_t version) const {
    const Entry entry = entries_.find(WordHash{}(key));  // no two keys hash alike
    return entry.version == version ? entry.id : StreamId{};
  }
  StreamId put(std::uint64_t key, std::uint64_t version, StreamId id) {
    return entries_.put(WordHash{}(key), {version, id}).id;
  }

 private:
  struct Entry {
    std::uint64_t version = 0;
    StreamId id{};
  };

  DirectMappedCache<Entry, 16> entries_;
};

}  // namespace streamsan
