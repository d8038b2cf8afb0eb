#pragma once

// What a program's handle of a communicator stands for, and the errors that it is told of.

#include <cuda_runtime_api.h>

#include "nccl/calls.h"
#include "virtual/nccl/communicator.h"

namespace streamsan::virtual_nccl {

struct Failure {
  nccl::Result result;
  std::string message;
};
void require_argument(bool is_valid, const char* what);

// Turns what the action throws into NCCL's result and last error.
nccl::Result guarded(const std::function<void()>& action) noexcept;
const char* last_error();
void set_last_error(const std::string& message);

struct Rank {
  Rank(const nccl::UniqueId& id, const Membership& membership);
  Rank(const Rank&) = delete;
  Rank& operator=(const Rank&) = delete;
  ~Rank();

  void note_started(const virtual_gpu::Tickets& tickets);
  void wait_for_started();

  std::shared_ptr<Communicator> communicator;
  // As in NCCL, a communicator's launches run in turn, whatever their streams. They pass that order
  // on through a stream of its own.
  cudaStream_t stream = nullptr;
  cudaEvent_t event = nullptr;
  std::map<int, std::shared_ptr<const std::byte>> factors;  // of its premultiplied sums

 private:
  std::mutex mutex_;
  virtual_gpu::Tickets started_;
};

// Joins the communicator on the device, and does not wait for the others.
Handle new_rank(const nccl::UniqueId& id, int size, int rank, int device);
// Throws Failure for a handle that is none.
std::shared_ptr<Rank> rank_of(Handle handle);
void delete_rank(Handle handle);
// For nccl::Describe.
Membership membership_of(Handle handle);

}  // namespace streamsan::virtual_nccl
