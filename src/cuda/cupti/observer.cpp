#include "cuda/cupti/observer.h"

#include <filesystem>
#include <mutex>

#include "base/clock.h"
#include "base/immortal.h"
#include "capture/control.h"
#include "capture/emit.h"
#include "capture/results.h"
#include "cuda/calls/driver_api.h"
#include "cuda/calls/driver_probe.h"
#include "cuda/calls/graph_registry.h"
#include "cuda/calls/hooks.h"
#include "cuda/cupti/activities.h"
#include "cuda/kernels/kernels.h"

namespace streamsan::cuda {
namespace {

struct Subscription {
  std::mutex mutex;
  CUpti_SubscriberHandle subscriber = nullptr;
  std::optional<SharedLibrary> cupti;
  bool wants_all = false;
  bool wants_blocking = false;
};

Subscription& subscription() { return immortal<Subscription>(); }

std::atomic<bool> times_calls{false};

void follow_context(const CUpti_CallbackData& data) {
  thread_local CUcontext known_context = nullptr;
  thread_local std::uint32_t known_uid = 0;
  if (data.context == known_context && data.contextUid == known_uid) return;
  forget_current_device();
  known_context = data.context;
  known_uid = data.contextUid;
}

void CUPTIAPI on_driver_call(void* /*state*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId id,
                             const void* details) {
  const auto& data = *static_cast<const CUpti_CallbackData*>(details);
  const bool is_entry = data.callbackSite == CUPTI_API_ENTER;
  const std::span<const Hook> hooks = all_hooks();
  if (id >= hooks.size() || hooks[id].name == nullptr) {
    if (is_entry) report_unmodelled_call(data.functionName);
    return;
  }
  if (times_calls.load(std::memory_order_relaxed) && is_entry) {
    when_active([](ThreadState& thread) { thread.driver_call.begin(nanoseconds_now()); });
  }
  follow_context(data);
  Call call{
      .hook = hooks[id], .parameters = data.functionParams, .correlation = data.correlationId};
  if (is_entry && call.hook.on_entry != nullptr) report_entry(call);
  if (!is_entry && call.hook.on_exit != nullptr) {
    call.result = *static_cast<const CUresult*>(data.functionReturnValue);
    report_exit(call);
  }
}

// CUPTI 12 has the same callbacks and records as far as they are used here.
SharedLibrary load_cupti(const std::string& path) try {
  if (!path.empty()) return SharedLibrary(std::filesystem::path(path).filename(), path);
  int driver = 0;
  driver_api().cuDriverGetVersion(&driver);
  return SharedLibrary(fmt::format("libcupti.so.{}", std::min(driver, CUDA_VERSION) / 1000));
} catch (const Error& error) {
  throw Error(fmt::format("CUPTI cannot be loaded: {}", error.what()));
}

void check(const SharedLibrary& cupti, CUptiResult result) {
  if (result == CUPTI_SUCCESS) return;
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    throw Error(
        "CUPTI serves one tool at a time, and a profiler or debugger holds it (torch.profiler, "
        "Nsight, cuda-gdb or compute-sanitizer): run without that tool, or under a plain "
        "streamsan run, which needs no CUPTI");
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

// Goes by the functions that the loaded CUPTI knows, which may be older or newer than our headers.
void enable_hooks(const Subscription& state) {
  constexpr CUpti_CallbackId kIdLimit = 2 * CUPTI_DRIVER_TRACE_CBID_SIZE;
  auto* enable = state.cupti->require<decltype(cuptiEnableCallback)>("cuptiEnableCallback");
  auto* name_of = state.cupti->require<decltype(cuptiGetCallbackName)>("cuptiGetCallbackName");
  const std::span<const Hook> hooks = all_hooks();
  for (CUpti_CallbackId id = 1; id < kIdLimit; ++id) {
    const char* name = nullptr;
    if (name_of(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) != CUPTI_SUCCESS || name == nullptr)
      continue;
    const auto set = [&](bool is_wanted) {
      return enable(is_wanted ? 1 : 0, state.subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
    };
    if (id < hooks.size() && (hooks[id].on_entry != nullptr || hooks[id].on_exit != nullptr)) {
      check(*state.cupti, set(state.wants_all || hooks[id].may_block));
    } else if (const FunctionRow* row = find_function(name);
               row == nullptr || row->meaning == Meaning::unchecked) {
      set(state.wants_all);
    }
  }
}

void want(bool Subscription::* interest, const std::string& cupti_path) {
  require_driver();
  if (interposition() == Interposition::waiting || interposition() == Interposition::observing)
    return;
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
    const CUptiResult result = subscribe(&subscriber, &on_driver_call, nullptr);
    subscribing = false;
    check(cupti, result);
    state.subscriber = subscriber;
    use_driver_probe(&flush_timed_work);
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
