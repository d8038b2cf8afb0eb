#include "capture/stacks/stacks.h"

#include <atomic>
#include <optional>

#include "capture/stacks/interner.h"

namespace streamsan {
namespace {

std::array<std::atomic<StackProvider*>, 3> providers{};

Stack read_frames(bool inside_op) {
  Stack frames;
  for (const auto& slot : providers) {
    if (StackProvider* provider = slot.load()) provider->append_frames(inside_op, frames);
  }
  return frames;
}

// A thread that runs nothing but a library's code is shown with the line that gave it the work.
StackId define_stack(std::uint64_t fingerprint, ThreadState& thread) {
  const StackId id = interner().stack(fingerprint, read_frames(!thread.ops.empty()),
                                      thread.backward.caller(), thread);
  if (!is_set(thread.submitter)) return id;
  Stack frames = interner().frames_of(id);
  const Stack submitter = interner().frames_of(thread.submitter);
  const Frame* own = own_frame_of(submitter);
  if (own == nullptr || own_frame_of(frames) != nullptr) return id;
  // A library that hands the pool one of PyTorch's functions has no line in the thread either.
  const Frame* site = default_site_of(submitter);
  if (site != own && (frames.empty() || is_in_standard_library(*default_site_of(frames)) ||
                      default_site_of(frames)->internal))
    frames.push_back(*site);
  frames.push_back(*own);
  return interner().stack(fingerprint, std::move(frames), {}, thread);
}

StackId stack_of_fingerprint(ThreadState& thread) {
  const StackId caller = thread.backward.caller();
  std::uint64_t fingerprint = stack_fingerprint(thread);
  if (fingerprint == 0) return caller;
  fingerprint = mix(fingerprint, number(caller) | number(thread.submitter) << 32);
  if (const StackId cached = thread.stacks.find(fingerprint); is_set(cached)) return cached;
  const std::optional<StackId> known = interner().find_stack(fingerprint);
  return thread.stacks.put(fingerprint, known ? *known : define_stack(fingerprint, thread));
}

}  // namespace

void set_stack_provider(Language language, StackProvider* provider) {
  providers.at(number(language)) = provider;
}

Stack current_frames(ThreadState& thread) {
  Stack frames = read_frames(!thread.ops.empty());
  for (Frame& frame : frames) {
    frame.internal = interner().is_internal(frame);
    if (!frame.internal && !is_in_standard_library(frame)) break;
  }
  return frames;
}

std::uint64_t stack_fingerprint(const ThreadState& thread) {
  const bool inside_op = !thread.ops.empty();
  std::uint64_t fingerprint = 0;
  for (const auto& slot : providers) {
    StackProvider* provider = slot.load(std::memory_order_acquire);
    if (provider != nullptr) fingerprint = mix(fingerprint, provider->fingerprint(inside_op));
  }
  return fingerprint;
}

StackId capture_stack(ThreadState& thread) {
  const RunningOp* op = thread.ops.innermost();
  if (op == nullptr || !op->is_primitive()) return stack_of_fingerprint(thread);
  // Only a Python hook can add a frame that a report shows.
  StackProvider* python = providers[number(Language::python)].load(std::memory_order_acquire);
  const std::uint64_t innermost = python != nullptr ? python->innermost_fingerprint() : 0;
  if (!thread.stacks.knows_op(op->call, innermost))
    thread.stacks.put_op(op->call, innermost, stack_of_fingerprint(thread));
  return thread.stacks.op_stack();
}

bool has_python() { return providers[number(Language::python)].load() != nullptr; }

bool has_python_frames() {
  StackProvider* python = providers[number(Language::python)].load();
  return python != nullptr && python->fingerprint(false) != 0;
}

}  // namespace streamsan
