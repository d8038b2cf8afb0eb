#pragma once

// What the real or the virtual NCCL reports, and what PyTorch adds about its process groups.

#include "capture/tables/communicator_table.h"

namespace streamsan::collectives {

// One call of a collective, a send or a receive.
struct Call {
  Handle communicator = 0;
  Handle stream = 0;
  CollectiveSpec spec;
  const void* input = nullptr;
  void* output = nullptr;
};

// Before the call that makes the communicator, which may never return.
void joining(const Membership& membership) noexcept;
// After that call, or after a failure with a null handle.
void joined(Handle communicator, const Membership& membership) noexcept;
// Before the call. A communicator is left when it is finalized, and its handle goes later.
void leaving(Handle communicator, bool is_aborted) noexcept;

void group_began() noexcept;
// Returns whether that was the outermost, whose calls are to be launched now.
bool group_ended() noexcept;
// For a group that NCCL only simulates.
void drop_group() noexcept;
// Returns whether the call is in a group. If not, it is to be launched now.
bool add(const Call& call, const Membership& membership) noexcept;
// For a call that NCCL has rejected.
void remove_last() noexcept;

// Lives while NCCL launches the calls that were added. The kernels that the driver sees meanwhile
// are theirs. Calls that get none count as launched at the end.
class Launch {
 public:
  Launch() noexcept;
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  ~Launch();

  void set_failed() { has_failed_ = true; }

 private:
  bool has_failed_ = false;
};
// Returns whether the launch is one of those. NCCL's own work counts only if it `is_real`.
bool take_kernel(StreamHandle stream, bool is_real = true) noexcept;

// The virtual GPU blocks for the results of the stream's collectives, until wait_ended().
void awaiting_results(StreamHandle stream) noexcept;
// The running op is the first on the process group, and may block until wait_ended().
void first_use_began(ProcessGroupId group, bool awaits_first_rank) noexcept;
bool is_awaiting_first_rank();
void wait_ended(bool succeeded) noexcept;

void job_joined(JobId job, std::uint32_t rank, std::uint32_t size) noexcept;
void note_gloo_on_device() noexcept;

}  // namespace streamsan::collectives
