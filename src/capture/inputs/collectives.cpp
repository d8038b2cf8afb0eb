#include "capture/inputs/collectives.h"

#include <fmt/format.h>

#include "capture/inputs/launch_report.h"
#include "capture/stacks/names.h"
#include "capture/stacks/stacks.h"
#include "capture/tables/stream_table.h"

namespace streamsan::collectives {
namespace {

using GroupedCall = CollectiveGroup::Call;

Source running_source(ThreadState& thread) {
  const RunningOp* op = thread.ops.innermost();
  return {op != nullptr ? op->name : NameId{}, capture_stack(thread), thread.backward.forward()};
}

std::atomic<int> threads_awaiting_first_rank{0};

void end_wait(ThreadState& thread, bool succeeded) {
  if (std::exchange(thread.group.awaits_first_rank, false)) --threads_awaiting_first_rank;
  if (std::exchange(thread.group.awaits_ranks, false)) emit(thread, RankCallEnded{succeeded});
}

void begin_wait(ThreadState& thread, const auto& event) {
  thread.group.awaits_ranks = true;
  emit(thread, event);
}

// The bytes that NCCL does not change are not written: a rank's own part, if it is in place.
std::vector<Access> accesses_of(const Call& call, const Membership& member, Operands* operands) {
  using enum CollectiveKind;
  const CollectiveSpec& spec = call.spec;
  const auto range_at = [](const void* begin, std::uint64_t bytes) {
    return Range{reinterpret_cast<Address>(begin), reinterpret_cast<Address>(begin) + bytes};
  };
  const Range input = range_at(call.input, spec.input_bytes(member.rank, member.size));
  const Range output = range_at(call.output, spec.output_bytes(member.rank, member.size));
  const bool scales = spec.reduces() && spec.reduction >= Reduction::average;
  if (member.size == 1 && input == output && !scales) return {};
  std::vector<Range> written{output};
  const bool gathers = spec.kind == all_gather || spec.kind == gather || spec.kind == broadcast;
  if (gathers && !input.empty() && output.contains(input))
    written = {{output.begin, input.begin}, {input.end, output.end}};
  std::erase_if(written, [](Range range) { return range.empty(); });

  std::vector<Access> accesses;
  const auto label_at = [&](Address begin) {
    return operands != nullptr ? operands->label_at(begin) : TensorLabel{};
  };
  if (!input.empty() && (input != output || written.empty()))
    accesses.push_back({Mode::read, Extent::exact, Footprint(input), label_at(input.begin)});
  for (const Range range : written)
    accesses.push_back({Mode::write, Extent::exact, Footprint(range), label_at(output.begin)});
  return accesses;
}

void send_launch(ThreadState& thread, GroupedCall& call) {
  call.has_kernel = true;
  emit(thread, Launched{call.event.stream, call.event.source, call.op_call, true, call.accesses});
}

}  // namespace

void joining(const Membership& membership) noexcept {
  when_active([&](ThreadState& thread) {
    note_cuda_use();
    if (!is_set(membership.id) || membership.size < 2) return;
    end_wait(thread, true);
    begin_wait(thread, CommunicatorCreated{membership.id, membership.rank, membership.size,
                                           membership.device, running_source(thread),
                                           thread.group.first_use_of});
  });
}

void joined(Handle communicator, const Membership& membership) noexcept {
  when_active([&](ThreadState& thread) {
    if (communicator != 0) communicator_table().add(communicator, membership);
    end_wait(thread, communicator != 0);
  });
}

void leaving(Handle communicator, bool is_aborted) noexcept {
  when_active([&](ThreadState& thread) {
    const std::optional<Membership> member = communicator_table().find(communicator);
    if (member && is_set(member->id) && member->size > 1)
      emit(thread,
           CommunicatorDestroyed{member->id, member->rank, is_aborted, capture_stack(thread)});
  });
}

// The depth is counted without a session too, since one may begin inside a group.
void group_began() noexcept { ++this_thread().group.depth; }

bool group_ended() noexcept {
  int& depth = this_thread().group.depth;
  depth = std::max(depth - 1, 0);
  return depth == 0;
}

void drop_group() noexcept { this_thread().group.calls.clear(); }

bool add(const Call& call, const Membership& membership) noexcept {
  when_active([&](ThreadState& thread) {
    GroupedCall& added = thread.group.calls.emplace_back();
    const bool is_split = call.spec.kind == CollectiveKind::split;
    // NCCL drops an empty collective.
    if (call.spec.count == 0 && !is_split && !call.spec.is_point_to_point()) return;
    added.event = {membership.id, membership.rank, {}, running_source(thread), call.spec};
    if (const RunningOp* op = thread.ops.innermost()) {
      added.op_call = op->call;
    } else {
      added.event.source.op = intern_name(fmt::format("NCCL {}", name_of(call.spec.kind)));
    }
    added.is_compared = membership.size > 1 && is_set(membership.id);
    if (is_split) return;
    if (membership.size > 1 && !added.is_compared)
      emit(thread, GapNoted{Gap::uncompared_collective, added.event.source});
    added.accesses =
        accesses_of(call, membership, thread.ops.empty() ? nullptr : thread.ops.operands());
    if (membership.size > 1 || !added.accesses.empty())
      added.event.stream = stream_table().id_of({call.stream, membership.device}, thread);
  });
  return this_thread().group.depth > 0;
}

void remove_last() noexcept {
  std::vector<GroupedCall>& calls = this_thread().group.calls;
  if (!calls.empty()) calls.pop_back();
}

Launch::Launch() noexcept {
  this_thread().group.is_inside_nccl = true;
  when_active([](ThreadState& thread) {
    if (!thread.group.calls.empty()) end_wait(thread, true);
    for (const GroupedCall& call : thread.group.calls) {
      if (call.is_compared) begin_wait(thread, call.event);
    }
  });
}

Launch::~Launch() {
  when_active([&](ThreadState& thread) {
    for (GroupedCall& call : thread.group.calls) {
      if (!has_failed_ && !call.has_kernel && is_set(call.event.stream)) send_launch(thread, call);
    }
    if (!thread.group.calls.empty()) end_wait(thread, !has_failed_);
  });
  CollectiveGroup& group = this_thread().group;
  group.calls.clear();
  group.is_inside_nccl = false;
}

bool take_kernel(StreamHandle stream, bool is_real) noexcept {
  bool is_taken = false;
  when_active([&](ThreadState& thread) {
    is_taken = thread.group.is_inside_nccl;
    if (!is_taken) return;
    const StreamId id = stream_table().id_of(stream, thread);
    bool has_call = false;
    for (GroupedCall& call : thread.group.calls) {
      if (call.event.stream != id) continue;
      send_launch(thread, call);
      has_call = true;
    }
    if (!has_call && is_real)
      emit(thread, Launched{id, running_source(thread)});  // on NCCL's own memory
  });
  return is_taken;
}

void awaiting_results(StreamHandle stream) noexcept {
  when_active([&](ThreadState& thread) {
    begin_wait(thread, CollectivesAwaited{stream_table().id_of(stream, thread)});
  });
}

void first_use_began(ProcessGroupId group, bool awaits_first_rank) noexcept {
  when_active([&](ThreadState& thread) {
    thread.group.first_use_of = group;
    if (!awaits_first_rank) return;
    begin_wait(thread, ProcessGroupAwaited{group, running_source(thread)});
    if (!std::exchange(thread.group.awaits_first_rank, true)) ++threads_awaiting_first_rank;
  });
}

bool is_awaiting_first_rank() { return threads_awaiting_first_rank > 0; }

void wait_ended(bool succeeded) noexcept {
  when_active([&](ThreadState& thread) {
    thread.group.first_use_of = {};
    end_wait(thread, succeeded);
  });
}

void job_joined(JobId job, std::uint32_t rank, std::uint32_t size) noexcept {
  when_active([&](ThreadState& thread) {
    if (size > 1) emit(thread, JobJoined{job, rank, size});
  });
}

void note_gloo_on_device() noexcept {
  when_active([](ThreadState& thread) {
    emit(thread,
         NoteAdded{"gloo was given CUDA tensors, and it orders more than NCCL does, so this "
                   "run can miss races that NCCL has: use the nccl backend, which the "
                   "virtual GPU runs too"});
  });
}

}  // namespace streamsan::collectives
