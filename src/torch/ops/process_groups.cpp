#include "torch/ops/process_groups.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include <set>

#include "capture/inputs/collectives.h"
#include "torch/internals/collectives.h"

namespace streamsan::pytorch {
namespace {

bool holds_cuda_tensor(const c10::IValue& value) {
  if (value.isTensor()) return value.toTensor().defined() && value.toTensor().is_cuda();
  return value.isList() && std::ranges::any_of(value.toListRef(), &holds_cuda_tensor);
}

}  // namespace

bool note_group_use(const OpDigest& op, c10::ArrayRef<const c10::IValue> arguments) {
  if (!std::ranges::any_of(arguments, &holds_cuda_tensor)) return false;
  const GroupPlace place = place_in_group(arguments);
  const std::string& name = op.op->schema().name();
  // A barrier's tensor only names a device.
  if (place.cuda_backend == "gloo" && name != "c10d::barrier") collectives::note_gloo_on_device();
  if (place.cuda_backend != "nccl" || place.size < 2) return false;
  // Messages between two ranks can get a communicator of their own, which the lower rank makes.
  const bool is_message = name == "c10d::send" || name == "c10d::recv_";
  const std::int64_t peer = is_message ? arguments[2].toInt() : -1;
  const ProcessGroupId group{hash_of(place.name)};
  thread_local std::set<std::pair<ProcessGroupId, std::int64_t>> used;
  if (!used.emplace(group, peer).second) return false;
  collectives::first_use_began(group, place.rank > std::max<std::int64_t>(peer, 0));
  return true;
}

}  // namespace streamsan::pytorch
