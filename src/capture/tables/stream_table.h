#pragma once

#include <atomic>
#include <map>
#include <string>
#include <vector>

#include "base/hash_map.h"
#include "capture/handles.h"
#include "capture/table_lock.h"
#include "capture/thread/thread_state.h"

namespace streamsan {

// Maps the driver's streams to ids, and sends the events that create, describe and destroy them.
// Thread-safe. Finding a stream that the thread has used before takes no lock.
class StreamTable {
 public:
  // Adds a stream that is new to us, and may ask the driver about it.
  StreamId id_of(StreamHandle stream, ThreadState& thread);

  StreamId add(StreamHandle stream, StreamKind kind, Context context, ThreadState& thread);
  void remove(Handle stream, ThreadState& thread);
  void remove_per_thread_streams(ThreadState& thread);
  // Up to the highest that has a stream.
  [[nodiscard]] DeviceIndex device_count() const { return device_count_; }

  // Works without a session, and lasts for later ones. An empty name or stack leaves the old one.
  void describe(StreamHandle stream, const std::string& name, StackId made_at, ThreadState& thread);
  [[nodiscard]] std::vector<std::pair<Handle, std::string>> names();

  // For a new session.
  void reset();
  TableLock& lock_for_fork() { return lock_; }

 private:
  StreamId discover(StreamHandle stream, std::uint64_t key, ThreadState& thread);
  // Call these two with the lock.
  StreamId insert(StreamHandle stream, StreamKind kind, Context context, ThreadState& thread);
  void erase(std::uint64_t key, ThreadState& thread);

  // Changes when a key comes to mean another stream or none, which ends the threads' caches.
  alignas(64) std::atomic<std::uint64_t> version_{1};
  alignas(64) TableLock lock_;
  HashMap<std::uint64_t, StreamId> ids_;
  std::multimap<ThreadId, std::uint64_t> per_thread_keys_;
  std::map<std::pair<Handle, DeviceIndex>, StreamDescribed> descriptions_;
  IdSource<StreamId> next_id_;
  std::atomic<DeviceIndex> device_count_{0};
};

StreamTable& stream_table();

}  // namespace streamsan
