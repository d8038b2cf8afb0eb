#include "cuda/calls/driver_probe.h"

#include <array>
#include <atomic>

#include "base/immortal.h"
#include "capture/probe.h"
#include "cuda/calls/driver_api.h"
#include "cuda/calls/interventions.h"

namespace streamsan::cuda {
namespace {

class DriverProbe final : public Probe {
 public:
  StreamFacts stream(StreamHandle stream) override {
    unsigned flags = CU_STREAM_NON_BLOCKING;
    auto* handle = reinterpret_cast<CUstream>(stream.handle);
    // Any other question would ruin a capture. Streams that take part in one seldom block.
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    driver_api().cuStreamIsCapturing(handle, &capture);
    if (capture == CU_STREAM_CAPTURE_STATUS_NONE) driver_api().cuStreamGetFlags(handle, &flags);
    const bool blocking = (flags & CU_STREAM_NON_BLOCKING) == 0;
    return {stream.device, blocking ? StreamKind::blocking : StreamKind::non_blocking};
  }

  Mapping memory(Address address) override {
    unsigned type = 0;
    CUdeviceptr begin = 0;
    std::size_t bytes = 0;
    unsigned is_managed = 0;
    CUdeviceptr chunk = 0;
    std::size_t chunk_bytes = 0;
    std::array attributes{
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,       CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE,        CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, CU_POINTER_ATTRIBUTE_MAPPING_SIZE};
    std::array<void*, 6> values{&type, &begin, &bytes, &is_managed, &chunk, &chunk_bytes};
    driver_api().cuPointerGetAttributes(attributes.size(), attributes.data(), values.data(),
                                        address);
    if (type == 0) return {};
    // The driver cuts its own pinned memory from aligned chunks, unlike what a program registers.
    constexpr std::size_t kChunkAlignment = 2 << 20;
    const bool is_pinned = type == CU_MEMORYTYPE_HOST;
    return {.range = {begin, begin + bytes},
            .kind = is_pinned ? MemoryKind::pinned : MemoryKind::device,
            .is_managed = is_managed != 0,
            .is_among_pinned =
                is_pinned && chunk_bytes > 0 && (chunk | chunk_bytes) % kChunkAlignment == 0};
  }

  void flush() override {
    if (auto* flush_buffers = flush_.load()) flush_buffers();
  }
  void catch_up() override { std::ranges::for_each(interventions(), &Intervention::catch_up); }
  void flush_by(void (*flush)()) { flush_ = flush; }

 private:
  std::atomic<void (*)()> flush_{nullptr};
};

}  // namespace

void use_driver_probe(void (*flush)()) {
  driver_api();
  immortal<DriverProbe>().flush_by(flush);
  set_probe(&immortal<DriverProbe>());
}

}  // namespace streamsan::cuda
