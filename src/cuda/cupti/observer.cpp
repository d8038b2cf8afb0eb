#include "cuda/cupti/observer.h"

#include <mutex>

#include "base/clock.h"
#include "capture/control.h"
#include "capture/emit.h"
#include "capture/probe.h"
#include "capture/results.h"
#include "cuda/calls/driver_api.h"
#include "cuda/calls/graph_registry.h"
#include "cuda/calls/hooks.h"
#include "cuda/cupti/activities.h"
#include "cuda/kernels/kernels.h"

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

  void flush() override { flush_timed_work(); }
};

struct Subscription {
  std::mutex mutex;
  CUpti_SubscriberHandle subscriber = nullptr;
  std::optional<SharedLibrary> cupti;
  bool wants_all = false;
  bool wants_blocking = false;
  Hooks hooks;
  DriverProbe probe;

  Subscription() {
    add_context_hooks(hooks);
    add_order_hooks(hooks);
    add_launch_hooks(hooks);
    add_transfer_hooks(hooks);
    add_memory_hooks(hooks);
    add_graph_hooks(hooks);
    add_host_function_hooks(hooks);
    add_unmodelled_hooks(hooks);
  }
};

Subscription& subscription() {
  static auto* const kSubscription = new Subscription;
  return *kSubscription;
}

std::atomic<bool> times_calls{false};

void CUPTIAPI on_driver_call(void* hooks, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId id,
                             const void* details) {
  const auto& data = *static_cast<const CUpti_CallbackData*>(details);
  const Hooks::Hook& hook = static_cast<const Hooks*>(hooks)->all()[id];
  const auto handler = data.callbackSite == CUPTI_API_ENTER ? hook.on_entry : hook.on_exit;
  if (times_calls.load(std::memory_order_relaxed) && data.callbackSite == CUPTI_API_ENTER) {
    when_active([](ThreadState& thread) { thread.driver_call.begin(nanoseconds_now()); });
  }
  if (handler == nullptr) return;
  when_watching_syncs([&](ThreadState& thread) {
    thread.driver_call.set_correlation(data.correlationId);
    const Call call{data, hook.per_thread};
    handler(call);
    if (data.callbackSite == CUPTI_API_EXIT) name_captured_node(call.last_stream);
  });
}

SharedLibrary load_cupti(const std::string& path) try {
  return SharedLibrary(fmt::format("libcupti.so.{}", CUDA_VERSION / 1000), path);
} catch (const Error& error) {
  throw Error(fmt::format("CUPTI cannot be loaded: {}", error.what()));
}

void check(const SharedLibrary& cupti, CUptiResult result) {
  if (result == CUPTI_SUCCESS) return;
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    throw Error(
        "CUPTI serves one tool at a time, and a profiler or debugger holds it (torch.profiler, "
        "Nsight, cuda-gdb or compute-sanitizer): run without that tool");
  }
  const char* reason = "unknown error";
  cupti.require<decltype(cuptiGetResultString)>("cuptiGetResultString")(result, &reason);
  throw Error(fmt::format("CUPTI cannot observe the driver: {}", reason));
}

void check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char* reason = "unknown error";
  driver_api().cuGetErrorString(result, &reason);
  throw Error(fmt::format("the NVIDIA driver does not start: {}", reason));
}

const DriverApi& require_driver() try { return driver_api(); } catch (const Error& error) {
  throw Error(fmt::format("there is no usable NVIDIA driver ({})", error.what()));
}

void enable_hooks(const Subscription& state) {
  auto* enable = state.cupti->require<decltype(cuptiEnableCallback)>("cuptiEnableCallback");
  for (CUpti_CallbackId id = 0; id < state.hooks.all().size(); ++id) {
    const Hooks::Hook& hook = state.hooks.all()[id];
    if (hook.on_entry == nullptr && hook.on_exit == nullptr) continue;
    const bool wanted = state.wants_all || hook.may_block;
    check(*state.cupti, enable(wanted ? 1 : 0, state.subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id));
  }
}

void want(bool Subscription::* interest, const std::string& cupti_path) {
  require_driver();
  Subscription& state = subscription();
  // Subscribing may initialise the driver, which calls the injection, which calls this.
  thread_local bool subscribing = false;
  if (subscribing) {
    state.*interest = true;
    return;
  }
  const std::lock_guard lock(state.mutex);
  if (state.*interest) return;
  if (state.subscriber == nullptr) {
    const SharedLibrary& cupti = state.cupti.emplace(load_cupti(cupti_path));
    auto* subscribe = cupti.require<decltype(cuptiSubscribe)>("cuptiSubscribe");
    CUpti_SubscriberHandle subscriber = nullptr;
    subscribing = true;
    const CUptiResult result = subscribe(&subscriber, &on_driver_call, &state.hooks);
    subscribing = false;
    check(cupti, result);
    state.subscriber = subscriber;
    set_probe(&state.probe);
    times_calls = current_options().timeline;
    if (times_calls && !start_timing_work(cupti)) {
      add_note("CUPTI gives no activity records here, so the timeline lacks the device's times");
    }
  }
  state.*interest = true;
  if (interest == &Subscription::wants_all) {
    forget_modules();
    forget_graphs();
  }
  enable_hooks(state);
}

}  // namespace

DeviceIndex Call::device() const {
  thread_local CUcontext known_context = nullptr;
  thread_local std::uint32_t known_uid = 0;
  thread_local CUdevice device = 0;
  if (data.context != known_context || data.contextUid != known_uid) {
    driver_api().cuCtxGetDevice(&device);
    known_context = data.context;
    known_uid = data.contextUid;
  }
  return device;
}

void start_observing(const std::string& cupti_path) { want(&Subscription::wants_all, cupti_path); }

void observe_blocking_calls(const std::string& cupti_path) {
  want(&Subscription::wants_blocking, cupti_path);
}

void stop_observing() {
  Subscription& state = subscription();
  const std::lock_guard lock(state.mutex);
  if (!std::exchange(state.wants_all, false)) return;
  if (state.wants_blocking) return enable_hooks(state);
  state.cupti->require<decltype(cuptiUnsubscribe)>("cuptiUnsubscribe")(
      std::exchange(state.subscriber, nullptr));
}

DriverFacts examine_driver() {
  const DriverApi& api = require_driver();
  DriverFacts facts;
  int count = 0;
  check(api.cuInit(0));
  check(api.cuDriverGetVersion(&facts.version));
  check(api.cuDeviceGetCount(&count));
  for (CUdevice device = 0; device < count; ++device) {
    std::array<char, 256> name{};
    check(api.cuDeviceGetName(name.data(), name.size() - 1, device));
    facts.devices.emplace_back(name.data());
  }
  return facts;
}

}  // namespace streamsan::cuda
