#include "capture/tables/memory_table.h"

#include <mutex>

#include "base/immortal.h"
#include "capture/emit.h"
#include "capture/host_guard/pages.h"
#include "capture/probe.h"

namespace streamsan {

bool MemoryTable::add(const Mapping& mapping) {
  if (mapping.kind == MemoryKind::pinned) note_pinned(mapping.range);
  const std::lock_guard lock(lock_);
  const bool replaces = mappings_.intersects(mapping.range);
  mappings_.add(mapping);
  return replaces;
}

void MemoryTable::add_older(const Mapping& mapping) {
  has_older_memory_ = true;
  add(mapping);
}

void MemoryTable::remove(Range range) {
  const std::lock_guard lock(lock_);
  mappings_.remove(range);
}

Mapping MemoryTable::find(Address address) {
  const std::lock_guard lock(lock_);
  const Mapping* known = mappings_.find(address);
  return known != nullptr ? *known : Mapping{};
}

Mapping MemoryTable::resolve(Address address, ThreadState& thread) {
  Probe* probe = current_probe();
  const Mapping known = find(address);
  if (known.kind != MemoryKind::pageable || probe == nullptr) return known;
  const Mapping mapping = probe->memory(address);
  if (mapping.kind != MemoryKind::pageable && !mapping.range.empty()) add(mapping);
  if (mapping.is_managed) emit(thread, GapNoted{Gap::managed_memory});
  return mapping;
}

Mapping MemoryTable::resolve_argument(Address word, ThreadState& thread) {
  constexpr std::size_t kNumbersKept = 1 << 12;
  {
    const std::lock_guard lock(lock_);
    if (const Mapping* known = mappings_.find(word)) return *known;
    if (plain_numbers_.contains(word)) return {};
  }
  const Mapping mapping = resolve(word, thread);
  if (mapping.kind != MemoryKind::pageable) return mapping;
  const std::lock_guard lock(lock_);
  if (plain_numbers_.size() >= kNumbersKept) plain_numbers_.clear();
  plain_numbers_[word] = true;
  return {};
}

MemoryKind MemoryTable::kind_of(Address address, ThreadState& thread) {
  if (switches.any(Switches::session)) return resolve(address, thread).kind;
  // Frees are not seen then, so nothing can be kept.
  Probe* probe = current_probe();
  return probe != nullptr ? probe->memory(address).kind : MemoryKind::pageable;
}

bool MemoryTable::has_pinned_in(Range range) {
  const std::lock_guard lock(lock_);
  return mappings_.has_pinned_in(range);
}

void MemoryTable::reset() {
  const std::lock_guard lock(lock_);
  mappings_ = {};
  plain_numbers_.clear();
}

MemoryTable& memory_table() { return immortal<MemoryTable>(); }

}  // namespace streamsan
