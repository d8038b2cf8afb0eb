#include "capture/host_guard/pages.h"

#include <unistd.h>

#include <atomic>

namespace streamsan {
namespace {

constexpr int kChunkBits = 21;
constexpr std::uint64_t kChunks = std::uint64_t{1} << (47 - kChunkBits);

// One bit for each chunk. Only the few pages of it that are written take memory.
std::array<std::uint64_t, kChunks / 64> pinned_chunks;

// Stops, and gives true, once `visit(word, bit)` does.
template <class Visit>
bool any_chunk(Range range, Visit&& visit) {
  if (range.empty()) return false;
  const std::uint64_t first = range.begin >> kChunkBits;
  const std::uint64_t last = std::min((range.end - 1) >> kChunkBits, first + kChunks);
  for (std::uint64_t chunk = first; chunk <= last; ++chunk) {
    const std::atomic_ref word(pinned_chunks[chunk % kChunks / 64]);
    if (visit(word, std::uint64_t{1} << chunk % 64)) return true;
  }
  return false;
}

}  // namespace

std::size_t page_bytes() {
  static const auto kBytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  return kBytes;
}

Range outer_pages(Range range) {
  const std::size_t page = page_bytes();
  return {range.begin / page * page, (range.end + page - 1) / page * page};
}

Range inner_pages(Range range) {
  const std::size_t page = page_bytes();
  return {(range.begin + page - 1) / page * page, range.end / page * page};
}

void note_pinned(Range range) noexcept {
  any_chunk(range, [](auto& word, std::uint64_t bit) {
    word |= bit;
    return false;
  });
}

bool may_be_pinned(Range range) noexcept {
  return any_chunk(range, [](const auto& word, std::uint64_t bit) { return (word & bit) != 0; });
}

}  // namespace streamsan
