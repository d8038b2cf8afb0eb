#include "analysis/findings/diagnosis.h"

#include <fmt/format.h>

#include "analysis/findings/sync_causes.h"

namespace streamsan {
namespace {

AccessSite party(std::string action, const Actor& actor, const Symbols& symbols) {
  return {.action = std::move(action),
          .op = symbols.name(actor.source.op).name,
          .stream = symbols.label(actor.stream),
          .stack = symbols.stack(actor.source.stack),
          .origin_stack = symbols.stack(actor.source.origin_stack)};
}

AccessSite party(const Access& access, const Actor& actor, const Symbols& symbols) {
  AccessSite result = party(verb_of(access.mode), actor, symbols);
  result.tensor = symbols.describe(access.tensor);
  return result;
}

Memory memory(const Owner& owner, const Access& access, std::string description,
              const Symbols& symbols) {
  if (description.empty()) {
    const std::uint64_t bytes = owner.serial != 0 ? owner.bytes : access.footprint.range().size();
    description = fmt::format("{} bytes", bytes);
  }
  return {.description = std::move(description),
          .address = access.footprint.range().begin,
          .allocated_on = owner.serial != 0 ? symbols.label(owner.stream) : StreamLabel{},
          .allocated_at = symbols.stack(owner.allocated_at),
          .freed_at = symbols.stack(owner.freed_at)};
}

std::string sync_between(const Race& race, const Symbols& symbols) {
  const Actor& earlier = race.earlier.actor;
  return fmt::format("synchronize {}, or an event recorded on it after {}, before {}",
                     symbols.label(earlier.stream).phrase, symbols.location(earlier.source.stack),
                     symbols.location(race.actor.source.stack));
}

std::string wait_between(const Race& race, const Symbols& symbols) {
  const Actor& earlier = race.earlier.actor;
  return fmt::format("make {} wait for {} after {} and before {}",
                     symbols.label(race.actor.stream).phrase, symbols.label(earlier.stream).phrase,
                     symbols.location(earlier.source.stack),
                     symbols.location(race.actor.source.stack));
}

// For a race that no wait before the later line ends.
std::string wait_within_line(const std::string& waiter, const std::string& target, StackId line,
                             const Symbols& symbols) {
  if (symbols.stack(line).empty())
    return fmt::format("make {} wait for {} between the two", waiter, target);
  return fmt::format(
      "make {} wait for {} inside what {} calls: a wait before that line comes too early", waiter,
      target, symbols.location(line));
}

// For a block freed under `user`, whose memory goes to `taker`.
void explain_early_free(Finding& finding, const Owner& owner, StreamId user, const Actor& taker,
                        Proof proof, const Symbols& symbols) {
  const std::string using_stream = symbols.label(user).phrase;
  const std::string taking_stream = symbols.label(taker.stream).phrase;
  const std::string wait =
      proof.wait ? fmt::format("make {} wait for {} before {}", taking_stream, using_stream,
                               symbols.location(taker.source.stack))
                 : wait_within_line(taking_stream, using_stream, taker.source.stack, symbols);
  if (user == owner.stream) {
    finding.note = fmt::format(
        "a new tensor is safe at once only on the stream that allocated it, here {}", using_stream);
    finding.fix = fmt::format(
        "{},\nor allocate the new tensor on {} and call record_stream for its other streams", wait,
        taking_stream);
  } else if (!proof.record_stream) {
    finding.fix = fmt::format("{},\nor keep this memory allocated until {} is done with it", wait,
                              using_stream);
  } else if (is_set(owner.recorded_stream) && owner.recorded_stream != user) {
    const std::string recorded_at = symbols.location(owner.recorded_at);
    finding.cause = "record-stream-wrong-stream";
    finding.note =
        fmt::format("record_stream at {} names {}, but the tensor is in use on {}", recorded_at,
                    symbols.label(owner.recorded_stream).phrase, using_stream);
    finding.fix = fmt::format("call record_stream({}) on this tensor at {},\nor {}", using_stream,
                              recorded_at, wait);
  } else {
    finding.fix = fmt::format("{},\nor call record_stream({}) on this tensor before {}", wait,
                              using_stream, symbols.location(owner.freed_at));
  }
}

void add_remedies(Finding& finding, Proof proof) {
  const auto add = [&](Remedy::Action action, const std::string& waiter, const Stack& before) {
    if (!before.empty())
      finding.remedies.push_back(
          {action, finding.parties[0].stream.name, waiter, *site_of(before)});
  };
  if (proof.wait)
    add(Remedy::Action::wait, finding.parties[1].stream.name, finding.parties[1].stack);
  if (proof.record_stream) add(Remedy::Action::record_stream, "", finding.memory->freed_at);
}

void explain_host_access(Finding& finding, const Race& race, Proof proof, const Symbols& symbols) {
  const Actor& earlier = race.earlier.actor;
  const std::string stream = symbols.label(earlier.stream).phrase;
  finding.cause = "missing-host-sync";
  finding.message = fmt::format("the host {}s pinned memory that the GPU has yet to {}",
                                verb_of(race.access.mode), verb_of(race.earlier.access.mode));
  finding.fix = proof.wait ? sync_between(race, symbols)
                           : wait_within_line("the host", stream, race.actor.source.stack, symbols);
  if (race.owner.pool == Pool::stream_ordered) {
    finding.message = fmt::format("the host frees memory that the GPU has yet to {}",
                                  verb_of(race.earlier.access.mode));
    finding.note = "cudaFree does not wait for the users of stream-ordered memory";
    return;
  }
  if (race.earlier.by_former_owner) {
    finding.cause = "memory-reuse";
    finding.note = fmt::format(
        "the pinned allocator handed the block out again, as it was never told of the {} at {}",
        finding.parties[0].action, symbols.location(earlier.source.stack));
    finding.fix += fmt::format(",\nor keep the tensor freed at {} alive until then",
                               symbols.location(race.earlier.former_owner.freed_at));
    return;
  }
  const auto* sync = race.waits.latest_since(earlier.sequence, {}, [](StreamId) { return true; });
  if (sync == nullptr) return;
  const std::string synced_at = symbols.location(sync->waited_at);
  if (sync->target == earlier.stream) {
    finding.cause = "event-recorded-too-early";
    finding.note = fmt::format("the event awaited at {} was recorded before the {}", synced_at,
                               finding.parties[0].action);
  } else {
    finding.cause = "synced-wrong-stream";
    finding.note = fmt::format("the sync at {} waits for {}, not for {}", synced_at,
                               symbols.label(sync->target).phrase, stream);
  }
}

void explain_missing_wait(Finding& finding, const Race& race, Proof proof, const Symbols& symbols) {
  const Actor& earlier = race.earlier.actor;
  const std::string first = symbols.label(earlier.stream).phrase;
  const std::string second = symbols.label(race.actor.stream).phrase;
  const std::string first_at = symbols.location(earlier.source.stack);
  const std::string wait = proof.wait
                               ? wait_between(race, symbols)
                               : wait_within_line(second, first, race.actor.source.stack, symbols);
  const auto wait_since = [&](StreamId waiter, StreamId target) {
    return race.waits.latest_since(earlier.sequence, waiter,
                                   [&](StreamId candidate) { return candidate == target; });
  };
  finding.message = fmt::format("a stream {}s memory that another stream has yet to {}",
                                verb_of(race.access.mode), verb_of(race.earlier.access.mode));
  if (const auto* empty = wait_since(race.actor.stream, {})) {
    finding.cause = "event-never-recorded";
    finding.note = fmt::format("the event awaited at {} was never recorded, so nothing waits",
                               symbols.location(empty->waited_at));
    finding.fix = fmt::format("record that event on {} after {}", first, first_at);
  } else if (const auto* early = wait_since(race.actor.stream, earlier.stream)) {
    finding.cause = "event-recorded-too-early";
    finding.note = fmt::format("the event awaited at {} was recorded at {}, before the {}",
                               symbols.location(early->waited_at),
                               symbols.location(early->recorded_at), finding.parties[0].action);
    finding.fix = fmt::format("record that event after {},\nor {}", first_at, wait);
  } else if (const auto* reversed = wait_since(earlier.stream, race.actor.stream)) {
    finding.cause = "wait-in-wrong-direction";
    finding.note = fmt::format("at {}, {} waits for {}, which orders only the other way",
                               symbols.location(reversed->waited_at), first, second);
    finding.fix = wait;
  } else {
    finding.cause = "missing-wait";
    finding.fix = wait;
  }
}

// Gives whether `launch` would have been in line with `other` on PyTorch's current stream.
bool explain_wrong_stream(Finding& finding, const Actor& launch, const Actor& other,
                          const Symbols& symbols) {
  if (launch.source.ignored_stream != other.stream) return false;
  finding.cause = "launch-on-wrong-stream";
  finding.note =
      fmt::format("native code at {} launched on {}, while PyTorch's current one was {}",
                  symbols.location(launch.source.stack), symbols.label(launch.stream).phrase,
                  symbols.label(other.stream).phrase);
  finding.fix = fmt::format(
      "launch it on PyTorch's current stream (in C++, at::cuda::getCurrentCUDAStream()),\nor {}",
      finding.fix);
  return true;
}

// "the sync at train.py:12"
std::string describe_call(const SyncLog::Call* call, const Symbols& symbols) {
  if (call == nullptr) return "a sync or wait";
  const std::string what =
      is_set(call->waiter) ? fmt::format("wait of {}", symbols.label(call->waiter).phrase) : "sync";
  return symbols.stack(call->stack).empty()
             ? fmt::format("a {} in native code", what)
             : fmt::format("the {} at {}", what, symbols.location(call->stack));
}

// The two sides and the memory.
Finding describe_accesses(Kind kind, const Race& race, const Symbols& symbols) {
  const PastAccess& earlier = race.earlier;
  Finding finding{.kind = kind, .certain = race.certain};
  finding.parties = {party(earlier.access, earlier.actor, symbols),
                     party(race.access, race.actor, symbols)};
  std::string tensor = finding.parties[0].tensor;
  if (tensor.empty() && !earlier.by_former_owner) tensor = finding.parties[1].tensor;
  const Owner& owner = earlier.by_former_owner ? earlier.former_owner : race.owner;
  finding.memory = memory(owner, earlier.access, tensor, symbols);
  return finding;
}

}  // namespace

Finding diagnose(const Race& race, Proof proof, const Symbols& symbols) {
  const PastAccess& earlier = race.earlier;
  const Owner& owner = earlier.by_former_owner ? earlier.former_owner : race.owner;
  Finding finding = describe_accesses(Kind::race, race, symbols);
  if (earlier.access.mode == Mode::atomic || race.access.mode == Mode::atomic)
    finding.note = "one access is atomic, which is safe only beside other atomic accesses";

  if (race.uses_freed_memory) {
    finding.cause = "use-after-free";
    finding.message =
        fmt::format("a stream {}s memory after its stream-ordered free", verb_of(race.access.mode));
    finding.fix = fmt::format("free it after {}, on that stream or on one that waits for it",
                              symbols.location(race.actor.source.stack));
    finding.parties[0].op = "cuMemFreeAsync";
    return finding;
  }
  if (race.is_between_nodes) {
    finding.cause = "missing-wait";
    finding.message = fmt::format("a graph's node {}s memory that another has yet to {}",
                                  verb_of(race.access.mode), verb_of(earlier.access.mode));
    finding.fix = "make one node depend on the other: by an edge, or in a capture by a wait";
    return finding;
  }
  if (!is_set(race.actor.stream)) {
    explain_host_access(finding, race, proof, symbols);
  } else if (earlier.by_former_owner && owner.pool != Pool::pinned) {
    finding.cause = "memory-reuse";
    finding.message = fmt::format("memory was reused while another stream still {}s it",
                                  verb_of(earlier.access.mode));
    explain_early_free(finding, owner, earlier.actor.stream, race.actor, proof, symbols);
  } else {
    explain_missing_wait(finding, race, proof, symbols);
  }
  if (is_set(race.actor.stream) &&
      !explain_wrong_stream(finding, race.actor, earlier.actor, symbols)) {
    explain_wrong_stream(finding, earlier.actor, race.actor, symbols);
  }
  add_remedies(finding, proof);
  return finding;
}

Finding diagnose(const LuckyFree& hazard, const Symbols& symbols) {
  const PastAccess& use = hazard.use;
  Finding finding{
      .kind = Kind::hazard,
      .certain = use.access.extent != Extent::uncertain,
      .cause = "unordered-free",
      .message = fmt::format("memory was freed while another stream still {}s it",
                             verb_of(use.access.mode)),
      .note = "this was safe only because the allocator happened to pick another block",
      .parties = {party(use.access, use.actor, symbols),
                  party("alloc", hazard.allocation, symbols)},
      .memory = memory(hazard.owner, use.access, symbols.describe(use.access.tensor), symbols)};
  explain_early_free(finding, hazard.owner, use.actor.stream, hazard.allocation, {true, true},
                     symbols);
  return finding;
}

Finding diagnose(const LuckyOrder& hazard, const Symbols& symbols) {
  const Race& race = hazard.race;
  const Actor& earlier = race.earlier.actor;
  Finding finding = describe_accesses(Kind::hazard, race, symbols);
  const SyncLog::Call* call =
      race.ordering.sync_log().find(earlier.epoch, race.actor.thread, race.actor.stream);
  if (!is_set(race.actor.stream)) {
    finding.fix = sync_between(race, symbols);
  } else if (race.earlier.by_former_owner) {
    explain_early_free(finding, race.earlier.former_owner, earlier.stream, race.actor,
                       {true, !race.earlier.after_free}, symbols);
  } else if (symbols.stack(earlier.source.stack).empty()) {
    finding.fix = fmt::format("before {}, wait for the work on {}: for a collective, by its wait()",
                              symbols.location(race.actor.source.stack),
                              symbols.label(earlier.stream).phrase);
  } else {
    finding.fix = wait_between(race, symbols);
  }
  finding.cause = kOrderedByAnotherThread;
  finding.message = fmt::format("only another thread keeps a {} after a {} of {} memory",
                                verb_of(race.access.mode), verb_of(race.earlier.access.mode),
                                race.earlier.by_former_owner ? "reused" : "the same");
  finding.note = fmt::format(
      "{} happened to come in time, but its thread hands nothing off to this one afterwards",
      describe_call(call, symbols));
  return finding;
}

Finding diagnose(const EmptyWait& hazard, const Symbols& symbols) {
  return {.kind = Kind::hazard,
          .certain = true,
          .cause = "event-never-recorded",
          .message = "a stream waits on an event that was never recorded, which orders nothing",
          .fix = fmt::format("record the event on the producing stream before {}",
                             symbols.location(hazard.actor.source.stack)),
          .parties = {party("wait", hazard.actor, symbols)}};
}

Finding diagnose(const HostBlocked& sync, const Symbols& symbols) {
  return diagnose(sync, party("sync", {.source = sync.source}, symbols));
}

Finding diagnose(const HostBlocked& sync, AccessSite caller) {
  const SyncCause& cause = cause_of_sync(sync.blocker, sync.hidden, caller.op);
  if (caller.op.empty()) caller.op = name_of(sync.blocker);
  return {.kind = Kind::sync,
          .certain = true,
          .cause = std::string(cause.name),
          .message = std::string(cause.reason),
          .fix = std::string(cause.remedy),
          .parties = {std::move(caller)}};
}

bool is_certain(const StaleReplay& replay) { return replay.access.extent != Extent::uncertain; }

Finding diagnose(const StaleReplay& replay, const Symbols& symbols) {
  const Owner& owner = replay.captured_owner;
  Finding finding{
      .kind = Kind::hazard,
      .certain = is_certain(replay),
      .cause = "graph-uses-freed-memory",
      .message = fmt::format("a graph replay {}s memory that was freed after the capture",
                             verb_of(replay.access.mode)),
      .fix = fmt::format("keep the tensor freed at {} alive for as long as the graph is replayed,\n"
                         "and update it with copy_ instead of rebinding its name",
                         symbols.location(owner.freed_at)),
      .parties = {party(replay.access, replay.actor, symbols)},
      .memory = memory(owner, replay.access, symbols.describe(replay.access.tensor), symbols)};
  if (replay.new_owner != nullptr) {
    const Actor allocation{.stream = replay.new_owner->stream,
                           .source = {.stack = replay.new_owner->allocated_at}};
    finding.kind = Kind::race;
    finding.note = "the memory now belongs to another tensor";
    finding.parties.insert(finding.parties.begin(), party("alloc", allocation, symbols));
  }
  return finding;
}

}  // namespace streamsan
