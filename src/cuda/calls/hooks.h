#pragma once

// The table of driver calls that are observed. Only these cost anything.

#include <cupti.h>

#include <array>
#include <string_view>

#include "capture/handles.h"

namespace streamsan::cuda {

// One call into the driver.
struct Call {
  const CUpti_CallbackData& data;
  bool per_thread;                   // the caller was compiled for per-thread default streams
  mutable StreamHandle last_stream;  // that a handler asked for

  [[nodiscard]] DeviceIndex device() const;
  [[nodiscard]] bool succeeded() const {
    return *static_cast<const CUresult*>(data.functionReturnValue) == CUDA_SUCCESS;
  }
  [[nodiscard]] StreamHandle stream(CUstream stream = nullptr) const {
    const auto handle = reinterpret_cast<Handle>(stream);
    return last_stream = {handle == 0 && per_thread ? kPerThreadStream : handle, device()};
  }
};

template <class Pointee>
Handle handle_of(Pointee* pointer) {
  return reinterpret_cast<Handle>(pointer);
}

template <class Parameters>
struct Function {
  CUpti_CallbackId id;
  std::string_view name;
};

#define DRIVER_FUNCTION(name) \
  ::streamsan::cuda::Function<name##_params> { CUPTI_DRIVER_TRACE_CBID_##name, #name }
// For a handler that reads no parameters.
#define DRIVER_CALL(name) \
  ::streamsan::cuda::Function<void> { CUPTI_DRIVER_TRACE_CBID_##name, #name }
// With the twin that code compiled for per-thread default streams calls instead.
#define STREAM_FUNCTION(name) DRIVER_FUNCTION(name), DRIVER_FUNCTION(name##_ptsz)
#define DEFAULT_STREAM_FUNCTION(name) DRIVER_FUNCTION(name), DRIVER_FUNCTION(name##_ptds)

class Hooks {
 public:
  struct Hook {
    void (*on_entry)(const Call&) = nullptr;
    void (*on_exit)(const Call&) = nullptr;
    bool per_thread = false;
    bool may_block = false;  // so a sync mode needs it too
  };

  // A handler is a lambda without captures that takes the function's parameters and the call.
  template <class Handler, class... Parameters>
  void before(Handler /*handler*/, Function<Parameters>... functions) {
    ((at(functions).on_entry = &invoke<Handler, Parameters>), ...);
  }
  template <class Handler, class... Parameters>
  void after_any_result(Handler /*handler*/, Function<Parameters>... functions) {
    ((at(functions).on_exit = &invoke<Handler, Parameters>), ...);
  }
  template <class Handler, class... Parameters>
  void after(Handler /*handler*/, Function<Parameters>... functions) {
    ((at(functions).on_exit = &invoke_on_success<Handler, Parameters>), ...);
  }

  template <class... Parameters>
  void may_block(Function<Parameters>... functions) {
    ((at(functions).may_block = true), ...);
  }

  [[nodiscard]] const auto& all() const { return hooks_; }

 private:
  template <class Handler, class Parameters>
  static void invoke(const Call& call) {
    Handler{}(static_cast<const Parameters*>(call.data.functionParams), call);
  }
  template <class Handler, class Parameters>
  static void invoke_on_success(const Call& call) {
    if (call.succeeded()) invoke<Handler, Parameters>(call);
  }

  template <class Parameters>
  Hook& at(Function<Parameters> function) {
    Hook& hook = hooks_.at(function.id);
    hook.per_thread = function.name.ends_with("_ptsz") || function.name.ends_with("_ptds");
    return hook;
  }

  std::array<Hook, CUPTI_DRIVER_TRACE_CBID_SIZE> hooks_{};
};

void add_context_hooks(Hooks& hooks);
void add_order_hooks(Hooks& hooks);
void add_launch_hooks(Hooks& hooks);
void add_transfer_hooks(Hooks& hooks);
void add_memory_hooks(Hooks& hooks);
void add_graph_hooks(Hooks& hooks);
void add_host_function_hooks(Hooks& hooks);
void add_unmodelled_hooks(Hooks& hooks);

}  // namespace streamsan::cuda
