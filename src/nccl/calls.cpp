#include "nccl/calls.h"

#include <unistd.h>

#include <atomic>

#include "base/clock.h"

namespace streamsan::nccl {
namespace {

Membership membership_in(Handle communicator, Describe describe) {
  if (const std::optional<Membership> known = communicator_table().find(communicator))
    return *known;
  Membership membership = describe(communicator);
  membership.id = {};  // its earlier calls were not seen
  return membership;
}

Result launch(const Action& action) {
  collectives::Launch launch;
  const Result result = action();
  if (is_failure(result)) launch.set_failed();
  return result;
}

// A communicator that is made in the background has no handle yet, and stays unknown.
void adopt(Handle communicator, CommunicatorId id, Describe describe) {
  if (communicator == 0) return;
  Membership membership = describe(communicator);
  if (!is_set(membership.id)) membership.id = id;
  collectives::joining(membership);
  collectives::joined(communicator, membership);
}

}  // namespace

CommunicatorId communicator_id_of(const UniqueId& id) {
  return CommunicatorId{hash_of({id.bytes.data(), id.bytes.size()})};
}

CollectiveSpec Arguments::spec() const {
  // The ids of the reductions that a program creates follow those of the built-in ones.
  const auto clamped = [](int value, auto last) {
    return static_cast<decltype(last)>(
        std::min<std::uint64_t>(static_cast<unsigned>(value), number(last)));
  };
  return {kind, clamped(type, ElementType::unknown),
          clamped(reduction, Reduction::premultiplied_sum), count,
          static_cast<std::uint32_t>(peer)};
}

Result call_collective(const Arguments& arguments, Describe describe, const Action& action) {
  if (arguments.communicator == 0) return action();
  const Membership membership = membership_in(arguments.communicator, describe);
  const CollectiveSpec spec = arguments.spec();
  if (spec.peer >= membership.size) return action();  // which fails
  const bool is_grouped = collectives::add(
      {arguments.communicator, arguments.stream, spec, arguments.input, arguments.output},
      membership);
  if (!is_grouped) return launch(action);
  const Result result = action();
  if (is_failure(result)) collectives::remove_last();
  return result;
}

Result start_group(const Action& action) {
  collectives::group_began();
  return action();
}

Result end_group(const Action& action) {
  return collectives::group_ended() ? launch(action) : action();
}

Result simulate_group(const Action& action) {
  if (collectives::group_ended()) collectives::drop_group();
  return action();
}

Result init_rank(const Handle* created, int size, const UniqueId& id, int rank, DeviceIndex device,
                 const Action& action) {
  if (created == nullptr || rank < 0 || rank >= size) return action();
  const Membership membership{communicator_id_of(id), static_cast<std::uint32_t>(rank),
                              static_cast<std::uint32_t>(size), device};
  collectives::joining(membership);
  const Result result = action();
  collectives::joined(is_failure(result) ? 0 : *created, membership);
  return result;
}

Result init_all(std::span<const Handle> created, Describe describe, const Action& action) {
  const Result result = action();
  if (result != kSuccess) return result;
  const CommunicatorId id{mix(mix(0, getpid()), nanoseconds_now())};
  for (const Handle communicator : created) adopt(communicator, id, describe);
  return result;
}

Result split(Handle parent, int color, const Handle* created, Describe describe,
             const Action& action) {
  if (parent == 0 || created == nullptr) return action();
  const CommunicatorId id = communicator_table().next_child_id(parent, color);
  const Result result =
      call_collective({.kind = CollectiveKind::split, .communicator = parent}, describe, action);
  if (result == kSuccess) adopt(*created, id, describe);
  return result;
}

Result shrink(Handle parent, std::span<const int> excluded, const Handle* created,
              Describe describe, const Action& action) {
  const std::optional<Membership> member = communicator_table().find(parent);
  const Result result = action();
  if (result != kSuccess || !member || !is_set(member->id)) return result;
  // The excluded ranks make no call, so the ranks share no count of these.
  std::uint64_t choice = 0;
  for (const int rank : excluded) choice += mix(1, rank);
  adopt(*created, CommunicatorId{mix(~number(member->id), choice)}, describe);
  return result;
}

Result end_communicator(Handle communicator, Ending ending, const Action& action) {
  collectives::leaving(communicator, ending == Ending::abort || ending == Ending::revoke);
  // Afterwards another thread can be given the same handle.
  if (ending >= Ending::destroy) communicator_table().remove(communicator);
  return action();
}

}  // namespace streamsan::nccl
