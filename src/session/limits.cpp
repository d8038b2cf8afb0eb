#include "session/limits.h"

#include <fmt/format.h>
#include <malloc.h>

#include "base/error.h"

namespace streamsan {
namespace {

constexpr std::uint64_t kEventsPerLook = 1 << 13;

std::uint64_t heap_bytes() {
  const auto heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

}  // namespace

void RecordingLimits::check(const Event& event, const RaceDetector& analysis) {
  if (analysis.stream_count() > kMaxStreams)
    throw Error(fmt::format("it has more than {} streams at one time", kMaxStreams));
  std::uint64_t weight = 1;
  if (const auto* defined = std::get_if<FrameDefined>(&event)) {
    const Frame& frame = defined->frame;
    frame_bytes_.push_back(sizeof(Frame) + frame.file.size() + frame.function.size() +
                           frame.source.size());
    weight += frame_bytes_.back() >> 14;
  } else if (const auto* name = std::get_if<NameDefined>(&event)) {
    weight += (name->name.size() + name->schema.size()) >> 14;
  } else if (const auto* stack = std::get_if<StackDefined>(&event)) {
    std::uint64_t bytes = 0;
    for (const FrameId frame : stack->frames) {
      if (!is_set(frame) || number(frame) > frame_bytes_.size())
        throw Error("a stack names a frame that is not defined");
      bytes += frame_bytes_[number(frame) - 1];
    }
    if (bytes > kMaxStackBytes)
      throw Error(fmt::format("a stack's text passes {} MiB", kMaxStackBytes >> 20));
    weight += bytes >> 14;
  }
  if (events_ == 0) memory_at_start_ = heap_bytes();
  const bool looks = (events_ + weight) / kEventsPerLook != events_ / kEventsPerLook;
  events_ += weight;
  if (looks && heap_bytes() > memory_at_start_ + kMaxMemoryBytes) {
    throw Error(fmt::format("checking it takes more than {} GiB of memory", kMaxMemoryBytes >> 30));
  }
}

}  // namespace streamsan
