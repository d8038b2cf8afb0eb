#include "capture/tables/stream_table.h"

#include <mutex>

#include "base/immortal.h"
#include "capture/emit.h"
#include "capture/probe.h"

namespace streamsan {
namespace {

// Real handles are aligned pointers, so odd keys are free for the default streams.
std::uint64_t key_of(StreamHandle stream, ThreadId thread, ContextId context) {
  if (stream.handle > kPerThreadStream) return stream.handle;
  const std::uint64_t owner = stream.handle == kPerThreadStream ? number(thread) : 0;
  return (owner << 32) | (number(context) << 10) | (std::uint64_t{stream.device} << 1) | 1;
}

Probe::StreamFacts facts_of(StreamHandle stream) {
  if (stream.handle == kPerThreadStream) return {stream.device, StreamKind::per_thread};
  if (stream.handle < kPerThreadStream) return {stream.device, StreamKind::legacy};
  Probe* probe = current_probe();
  return probe != nullptr ? probe->stream(stream) : Probe::StreamFacts{stream.device};
}

}  // namespace

StreamId StreamTable::id_of(StreamHandle stream, ThreadState& thread) {
  const std::uint64_t key = key_of(stream, thread.id(), thread.context().id);
  const std::uint64_t version = version_.load(std::memory_order_acquire);
  const StreamId cached = thread.streams.find(key, version);
  if (is_set(cached)) [[likely]]
    return cached;
  return thread.streams.put(key, version, discover(stream, key, thread));
}

StreamId StreamTable::discover(StreamHandle stream, std::uint64_t key, ThreadState& thread) {
  if (const std::lock_guard lock(lock_); const StreamId* known = lookup(ids_, key)) return *known;
  note_cuda_use();
  const Probe::StreamFacts facts = facts_of(stream);
  const std::lock_guard lock(lock_);
  if (const StreamId* added_meanwhile = lookup(ids_, key)) return *added_meanwhile;
  return insert({stream.handle, facts.device}, facts.kind, thread.context(), thread);
}

StreamId StreamTable::add(StreamHandle stream, StreamKind kind, Context context,
                          ThreadState& thread) {
  note_cuda_use();
  const std::lock_guard lock(lock_);
  descriptions_.erase({stream.handle, stream.device});
  return insert(stream, kind, context, thread);
}

StreamId StreamTable::insert(StreamHandle stream, StreamKind kind, Context context,
                             ThreadState& thread) {
  const std::uint64_t key = key_of(stream, thread.id(), context.id);
  const StreamId id = next_id_.next();
  if (stream.handle == kPerThreadStream) per_thread_keys_.emplace(thread.id(), key);
  if (!ids_.insert_or_assign(key, id).second) ++version_;
  device_count_ = std::max(device_count_.load(), stream.device + 1);
  post(thread, StreamCreated{id, stream.device, kind, context});
  const auto described = descriptions_.find({stream.handle, stream.device});
  if (described != descriptions_.end())
    post(thread, StreamDescribed{id, described->second.name, described->second.made_at});
  return id;
}

void StreamTable::erase(std::uint64_t key, ThreadState& thread) {
  const StreamId id = take(ids_, key);
  if (!is_set(id)) return;
  ++version_;
  post(thread, StreamDestroyed{id});
}

void StreamTable::remove(Handle stream, ThreadState& thread) {
  const std::lock_guard lock(lock_);
  if (stream > kPerThreadStream) erase(stream, thread);
  descriptions_.erase(descriptions_.lower_bound({stream, 0}),
                      descriptions_.lower_bound({stream + 1, 0}));
}

void StreamTable::remove_per_thread_streams(ThreadState& thread) {
  const std::lock_guard lock(lock_);
  const auto [first, last] = per_thread_keys_.equal_range(thread.id());
  for (auto entry = first; entry != last; ++entry) erase(entry->second, thread);
  per_thread_keys_.erase(first, last);
}

void StreamTable::describe(StreamHandle stream, const std::string& name, StackId made_at,
                           ThreadState& thread) {
  {
    const std::lock_guard lock(lock_);
    StreamDescribed& description = descriptions_[{stream.handle, stream.device}];
    if (!name.empty()) description.name = name;
    if (is_set(made_at)) description.made_at = made_at;
  }
  if (switches.any(Switches::session))
    emit(thread, StreamDescribed{id_of(stream, thread), name, made_at});
}

std::vector<std::pair<Handle, std::string>> StreamTable::names() {
  std::vector<std::pair<Handle, std::string>> names;
  const std::lock_guard lock(lock_);
  for (const auto& [stream, description] : descriptions_) {
    if (!description.name.empty()) names.emplace_back(stream.first, description.name);
  }
  return names;
}

void StreamTable::reset() {
  const std::lock_guard lock(lock_);
  ids_.clear();
  per_thread_keys_.clear();
  next_id_ = {};
  device_count_ = 0;
  ++version_;
}

StreamTable& stream_table() { return immortal<StreamTable>(); }

}  // namespace streamsan
