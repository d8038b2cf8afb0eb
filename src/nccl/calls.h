#pragma once

// What NCCL's functions mean. The hooks on the real library and the stand-in both go through here,
// and give the action that really makes the call.

#include <functional>
#include <span>

#include "capture/inputs/collectives.h"
#include "nccl/abi.h"

namespace streamsan::nccl {

// A collective's arguments, as they are given.
struct Arguments {
  CollectiveKind kind = CollectiveKind::init;
  const void* input = nullptr;
  void* output = nullptr;
  std::size_t count = 0;
  int type = 0;
  int reduction = 0;
  int peer = 0;
  Handle communicator = 0;
  Handle stream = 0;

  [[nodiscard]] CollectiveSpec spec() const;
};

// One function for each list of parameters that NCCL's collectives have.
template <CollectiveKind kKind>
Arguments plain(const void* input, void* output, std::size_t count, int type, Handle communicator,
                Handle stream) {
  return {kKind, input, output, count, type, 0, 0, communicator, stream};
}
template <CollectiveKind kKind>
Arguments reducing(const void* input, void* output, std::size_t count, int type, int reduction,
                   Handle communicator, Handle stream) {
  return {kKind, input, output, count, type, reduction, 0, communicator, stream};
}
template <CollectiveKind kKind>
Arguments rooted(const void* input, void* output, std::size_t count, int type, int root,
                 Handle communicator, Handle stream) {
  return {kKind, input, output, count, type, 0, root, communicator, stream};
}
template <CollectiveKind kKind>
Arguments reducing_to_root(const void* input, void* output, std::size_t count, int type,
                           int reduction, int root, Handle communicator, Handle stream) {
  return {kKind, input, output, count, type, reduction, root, communicator, stream};
}
template <CollectiveKind kKind>
Arguments in_one_buffer(void* buffer, std::size_t count, int type, int peer, Handle communicator,
                        Handle stream) {
  return {kKind, buffer, buffer, count, type, 0, peer, communicator, stream};
}

CommunicatorId communicator_id_of(const UniqueId& id);

using Action = std::function<Result()>;
// Asks the library itself. The real one knows no id.
using Describe = Membership (*)(Handle communicator);

Result call_collective(const Arguments& arguments, Describe describe, const Action& action);
Result start_group(const Action& action);
Result end_group(const Action& action);
Result simulate_group(const Action& action);

Result init_rank(const Handle* created, int size, const UniqueId& id, int rank, DeviceIndex device,
                 const Action& action);
Result init_all(std::span<const Handle> created, Describe describe, const Action& action);
Result split(Handle parent, int color, const Handle* created, Describe describe,
             const Action& action);
Result shrink(Handle parent, std::span<const int> excluded, const Handle* created,
              Describe describe, const Action& action);

enum class Ending : std::uint8_t { finalize, revoke, destroy, abort };
Result end_communicator(Handle communicator, Ending ending, const Action& action);

}  // namespace streamsan::nccl
