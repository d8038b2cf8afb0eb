#include "cuda/exact/measurer.h"

#include <unistd.h>

#include <atomic>
#include <map>

#include "capture/inputs/measurements.h"
#include "capture/results.h"
#include "cuda/calls/driver_api.h"
#include "cuda/calls/graph_registry.h"
#include "cuda/calls/interventions.h"
#include "cuda/calls/own_work.h"
#include "cuda/exact/patching.h"
#include "cuda/exact/results_reader.h"

namespace streamsan::cuda {
namespace {

// Of the call that a thread is in.
struct CallState {
  ResultsReader::Measurement measurement;
  std::vector<PatchedLaunch> launches;
  bool is_captured = false;
};
thread_local CallState* measured_call = nullptr;

class Measurer final : public Intervention {
 public:
  explicit Measurer(Options options) : options_(std::move(options)) {}

  void before(const QueuedWork& work) override {
    const Measuring how = work.kernel.function != nullptr
                              ? how_to_measure(work.kernel, options_.measures_all_ops)
                              : Measuring::no;
    if (how == Measuring::no && work.graph == nullptr) return;
    auto call = std::make_unique<CallState>();
    call->is_captured = is_capturing(work.stream);
    if (how != Measuring::no) {
      call->launches.emplace_back();
      call->measurement.kernels.emplace_back();
    }
    for (const auto& [node, id] : measurable_nodes(work.graph)) {
      call->launches.push_back({node});
      call->measurement.kernels.push_back({id});
    }
    if (call->launches.empty()) return;
    if (how != Measuring::no) patch(work.kernel);
    if (!call->is_captured) begin(*call);
    driver::measure_next_launch(how, call->measurement.id);
    measured_call = call.release();
  }

  void after(const QueuedWork& work, bool has_succeeded) override {
    const std::unique_ptr<CallState> call(std::exchange(measured_call, nullptr));
    if (!call) return;
    driver::measure_next_launch(Measuring::no, {});
    measure_launches(nullptr, {});
    if (call->is_captured && has_succeeded) make_last_node_measurable(work.stream);
    ResultsReader::Measurement& measurement = call->measurement;
    if (measurement.log != nullptr && !has_succeeded)
      return reader_.release(*measurement.log, measurement.ticket);
    if (measurement.log == nullptr ||
        !measurement.log->launch_collector(measurement.ticket,
                                           reinterpret_cast<CUstream>(work.stream.handle))) {
      if (is_set(measurement.id)) driver::measurement_ended(measurement.id);
      return;
    }
    for (std::size_t i = 0; i < call->launches.size(); ++i)
      measurement.kernels[i].is_patched = call->launches[i].is_patched;
    reader_.await(std::move(measurement));
  }

  void catch_up() override {
    if (getpid() == process_) reader_.catch_up();
  }

 private:
  void patch(const KernelLaunch& kernel) {
    CUcontext context = nullptr;
    driver_api().cuCtxGetCurrent(&context);
    if (context == nullptr || log_of(context) == nullptr) return;
    if (CUmodule module = load_module_of(kernel.function)) patch_module(module);
  }

  void begin(CallState& call) {
    call.measurement.id = MeasurementId{++measurements_};
    CUcontext context = nullptr;
    driver_api().cuCtxGetCurrent(&context);
    DeviceLog* log = context != nullptr ? log_of(context) : nullptr;
    const auto ticket = log != nullptr ? reader_.reserve(*log, call.launches.size()) : std::nullopt;
    if (!ticket) return;
    call.measurement.log = log;
    call.measurement.ticket = *ticket;
    for (unsigned i = 0; i < ticket->tags; ++i)
      call.launches[i].data = log->data_for_patches(ticket->first_tag + i);
    measure_launches(context, call.launches);
  }

  // Null if it cannot be had.
  DeviceLog* log_of(CUcontext context) {
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = logs_.try_emplace(id_of_context(context));
    try {
      if (is_new) entry->second = make_log();
    } catch (const Error& error) {
      add_problem(fmt::format("--exact measures nothing: {}", error.what()));
    }
    return entry->second;
  }

  DeviceLog* make_log() {
    const RelaxedCaptureMode other_threads_may_capture;
    const int architecture = current_architecture();
    if (!code_.contains(architecture))
      code_[architecture] = compile_logging_code(options_.nvrtc_path, architecture);
    load_patches(code_[architecture].patches);
    return new DeviceLog(code_[architecture]);
  }

  const Options options_;
  const pid_t process_ = getpid();
  std::atomic<std::uint64_t> measurements_{0};
  ResultsReader reader_;
  std::mutex mutex_;
  std::map<int, LoggingCode> code_;
  std::map<std::uint64_t, DeviceLog*> logs_;
};

}  // namespace

void start_measuring(const Options& options) {
  start_patching(options.sanitizer_path);
  add_intervention(new Measurer(options));
}

}  // namespace streamsan::cuda
