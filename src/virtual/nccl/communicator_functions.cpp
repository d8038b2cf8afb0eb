// NCCL's functions that make, describe and end communicators.

#include <numeric>

#include "capture/control.h"
#include "virtual/nccl/groups.h"

namespace streamsan::virtual_nccl {
namespace {

using nccl::Ending;
using nccl::Result;

int device_of_thread() {
  int device = 0;
  cudaGetDevice(&device);
  return device;
}

template <class Value, class Get>
Result answer(Handle communicator, Value* result, Get&& get) {
  return guarded([&] {
    require_argument(result != nullptr, "place for the result");
    *result = static_cast<Value>(get(*rank_of(communicator)->communicator));
  });
}

Result end(Handle communicator, Ending ending) {
  if (communicator == 0) return nccl::kSuccess;
  // PyTorch aborts what is left at exit. Slower ranks still need this one's part.
  if (ending == Ending::abort && program_is_ending()) return nccl::kSuccess;
  return nccl::end_communicator(communicator, ending, [&] {
    return guarded([&] {
      const std::shared_ptr<Rank> rank = rank_of(communicator);
      if (ending == Ending::abort || ending == Ending::revoke) {
        rank->communicator->abort();
      } else {
        rank->wait_for_started();
      }
      if (ending >= Ending::destroy) delete_rank(communicator);
    });
  });
}

}  // namespace

extern "C" {

Result ncclGetUniqueId(nccl::UniqueId* id) {
  return guarded([&] {
    require_argument(id != nullptr, "place for the id");
    *id = new_unique_id();
  });
}

Result ncclCommInitRank(Handle* created, int size, nccl::UniqueId id, int rank) {
  return nccl::init_rank(created, size, id, rank, device_of_thread(), [&] {
    return guarded([&] {
      require_argument(created != nullptr, "place for the communicator");
      *created = new_rank(id, size, rank, device_of_thread());
    });
  });
}

Result ncclCommInitRankConfig(Handle* created, int size, nccl::UniqueId id, int rank, void*) {
  return ncclCommInitRank(created, size, id, rank);
}

Result ncclCommInitRankScalable(Handle* created, int size, int rank, int id_count,
                                nccl::UniqueId* ids, void*) {
  if (id_count < 1 || ids == nullptr) return nccl::kInvalidArgument;
  for (int i = 1; i < id_count; ++i) release_unique_id(ids[i]);
  return ncclCommInitRank(created, size, ids[0], rank);
}

Result ncclCommInitAll(Handle* created, int size, const int* devices) {
  if (created == nullptr || size < 0) return nccl::kInvalidArgument;
  return nccl::init_all({created, static_cast<std::size_t>(size)}, &membership_of, [&] {
    return guarded([&] {
      const nccl::UniqueId id = new_unique_id();
      for (int rank = 0; rank < size; ++rank)
        created[rank] = new_rank(id, size, rank, devices != nullptr ? devices[rank] : rank);
    });
  });
}

Result ncclCommSplit(Handle parent, int color, int key, Handle* created, void*) {
  return nccl::split(parent, color, created, &membership_of,
                     [&] { return guarded([&] { add_split(parent, color, key, created); }); });
}

Result ncclCommShrink(Handle parent, const int* excluded, int count, Handle* created, void*,
                      int flags) {
  if (count < 0 || created == nullptr || (count > 0 && excluded == nullptr))
    return nccl::kInvalidArgument;
  const std::span<const int> gone(excluded, count);
  return nccl::shrink(parent, gone, created, &membership_of, [&] {
    return guarded([&] {
      constexpr int kAbortsParent = 1;
      const std::shared_ptr<Communicator> old = rank_of(parent)->communicator;
      std::vector<int> left(old->membership().size);
      std::iota(left.begin(), left.end(), 0);
      std::erase_if(left, [&](int rank) { return std::ranges::count(gone, rank) > 0; });
      const auto own = std::ranges::find(left, static_cast<int>(old->membership().rank));
      require_argument(own != left.end(), "list of excluded ranks");
      if ((flags & kAbortsParent) != 0) old->abort();
      *created = new_rank(old->agree_on_id(left[0]), static_cast<int>(left.size()),
                          static_cast<int>(own - left.begin()),
                          static_cast<int>(old->membership().device));
    });
  });
}

Result ncclCommFinalize(Handle communicator) { return end(communicator, Ending::finalize); }
Result ncclCommRevoke(Handle communicator, int) { return end(communicator, Ending::revoke); }
Result ncclCommDestroy(Handle communicator) { return end(communicator, Ending::destroy); }
Result ncclCommAbort(Handle communicator) { return end(communicator, Ending::abort); }

Result ncclCommGetAsyncError(Handle communicator, Result* error) {
  return answer(communicator, error, [](const Communicator& own) {
    const std::string failure = own.failure();
    if (!failure.empty()) set_last_error(failure);
    return failure.empty() ? nccl::kSuccess : nccl::kRemoteError;
  });
}

Result ncclCommCount(Handle communicator, int* size) {
  return answer(communicator, size, [](const Communicator& own) { return own.membership().size; });
}

Result ncclCommUserRank(Handle communicator, int* rank) {
  return answer(communicator, rank, [](const Communicator& own) { return own.membership().rank; });
}

Result ncclCommCuDevice(Handle communicator, int* device) {
  return answer(communicator, device,
                [](const Communicator& own) { return own.membership().device; });
}
}

}  // namespace streamsan::virtual_nccl
