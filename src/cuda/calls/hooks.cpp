#include "cuda/calls/hooks.h"

#include <ranges>

#include "base/assert.h"
#include "capture/emit.h"
#include "capture/inputs/gaps.h"
#include "cuda/calls/graph_registry.h"

namespace streamsan::cuda {
namespace {

const Hooks* make_hooks() {
  auto* hooks = new Hooks;
  add_context_hooks(*hooks);
  add_order_hooks(*hooks);
  add_launch_hooks(*hooks);
  add_transfer_hooks(*hooks);
  add_memory_hooks(*hooks);
  add_graph_hooks(*hooks);
  add_host_function_hooks(*hooks);
  add_sharing_hooks(*hooks);
  return hooks;
}

}  // namespace

Hook& Hooks::at(HookId id, const char* name, void* wrapper) {
  STREAMSAN_ASSERT(find_function(name) != nullptr &&
                   find_function(name)->meaning == Meaning::modelled);
  Hook& hook = hooks_.at(id);
  hook.name = name;
  hook.wrapper = wrapper;
  hook.per_thread = is_per_thread(name);
  return hook;
}

std::span<const Hook> all_hooks() {
  static const Hooks* const kHooks = make_hooks();
  return kHooks->all();
}

void report_entry(const Call& call) noexcept {
  when_watching_syncs([&](ThreadState& thread) {
    thread.driver_call.set_correlation(call.correlation);
    call.hook.on_entry(call);
  });
}

void report_exit(const Call& call) noexcept {
  when_watching_syncs([&](ThreadState& thread) {
    thread.driver_call.set_correlation(call.correlation);
    call.last_stream = {};
    call.hook.on_exit(call);
    name_captured_node(call.last_stream);
  });
}

void intervene_before(const Call& call) noexcept {
  when_active([&](ThreadState&) {
    const QueuedWork work = call.hook.work_of(call);
    for (Intervention* each : interventions()) each->before(work);
  });
}

void intervene_after(const Call& call) noexcept {
  when_active([&](ThreadState&) {
    const QueuedWork work = call.hook.work_of(call);
    for (Intervention* each : std::views::reverse(interventions()))
      each->after(work, call.succeeded());
  });
}

void report_unmodelled_call(const char* name) noexcept { note_gap(Gap::unmodelled_call, name); }

}  // namespace streamsan::cuda
