#include "streamsan/stream_ops.h"

#include <ATen/Context.h>
#include <c10/cuda/CUDAGuard.h>

#include "stream_ops/devices.h"

namespace streamsan::ops {

c10::DeviceIndex checked(std::int64_t index) {
  TORCH_CHECK(index >= 0 && index < device_count(), "there is no CUDA device ", index,
              ": this process sees ", device_count());
  at::globalContext().lazyInitDevice(c10::kCUDA);
  return static_cast<c10::DeviceIndex>(index);
}

namespace {

c10::DeviceIndex index_of(AnyDevice device) {
  TORCH_CHECK(!device || device->is_cuda(), "expected a CUDA device, but got ", *device);
  return checked(device && device->has_index() ? device->index() : current_device());
}

c10::cuda::CUDAStream as_cuda(c10::Stream stream) {
  TORCH_CHECK(stream.device().is_cuda(), "expected a CUDA stream, but got one of ",
              stream.device());
  checked(stream.device_index());
  return c10::cuda::CUDAStream(stream);
}

}  // namespace

std::int64_t device_count() { return c10::cuda::device_count(); }

std::int64_t current_device() {
  checked(0);
  return c10::cuda::current_device();
}

std::int64_t device_index(AnyDevice device) { return index_of(device); }

void set_device(std::int64_t index) { c10::cuda::set_device(checked(index)); }

std::int64_t exchange_device(std::int64_t index) {
  return index < 0 ? -1 : c10::cuda::ExchangeDevice(checked(index));
}

std::int64_t maybe_exchange_device(std::int64_t index) {
  return index < 0 ? -1 : c10::cuda::MaybeExchangeDevice(checked(index));
}

void synchronize(AnyDevice device) {
  const c10::cuda::CUDAGuard on_device(index_of(device));
  c10::cuda::device_synchronize();
}

c10::Stream current_stream(AnyDevice device) {
  return c10::cuda::getCurrentCUDAStream(index_of(device));
}

c10::Stream default_stream(AnyDevice device) {
  return c10::cuda::getDefaultCUDAStream(index_of(device));
}

c10::Stream new_stream(AnyDevice device, std::int64_t priority) {
  const auto bounded = static_cast<int>(std::clamp<std::int64_t>(priority, -INT8_MAX, 0));
  return c10::cuda::getStreamFromPool(bounded, index_of(device));
}

void set_stream(c10::Stream stream) {
  const c10::cuda::CUDAStream cuda_stream = as_cuda(stream);
  set_device(stream.device_index());
  c10::cuda::setCurrentCUDAStream(cuda_stream);
}

c10::intrusive_ptr<Event> record_event(std::optional<c10::Stream> stream) {
  auto recorded = c10::make_intrusive<Event>();
  recorded->event.record(as_cuda(stream ? *stream : current_stream()));
  return recorded;
}

void wait_event(const c10::intrusive_ptr<Event>& event, std::optional<c10::Stream> stream) {
  event->event.block(as_cuda(stream ? *stream : current_stream()));
}

}  // namespace streamsan::ops
