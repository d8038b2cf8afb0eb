#include "cuda/hooks.h"
#include "recorder/blocking_calls.h"
#include "recorder/driver_work.h"

namespace streamsan::cuda {
namespace {

using Dimension = Footprint::Dimension;

Address address(CUdeviceptr pointer) { return pointer; }
Address address(const void* pointer) { return reinterpret_cast<Address>(pointer); }

Footprint box(Address begin, std::uint64_t width, Dimension rows = {1, 0},
              Dimension layers = {1, 0}) {
  std::array dimensions{rows, layers};
  return Footprint::strided(begin, width, dimensions).value_or(Footprint{});
}

template <class Parameters>
StreamHandle stream_of(const Parameters* p, const Call& call) {
  if constexpr (requires { p->hStream; }) {
    return call.stream(p->hStream);
  } else {
    return call.stream();
  }
}

template <class Parameters>
void report_copy(const Parameters* p, const Call& call, const Footprint& to,
                 const Footprint& from) {
  constexpr bool kIsAsync = requires { p->hStream; };
  driver::copied(stream_of(p, call), to, from,
                 kIsAsync ? driver::Form::async : driver::Form::plain);
}

void report_linear_copy(const auto* p, const Call& call, auto to, auto from) {
  report_copy(p, call, box(address(to), p->ByteCount), box(address(from), p->ByteCount));
}

// One side of a 2D or 3D copy. A CUDA array has no address, and so no footprint.
struct Side {
  CUmemorytype type;
  const void* host;
  CUdeviceptr device;
  std::size_t x, y, pitch;
  std::size_t z = 0, height = 0;

  [[nodiscard]] Footprint footprint(std::size_t width, std::size_t rows, std::size_t layers) const {
    if (type == CU_MEMORYTYPE_ARRAY) return {};
    const Address base = type == CU_MEMORYTYPE_HOST ? address(host) : device;
    return box(base + (z * height + y) * pitch + x, width, {rows, pitch}, {layers, height * pitch});
  }
};

void report_pitched_copy(const auto* p, const Call& call) {
  const auto& c = *p->pCopy;
  Side to{c.dstMemoryType, c.dstHost, c.dstDevice, c.dstXInBytes, c.dstY, c.dstPitch};
  Side from{c.srcMemoryType, c.srcHost, c.srcDevice, c.srcXInBytes, c.srcY, c.srcPitch};
  std::size_t layers = 1;
  if constexpr (requires { c.Depth; }) {
    std::tie(to.z, to.height, from.z, from.height) =
        std::tie(c.dstZ, c.dstHeight, c.srcZ, c.srcHeight);
    layers = c.Depth;
  }
  report_copy(p, call, to.footprint(c.WidthInBytes, c.Height, layers),
              from.footprint(c.WidthInBytes, c.Height, layers));
}

template <class Parameters>
void report_fill(const Parameters* p, const Call& call) {
  constexpr std::size_t kElement = requires { p->uc; } ? 1 : requires { p->us; } ? 2 : 4;
  if constexpr (requires { p->N; }) {
    driver::filled(stream_of(p, call), box(p->dstDevice, p->N * kElement));
  } else {
    driver::filled(stream_of(p, call),
                   box(p->dstDevice, p->Width * kElement, {p->Height, p->dstPitch}));
  }
}

// For a copy that can have the host on one side.
template <class Handler, class... Functions>
void add_copy_hook(Hooks& hooks, Handler handler, Functions... functions) {
  hooks.before([](auto*, const Call&) { note_call_began(); }, functions...);
  hooks.after(handler, functions...);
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
  hooks.after(
      [](auto* p, const Call& call) { report_linear_copy(p, call, p->dstDevice, p->srcDevice); },
      DEFAULT_STREAM_FUNCTION(cuMemcpyDtoD_v2), STREAM_FUNCTION(cuMemcpyDtoDAsync_v2),
      DEFAULT_STREAM_FUNCTION(cuMemcpyPeer), STREAM_FUNCTION(cuMemcpyPeerAsync));
  add_copy_hook(
      hooks, [](auto* p, const Call& call) { report_pitched_copy(p, call); },
      DEFAULT_STREAM_FUNCTION(cuMemcpy2D_v2), DEFAULT_STREAM_FUNCTION(cuMemcpy2DUnaligned_v2),
      STREAM_FUNCTION(cuMemcpy2DAsync_v2), DEFAULT_STREAM_FUNCTION(cuMemcpy3D_v2),
      STREAM_FUNCTION(cuMemcpy3DAsync_v2), DEFAULT_STREAM_FUNCTION(cuMemcpy3DPeer),
      STREAM_FUNCTION(cuMemcpy3DPeerAsync));
  add_copy_hook(
      hooks,
      [](auto* p, const Call& call) {
        for (std::size_t i = 0; i < p->count; ++i) {
          report_copy(p, call, box(p->dsts[i], p->sizes[i]), box(p->srcs[i], p->sizes[i]));
        }
      },
      STREAM_FUNCTION(cuMemcpyBatchAsync), STREAM_FUNCTION(cuMemcpyBatchAsync_v2));
  hooks.after(
      [](auto* p, const Call& call) { driver::bare_kernel_launched(call.stream(p->hStream), {}); },
      STREAM_FUNCTION(cuMemcpy3DBatchAsync), STREAM_FUNCTION(cuMemcpy3DBatchAsync_v2));
  hooks.after([](auto* p, const Call& call) { report_fill(p, call); },
              DEFAULT_STREAM_FUNCTION(cuMemsetD8_v2), DEFAULT_STREAM_FUNCTION(cuMemsetD16_v2),
              DEFAULT_STREAM_FUNCTION(cuMemsetD32_v2), DEFAULT_STREAM_FUNCTION(cuMemsetD2D8_v2),
              DEFAULT_STREAM_FUNCTION(cuMemsetD2D16_v2), DEFAULT_STREAM_FUNCTION(cuMemsetD2D32_v2),
              STREAM_FUNCTION(cuMemsetD8Async), STREAM_FUNCTION(cuMemsetD16Async),
              STREAM_FUNCTION(cuMemsetD32Async), STREAM_FUNCTION(cuMemsetD2D8Async),
              STREAM_FUNCTION(cuMemsetD2D16Async), STREAM_FUNCTION(cuMemsetD2D32Async));
}

}  // namespace streamsan::cuda
