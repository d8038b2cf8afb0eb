#pragma once

// Streams and devices for libtorch programs, in libstreamsan_ops.so. Linking it also registers
// torch.ops.streamsan, for the TorchScript modules that the program loads. A bad device throws.

#include <ATen/core/ivalue.h>
#include <c10/core/Event.h>
#include <c10/core/Stream.h>

#include <optional>

namespace streamsan::ops {

// None, or a CUDA device without an index, means the current one.
using AnyDevice = std::optional<c10::Device>;

std::int64_t device_count();
std::int64_t current_device();
std::int64_t device_index(AnyDevice device);
void set_device(std::int64_t index);
// Both give the former device. A negative index changes nothing, and gives -1. The second creates
// no context on a device that has none yet.
std::int64_t exchange_device(std::int64_t index);
std::int64_t maybe_exchange_device(std::int64_t index);
// Leaves the current device as it was.
void synchronize(AnyDevice device = {});

c10::Stream current_stream(AnyDevice device = {});
c10::Stream default_stream(AnyDevice device = {});
// From PyTorch's pool, as torch.cuda.Stream().
c10::Stream new_stream(AnyDevice device = {}, std::int64_t priority = 0);
// Also makes the stream's device the current one.
void set_stream(c10::Stream stream);

struct Event final : torch::CustomClassHolder {
  c10::Event event{c10::kCUDA};
};

// No stream means the current one.
c10::intrusive_ptr<Event> record_event(std::optional<c10::Stream> stream = {});
void wait_event(const c10::intrusive_ptr<Event>& event, std::optional<c10::Stream> stream = {});

}  // namespace streamsan::ops
