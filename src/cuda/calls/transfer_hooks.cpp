#include "capture/host_guard/raw_accesses.h"
#include "capture/inputs/driver_work.h"
#include "capture/stacks/names.h"
#include "capture/sync_mode/blocking_calls.h"
#include "cuda/calls/hooks.h"
#include "cuda/calls/transfer_shapes.h"

namespace streamsan::cuda {
namespace {

template <class Parameters>
StreamHandle stream_of(const Parameters* p, const Call& call) {
  if constexpr (requires { p->hStream; }) {
    return call.stream(p->hStream);
  } else {
    return call.stream();
  }
}

template <class Parameters>
constexpr driver::Form kFormOf =
    requires(Parameters p) { p.hStream; } ? driver::Form::async : driver::Form::plain;

template <class Parameters>
void report_copy(const Parameters* p, const Call& call, const CopiedBytes& bytes) {
  driver::copied(stream_of(p, call), bytes.to, bytes.from, kFormOf<Parameters>);
}

void report_linear_copy(const auto* p, const Call& call, auto to, auto from) {
  report_copy(p, call, {box(address(to), p->ByteCount), box(address(from), p->ByteCount)});
}

driver::SourceRead source_read(const CUmemcpyAttributes& attributes) {
  const CUmemcpySrcAccessOrder order = attributes.srcAccessOrder;
  return order == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL ? driver::SourceRead::during_call
         : order == CU_MEMCPY_SRC_ACCESS_ORDER_ANY           ? driver::SourceRead::at_any_time
                                                             : driver::SourceRead::in_stream_order;
}

// Each set of attributes holds from its index up to the next set's.
void report_batch(const auto* p, const Call& call) {
  auto read = driver::SourceRead::in_stream_order;
  for (std::size_t i = 0, next_set = 0; i < p->count; ++i) {
    for (; next_set < p->numAttrs && p->attrsIdxs[next_set] <= i; ++next_set)
      read = source_read(p->attrs[next_set]);
    driver::copied(call.stream(p->hStream), box(p->dsts[i], p->sizes[i]),
                   box(p->srcs[i], p->sizes[i]), driver::Form::async, read);
  }
}

template <class Parameters>
void report_fill(const Parameters* p, const Call& call) {
  constexpr std::size_t kElement = requires { p->uc; } ? 1 : requires { p->us; } ? 2 : 4;
  if constexpr (requires { p->N; }) {
    driver::filled(stream_of(p, call), box(p->dstDevice, p->N * kElement), kFormOf<Parameters>);
  } else {
    driver::filled(stream_of(p, call),
                   box(p->dstDevice, p->Width * kElement, {p->Height, p->dstPitch}),
                   kFormOf<Parameters>);
  }
}

constexpr auto kQueuedTransfer = [](auto* p, const Call& call) {
  return QueuedWork{stream_of(p, call)};
};

// For a transfer that can have the host on one side, which the driver may then touch itself.
template <class Handler, class... Functions>
void add_transfer_hook(Hooks& hooks, Handler /*handler*/, Functions... functions) {
  hooks.queue_work(kQueuedTransfer, functions...);
  hooks.before(
      [](auto*, const Call&) {
        note_call_began();
        driver_access_began();
      },
      functions...);
  hooks.after_any_result(
      [](auto* p, const Call& call) {
        driver_access_ended();
        if (call.succeeded()) Handler{}(p, call);
      },
      functions...);
}

template <class Handler, class... Functions>
void add_copy_hook(Hooks& hooks, Handler handler, Functions... functions) {
  add_transfer_hook(hooks, handler, functions...);
  hooks.may_block(functions...);
}

}  // namespace

void add_transfer_hooks(Hooks& hooks) {
  add_copy_hook(
      hooks, [](auto* p, const Call& call) { report_linear_copy(p, call, p->dst, p->src); },
      DEFAULT_STREAM_FUNCTION(cuMemcpy), STREAM_FUNCTION(cuMemcpyAsync));
  add_copy_hook(
      hooks,
      [](auto* p, const Call& call) { report_linear_copy(p, call, p->dstDevice, p->srcHost); },
      DEFAULT_STREAM_FUNCTION(cuMemcpyHtoD_v2), STREAM_FUNCTION(cuMemcpyHtoDAsync_v2));
  add_copy_hook(
      hooks,
      [](auto* p, const Call& call) { report_linear_copy(p, call, p->dstHost, p->srcDevice); },
      DEFAULT_STREAM_FUNCTION(cuMemcpyDtoH_v2), STREAM_FUNCTION(cuMemcpyDtoHAsync_v2));
  hooks.queue_work(kQueuedTransfer, DEFAULT_STREAM_FUNCTION(cuMemcpyDtoD_v2),
                   STREAM_FUNCTION(cuMemcpyDtoDAsync_v2), DEFAULT_STREAM_FUNCTION(cuMemcpyPeer),
                   STREAM_FUNCTION(cuMemcpyPeerAsync));
  hooks.after(
      [](auto* p, const Call& call) { report_linear_copy(p, call, p->dstDevice, p->srcDevice); },
      DEFAULT_STREAM_FUNCTION(cuMemcpyDtoD_v2), STREAM_FUNCTION(cuMemcpyDtoDAsync_v2),
      DEFAULT_STREAM_FUNCTION(cuMemcpyPeer), STREAM_FUNCTION(cuMemcpyPeerAsync));
  add_copy_hook(
      hooks, [](auto* p, const Call& call) { report_copy(p, call, bytes_of_copy(*p->pCopy)); },
      DEFAULT_STREAM_FUNCTION(cuMemcpy2D_v2), DEFAULT_STREAM_FUNCTION(cuMemcpy2DUnaligned_v2),
      STREAM_FUNCTION(cuMemcpy2DAsync_v2), DEFAULT_STREAM_FUNCTION(cuMemcpy3D_v2),
      STREAM_FUNCTION(cuMemcpy3DAsync_v2), DEFAULT_STREAM_FUNCTION(cuMemcpy3DPeer),
      STREAM_FUNCTION(cuMemcpy3DPeerAsync));
  add_copy_hook(
      hooks, [](auto* p, const Call& call) { report_batch(p, call); },
      STREAM_FUNCTION(cuMemcpyBatchAsync), STREAM_FUNCTION(cuMemcpyBatchAsync_v2));
  const auto report_unknown_copy = [](auto* p, const Call& call) {
    driver::bare_kernel_launched(call.stream(p->hStream), {intern_name(call.hook.name)});
  };
  hooks.after(report_unknown_copy, STREAM_FUNCTION(cuMemcpy3DBatchAsync),
              STREAM_FUNCTION(cuMemcpy3DBatchAsync_v2));
#if CUDA_VERSION >= 13020
  hooks.after(report_unknown_copy, STREAM_FUNCTION(cuMemcpy3DWithAttributesAsync));
  add_copy_hook(
      hooks,
      [](auto* p, const Call& call) {
        driver::copied(call.stream(p->hStream), box(p->dst, p->size), box(p->src, p->size),
                       driver::Form::async,
                       p->attr != nullptr ? source_read(*p->attr) : driver::SourceRead{});
      },
      STREAM_FUNCTION(cuMemcpyWithAttributesAsync));
#endif
  add_transfer_hook(
      hooks, [](auto* p, const Call& call) { report_fill(p, call); },
      DEFAULT_STREAM_FUNCTION(cuMemsetD8_v2), DEFAULT_STREAM_FUNCTION(cuMemsetD16_v2),
      DEFAULT_STREAM_FUNCTION(cuMemsetD32_v2), DEFAULT_STREAM_FUNCTION(cuMemsetD2D8_v2),
      DEFAULT_STREAM_FUNCTION(cuMemsetD2D16_v2), DEFAULT_STREAM_FUNCTION(cuMemsetD2D32_v2),
      STREAM_FUNCTION(cuMemsetD8Async), STREAM_FUNCTION(cuMemsetD16Async),
      STREAM_FUNCTION(cuMemsetD32Async), STREAM_FUNCTION(cuMemsetD2D8Async),
      STREAM_FUNCTION(cuMemsetD2D16Async), STREAM_FUNCTION(cuMemsetD2D32Async));
}

}  // namespace streamsan::cuda
