#include "virtual/runtime/launches.h"

#include <cuda.h>
#include <fmt/format.h>

#include <atomic>
#include <cstring>

#include "base/demangle.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/control.h"
#include "capture/host_guard/raw_accesses.h"
#include "capture/inputs/driver_work.h"
#include "capture/inputs/gaps.h"
#include "capture/results.h"
#include "capture/stacks/names.h"
#include "virtual/device/pending_work.h"
#include "virtual/runtime/device_model.h"
#include "virtual/runtime/devices.h"
#include "virtual/runtime/errors.h"
#include "virtual/runtime/gpu.h"
#include "virtual/runtime/memory_use.h"
#include "virtual/runtime/threads.h"

namespace streamsan::virtual_gpu {
namespace {

using executor::Failure;

std::atomic<bool> shares_memory{false};

// All that a run needs, so that a graph can keep it.
struct PreparedLaunch {
  [[nodiscard]] executor::Outcome run(StreamHandle stream, bool is_replay) const;
  // Tells of its bad accesses and its failure. Returns an error that the launch itself returns.
  cudaError_t conclude(const executor::Outcome& outcome, StreamHandle stream) const;

  executor::Kernel kernel;
  executor::Launch launch;
  std::string name;
  StackId captured_at{};
  CaptureTime captured;
};

executor::Outcome PreparedLaunch::run(StreamHandle stream, bool is_replay) const {
  static const std::chrono::seconds kTimeLimit(current_options().kernel_timeout);
  executor::Environment environment{
      .find = [since = is_replay ? std::optional(captured) : std::nullopt](
                  Address address) { return surroundings_of(address, since); },
      .run_in_parallel =
          [](unsigned threads, const std::function<void()>& work) {
            run_in_parallel(threads, [&] {
              const DriverAccess kernel_may_use_pinned_memory;
              work();
            });
          },
      .threads = thread_count(),
      .time_limit = kTimeLimit};
  if (is_capturing(stream.handle)) {
    environment.before_write = [=](Range range) { save_for_undo(stream.handle, range); };
    environment.prints = false;
    environment.patience = std::chrono::milliseconds(100);
  } else if (shares_memory) {
    environment.patience = kTimeLimit;
  }
  if (has_pending_work()) wait_for_stream(stream);
  if (launch.grid_workspace != 0) std::memset(reinterpret_cast<void*>(launch.grid_workspace), 0, 8);
  executor::Outcome outcome = kernel.run(launch, environment);
  std::erase_if(outcome.accesses, [&](const Access& access) {
    return access.footprint.range().intersects({launch.grid_workspace, launch.grid_workspace + 8});
  });
  return outcome;
}

cudaError_t PreparedLaunch::conclude(const executor::Outcome& outcome, StreamHandle stream) const {
  for (const executor::BadAccess& access : outcome.bad_accesses) {
    BadAccessMade event = explain(access, launch.parameters);
    event.source.origin_stack = captured_at;
    driver::bad_access_made(stream, intern_name(name), access.line, event);
  }
  if (!outcome.failure) return cudaSuccess;
  const std::string& message = outcome.failure->message;
  switch (outcome.failure->kind) {
    case Failure::Kind::unsupported:
      return refuse(fmt::format("{}, in the kernel {}", message, name));
    case Failure::Kind::endless: {
      const std::string problem = fmt::format("the kernel {} was stopped: {}", name, message);
      add_problem(problem);
      return fail(cudaErrorLaunchTimeout, "streamsan: " + problem);
    }
    case Failure::Kind::assertion:
      write_to_stderr(printable(message) + "\n");
      note_gap(Gap::failed_kernel, name);
      return fail_later(cudaErrorAssert, "in the kernel " + name);
    case Failure::Kind::trap:
      note_gap(Gap::failed_kernel, name);
      return fail_later(cudaErrorLaunchFailure,
                        fmt::format("the kernel {} has run into a trap", name));
    default:
      return fail_later(outcome.failure->kind == Failure::Kind::illegal_address
                            ? cudaErrorIllegalAddress
                            : cudaErrorMisalignedAddress,
                        fmt::format("in the kernel {}: {}", name, message));
  }
}

bool has_valid_sizes(const LaunchRequest& request, const cudaFuncAttributes& limits) {
  const dim3 grid = request.grid;
  const dim3 block = request.block;
  const auto is_within = [](std::uint64_t size, std::uint64_t most) { return size - 1 < most; };
  return is_within(grid.x, INT32_MAX) && is_within(grid.y, UINT16_MAX) &&
         is_within(grid.z, UINT16_MAX) && is_within(block.x, kMaxBlockThreads) &&
         is_within(block.y, kMaxBlockThreads) && is_within(block.z, kMaxBlockDepth) &&
         is_within(std::uint64_t{block.x} * block.y * block.z, limits.maxThreadsPerBlock) &&
         std::cmp_less_equal(request.shared_bytes, limits.maxDynamicSharedSizeBytes);
}

// Nothing if they are missing.
std::optional<std::vector<std::byte>> parameters_of(const executor::Kernel& kernel,
                                                    const LaunchRequest& request) {
  std::vector<std::byte> bytes(kernel.parameter_bytes);
  if (bytes.empty()) return bytes;
  if (request.arguments != nullptr) {
    for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
      if (request.arguments[i] == nullptr) return std::nullopt;
      std::memcpy(&bytes[kernel.parameters[i].offset], request.arguments[i],
                  kernel.parameters[i].bytes);
    }
    return bytes;
  }
  const void* buffer = nullptr;
  std::size_t size = 0;
  for (void** entry = request.extra; entry != nullptr && *entry != CU_LAUNCH_PARAM_END;
       entry += 2) {
    if (*entry == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = entry[1];
    if (*entry == CU_LAUNCH_PARAM_BUFFER_SIZE) size = *static_cast<const std::size_t*>(entry[1]);
  }
  if (buffer == nullptr) return std::nullopt;
  std::memcpy(bytes.data(), buffer, std::min(size, bytes.size()));
  return bytes;
}

Address grid_workspace_of_thread() {
  thread_local void* memory = nullptr;
  if (memory == nullptr) cudaMalloc(&memory, 8);
  return handle_of(memory);
}

// What memory holds in a capture is arbitrary, so the run only gives a first idea of its accesses.
void capture(PreparedLaunch prepared, StreamHandle stream) {
  const auto kept = std::make_shared<PreparedLaunch>(std::move(prepared));
  kept->captured = capture_time();
  const executor::Outcome trial = kept->run(stream, false);
  add_measured_node(stream.handle, [kept](StreamHandle replaying) {
    executor::Outcome outcome = kept->run(replaying, true);
    if (const cudaError_t error = kept->conclude(outcome, replaying)) throw NodeFailure{error};
    return outcome.failure ? std::nullopt : std::optional(std::move(outcome.accesses));
  });
  kept->captured_at =
      driver::measured_kernel_launched(stream, intern_name(kept->name), trial.accesses).stack;
}

}  // namespace

void note_shared_memory() { shares_memory = true; }

cudaError_t launch(Function* function, const LaunchRequest& request) {
  if (function == nullptr) return fail(cudaErrorInvalidDeviceFunction);
  const StreamHandle stream = on_current_device(request.stream);
  const std::string name = function_name(function->symbol);
  // torch.cuda._sleep only takes time.
  if (name == "at::cuda::spin_kernel") {
    add_graph_node(stream.handle, [](StreamHandle) {});
    driver::bare_kernel_launched(stream, {intern_name(name), true});
    return cudaSuccess;
  }
  const executor::Kernel* kernel = nullptr;
  cudaFuncAttributes limits{};
  if (const cudaError_t error = find_kernel(*function, kernel)) return error;
  if (request.has_clusters) return refuse("clusters of blocks, in the kernel " + name);
  describe(*function, limits);
  auto parameters = parameters_of(*kernel, request);
  if (!parameters || !has_valid_sizes(request, limits)) return fail(cudaErrorInvalidValue);

  PreparedLaunch prepared{*kernel,
                          {{request.grid.x, request.grid.y, request.grid.z},
                           {request.block.x, request.block.y, request.block.z},
                           static_cast<std::uint32_t>(request.shared_bytes),
                           std::move(*parameters),
                           request.is_cooperative ? grid_workspace_of_thread() : 0},
                          name};
  if (is_capturing(stream.handle)) {
    capture(std::move(prepared), stream);
    return cudaSuccess;
  }
  const executor::Outcome outcome = prepared.run(stream, false);
  driver::measured_kernel_launched(stream, intern_name(name), outcome.accesses);
  return prepared.conclude(outcome, stream);
}

}  // namespace streamsan::virtual_gpu
