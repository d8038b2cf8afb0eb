#include "capture/inputs/driver_sharing.h"

#include "capture/emit.h"
#include "capture/stacks/stacks.h"
#include "capture/tables/event_table.h"
#include "capture/tables/memory_table.h"

namespace streamsan::driver {

void memory_shared(Address address, std::string_view ipc_handle) noexcept {
  when_active([&](ThreadState& thread) {
    note_cuda_use();
    const Range range = memory_table().resolve(address, thread).range;
    emit(thread,
         MemoryShared{SharedId{hash_of(ipc_handle)}, range, {.stack = capture_stack(thread)}});
  });
}

void event_shared(Handle event, std::string_view ipc_handle) noexcept {
  when_active([&](ThreadState& thread) {
    const auto entry = event_table().update(event, [](auto& own) { own.is_shared = true; });
    emit(thread, EventShared{SharedId{hash_of(ipc_handle)}, entry.id});
  });
}

}  // namespace streamsan::driver
