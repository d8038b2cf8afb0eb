#include "virtual/nccl/handles.h"

#include <fmt/format.h>

#include "base/immortal.h"
#include "capture/control.h"
#include "virtual/nccl/watchdog.h"

namespace streamsan::virtual_nccl {
namespace {

struct Handles {
  std::mutex mutex;
  std::map<Handle, std::shared_ptr<Rank>> ranks;
  std::string last_error;
};

Handles& handles() { return immortal<Handles>(); }

// A real rank is seldom far behind the others. Here it can be, and it still needs this one's part.
void finish_pending_work() {
  virtual_gpu::wait_for(virtual_gpu::all_pending(), virtual_gpu::Patience::endless);
}

}  // namespace

void require_argument(bool is_valid, const char* what) {
  if (!is_valid) throw Failure{nccl::kInvalidArgument, fmt::format("invalid {}", what)};
}

void set_last_error(const std::string& message) {
  const std::lock_guard lock(handles().mutex);
  handles().last_error = message;
}

const char* last_error() {
  thread_local std::string copy;
  const std::lock_guard lock(handles().mutex);
  copy = handles().last_error;
  return copy.c_str();
}

nccl::Result guarded(const std::function<void()>& action) noexcept try {
  action();
  return nccl::kSuccess;
} catch (const Failure& failure) {
  set_last_error(failure.message);
  return failure.result;
} catch (const std::exception& error) {
  set_last_error(error.what());
  return nccl::kSystemError;
}

Rank::Rank(const nccl::UniqueId& id, const Membership& membership)
    : communicator(std::make_shared<Communicator>(id, membership)) {
  int current = 0;
  cudaGetDevice(&current);
  cudaSetDevice(static_cast<int>(membership.device));
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  cudaSetDevice(current);
}

Rank::~Rank() {
  cudaEventDestroy(event);
  cudaStreamDestroy(stream);
}

void Rank::note_started(const virtual_gpu::Tickets& tickets) {
  const std::lock_guard lock(mutex_);
  virtual_gpu::drop_done(started_);
  started_.insert(started_.end(), tickets.begin(), tickets.end());
}

void Rank::wait_for_started() {
  std::unique_lock lock(mutex_);
  const virtual_gpu::Tickets tickets = started_;
  lock.unlock();
  virtual_gpu::wait_for(tickets, virtual_gpu::Patience::endless);
}

Handle new_rank(const nccl::UniqueId& id, int size, int rank, int device) {
  constexpr int kMostRanks = 1024;
  int devices = 0;
  cudaGetDeviceCount(&devices);
  require_argument(size <= kMostRanks && rank >= 0 && rank < size, "rank or number of ranks");
  require_argument(device >= 0 && device < devices, "device");
  const auto made = std::make_shared<Rank>(
      id, Membership{nccl::communicator_id_of(id), static_cast<std::uint32_t>(rank),
                     static_cast<std::uint32_t>(size), static_cast<DeviceIndex>(device)});
  watch(made->communicator);
  finish_before_exit(&finish_pending_work);
  made->note_started(virtual_gpu::start_exchanges({made->communicator->prepare({})}));
  const std::lock_guard lock(handles().mutex);
  return handles().ranks.emplace(reinterpret_cast<Handle>(made.get()), made).first->first;
}

std::shared_ptr<Rank> rank_of(Handle handle) {
  const std::lock_guard lock(handles().mutex);
  const auto found = handles().ranks.find(handle);
  require_argument(found != handles().ranks.end(), "communicator");
  return found->second;
}

void delete_rank(Handle handle) {
  const std::shared_ptr<Rank> outlives_lock = rank_of(handle);
  const std::lock_guard lock(handles().mutex);
  handles().ranks.erase(handle);
}

Membership membership_of(Handle handle) {
  Membership membership;
  guarded([&] { membership = rank_of(handle)->communicator->membership(); });
  return membership;
}

}  // namespace streamsan::virtual_nccl
