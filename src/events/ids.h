#pragma once

#include <cstdint>

namespace streamsan {

using Address = std::uint64_t;

// Ids are never reused, unlike the driver's handles. Zero means "none".
enum class StreamId : std::uint32_t {};
enum class EventId : std::uint64_t {};
enum class GraphId : std::uint32_t {};
enum class NodeId : std::uint64_t {};     // the work of a graph's node
enum class ContextId : std::uint32_t {};  // none stands for a device's primary context
enum class ThreadId : std::uint32_t {};
enum class ThreadStartId : std::uint64_t {};   // one request for a new thread
enum class HandOffId : std::uint64_t {};       // a lock, queue, future or other such object
enum class CommunicatorId : std::uint64_t {};  // the same in all its ranks
enum class ProcessGroupId : std::uint64_t {};  // PyTorch's; the same in all its ranks
enum class JobId : std::uint64_t {};           // the same in all its processes
enum class SharedId : std::uint64_t {};        // memory or an event that processes share
enum class MeasurementId : std::uint64_t {};   // of one launch or replay
enum class FrameId : std::uint32_t {};
enum class StackId : std::uint32_t {};
enum class NameId : std::uint32_t {};

// One call of an op. The launches of one call never race each other.
enum class CallId : std::uint64_t {};

using DeviceIndex = std::uint32_t;

template <class Id>
constexpr bool is_set(Id id) {
  return id != Id{};
}

template <class Id>
constexpr std::uint64_t number(Id id) {
  return static_cast<std::uint64_t>(id);
}

// Hands out 1, 2, 3, ...
template <class Id>
class IdSource {
 public:
  Id next() { return static_cast<Id>(++last_); }

 private:
  std::uint64_t last_ = 0;
};

}  // namespace streamsan
