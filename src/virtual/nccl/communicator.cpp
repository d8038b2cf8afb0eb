#include "virtual/nccl/communicator.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <thread>

#include "base/error.h"
#include "base/process.h"
#include "capture/host_guard/raw_accesses.h"
#include "capture/results.h"
#include "virtual/nccl/reduce.h"

namespace streamsan::virtual_nccl {
namespace {

using virtual_gpu::Doorbell;
using namespace std::chrono_literals;

Range range_at(const std::byte* begin, std::uint64_t bytes) {
  return {reinterpret_cast<Address>(begin), reinterpret_cast<Address>(begin) + bytes};
}

void copy_bytes(std::byte* to, const std::byte* from, std::uint64_t bytes) {
  if (bytes > 0) std::memcpy(to, from, bytes);
}

template <std::size_t kSize>
void copy_text(std::array<char, kSize>& to, const std::string& text) {
  to[text.copy(to.data(), kSize - 1)] = '\0';
}

}  // namespace

Communicator::Communicator(const nccl::UniqueId& id, const Membership& membership)
    : id_(id), membership_(membership), shared_(id, membership.size), doorbells_(membership.size) {
  SharedState::Member& self = shared_.member(membership.rank);
  if (self.claims++ > 0) throw Error(fmt::format("two callers claim rank {}", membership.rank));
  self.doorbell = Doorbell::address_of_this_process();
  copy_text(self.step_log, step_log_path());
  self.has_joined = true;
}

// A rank may run under another launcher. Each gets all ranks' logs, to find mismatches in.
void Communicator::meet(std::uint32_t rank) {
  const SharedState::Member& member = shared_.member(rank);
  if (doorbells_[rank] || !member.has_joined) return;
  doorbells_[rank] = Doorbell::of_other_process(member.doorbell);
  const std::filesystem::path own(shared_.member(membership_.rank).step_log.data());
  const std::filesystem::path other(member.step_log.data());
  if (own.empty() || other.empty() || own.parent_path() == other.parent_path()) return;
  const std::filesystem::path name = own.parent_path() / other.filename();
  if (link(other.c_str(), name.c_str()) != 0) std::ignore = symlink(other.c_str(), name.c_str());
}

void Communicator::ring(std::uint32_t rank) {
  meet(rank);
  if (Doorbell* doorbell = doorbells_[rank].value_or(nullptr)) doorbell->ring();
}

void Communicator::ring_all() {
  for (std::uint32_t rank = 0; rank < membership_.size; ++rank) {
    if (rank != membership_.rank) ring(rank);
  }
}

void Communicator::throw_gone(std::uint32_t rank) const {
  throw Error(shared_.member(rank).reason.data());
}

void Communicator::mark_gone(std::uint32_t rank, const std::string& reason) {
  const std::lock_guard lock(mutex_);
  if (is_gone(rank)) return;
  copy_text(shared_.member(rank).reason, reason);
  shared_.member(rank).is_gone = true;
  ring_all();
  Doorbell::of_this_process().ring();
}

void Communicator::abort() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  virtual_gpu::clear_failure(this);
  mark_gone(membership_.rank,
            fmt::format("rank {} of the communicator aborted it", membership_.rank));
}

void Communicator::fail(const std::string& reason) {
  const std::lock_guard lock(mutex_);
  if (is_closed_.exchange(true)) return;
  {
    const std::lock_guard failure_lock(failure_mutex_);
    failure_ = reason;
  }
  virtual_gpu::set_failure(this, "NCCL error: " + reason);
  mark_gone(membership_.rank, reason);
}

std::string Communicator::failure() const {
  const std::lock_guard lock(failure_mutex_);
  return failure_;
}

std::vector<std::uint32_t> Communicator::dead_ranks() const {
  std::vector<std::uint32_t> ranks;
  for (std::uint32_t rank = 0; rank < membership_.size; ++rank) {
    const SharedState::Member& member = shared_.member(rank);
    if (member.has_joined && !member.is_gone && !process_lives(member.doorbell.process))
      ranks.push_back(rank);
  }
  return ranks;
}

void Communicator::give_up_on(std::uint32_t rank) {
  mark_gone(rank, fmt::format("the remote process {}, rank {} of the communicator, has exited",
                              shared_.member(rank).doorbell.process, rank));
}

nccl::UniqueId Communicator::agree_on_id(std::uint32_t leader) {
  SharedState::Member& member = shared_.member(leader);
  ++shrinks_;
  if (leader == membership_.rank) {
    member.shrunk_id = new_unique_id();
    member.shrinks = shrinks_;
  }
  while (member.shrinks < shrinks_) {
    if (member.has_joined && !process_lives(member.doorbell.process))
      throw Error("a rank has exited");
    std::this_thread::sleep_for(1ms);
  }
  return member.shrunk_id;
}

virtual_gpu::Exchange Communicator::prepare(const Operation& operation) {
  const CollectiveSpec& spec = operation.spec;
  virtual_gpu::Exchange exchange;
  exchange.touched = {
      {range_at(operation.input, spec.input_bytes(membership_.rank, membership_.size))},
      {range_at(operation.output, spec.output_bytes(membership_.rank, membership_.size))}};
  if (operation.factor) exchange.touched.read.push_back(range_at(operation.factor.get(), 1));
  const std::lock_guard lock(mutex_);
  Turns& turns = spec.kind == CollectiveKind::send      ? sends_[spec.peer]
                 : spec.kind == CollectiveKind::receive ? receives_[spec.peer]
                                                        : collectives_;
  ++unfinished_;
  exchange.advance = [self = shared_from_this(), operation, &turns, turn = turns.given++] {
    return self->advance(operation, turns, turn);
  };
  return exchange;
}

Communicator::State Communicator::advance(const Operation& operation, Turns& turns,
                                          std::uint64_t turn) {
  const std::lock_guard lock(mutex_);
  if (!is_closed_ && turns.ended < turn) return State::waiting;
  State state = State::done;
  try {
    const DriverAccess may_use_pinned_memory;
    const CollectiveKind kind = operation.spec.kind;
    if (!is_closed_) {
      state = kind == CollectiveKind::send      ? run_send(operation, turn)
              : kind == CollectiveKind::receive ? run_receive(operation, turn)
                                                : run_collective(operation, turn);
    }
  } catch (const Error& error) {
    fail(error.what());
  }
  if (state != State::done) return state;
  ++turns.ended;
  --unfinished_;
  return state;
}

void Communicator::post(Message& message, const Operation& operation, std::uint64_t turn) {
  const CollectiveSpec& spec = operation.spec;
  const std::uint64_t bytes = spec.input_bytes(membership_.rank, membership_.size);
  message.spec = spec;
  message.block = shared_.take_block(bytes);
  message.claimed_chunks = message.reduced_chunks = 0;
  std::byte* copy = shared_.bytes_of(message.block);
  if (operation.factor) {
    multiply(spec.type, operation.input, operation.factor.get(), copy,
             bytes / spec.part_bytes() * spec.count);
  } else {
    copy_bytes(copy, operation.input, bytes);
  }
  message.posted = turn + 1;
}

// Calls that do not match never end. The watchdog then tells why.
Communicator::State Communicator::run_collective(const Operation& operation, std::uint64_t turn) {
  const auto message_of = [&](std::uint32_t rank) -> Message& {
    return shared_.member(rank).collectives.at(turn % 2);
  };
  if (Message& own = message_of(membership_.rank); own.posted <= turn) {
    shared_.give_back(own.block);
    post(own, operation, turn);
    ring_all();
  }
  std::vector<const std::byte*> inputs;
  std::optional<std::uint32_t> gone;
  for (std::uint32_t rank = 0; rank < membership_.size; ++rank) {
    meet(rank);
    const bool was_gone = is_gone(rank);
    if (was_gone) gone = rank;
    const Message& message = message_of(rank);
    if (message.posted == turn + 1 && message.spec.matches(operation.spec)) {
      inputs.push_back(shared_.bytes_of(message.block));
    } else if (was_gone) {
      throw_gone(rank);
    }
  }
  if (inputs.size() < membership_.size) return State::has_read_input;
  if (operation.spec.kind == CollectiveKind::init) release_unique_id(id_);

  constexpr std::uint64_t kWorthSharing = 256 << 10;
  if (operation.spec.kind != CollectiveKind::all_reduce || membership_.size <= 2 ||
      operation.spec.part_bytes() < kWorthSharing) {
    combine(operation, std::move(inputs));
  } else if (!reduce_together(operation, message_of(0), inputs)) {
    if (gone && !process_lives(shared_.member(*gone).doorbell.process)) throw_gone(*gone);
    return State::has_read_input;
  }
  return State::done;
}

// Returns false while another rank is still at a chunk.
bool Communicator::reduce_together(const Operation& operation, Message& first,
                                   const std::vector<const std::byte*>& inputs) {
  constexpr std::uint64_t kChunkElements = 64 << 10;
  const CollectiveSpec& spec = operation.spec;
  const std::uint64_t element_bytes = spec.part_bytes() / spec.count;
  const std::uint64_t chunks = (spec.count + kChunkElements - 1) / kChunkElements;
  std::byte* result = shared_.bytes_of(first.block);
  for (std::uint64_t chunk = 0; (chunk = first.claimed_chunks++) < chunks;) {
    const std::uint64_t offset = chunk * kChunkElements * element_bytes;
    std::vector<const std::byte*> parts = inputs;
    for (const std::byte*& part : parts) part += offset;
    reduce(spec.type, spec.reduction, parts, result + offset,
           std::min(kChunkElements, spec.count - chunk * kChunkElements));
    if (++first.reduced_chunks == chunks) ring_all();
  }
  if (first.reduced_chunks < chunks) return false;
  copy_bytes(operation.output, result, spec.part_bytes());
  return true;
}

void Communicator::combine(const Operation& operation, std::vector<const std::byte*> inputs) const {
  using enum CollectiveKind;
  const CollectiveSpec& spec = operation.spec;
  const std::uint64_t part = spec.part_bytes();
  if (spec.output_bytes(membership_.rank, membership_.size) == 0) return;
  if (spec.kind == broadcast || spec.kind == scatter) inputs = {inputs[spec.peer]};
  if (spec.kind == reduce_scatter || spec.kind == all_to_all || spec.kind == scatter) {
    for (const std::byte*& input : inputs) input += membership_.rank * part;
  }
  if (spec.reduces())
    return virtual_nccl::reduce(spec.type, spec.reduction, inputs, operation.output, spec.count);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    copy_bytes(operation.output + i * part, inputs[i], part);
}

Communicator::State Communicator::run_send(const Operation& operation, std::uint64_t turn) {
  const std::uint32_t peer = operation.spec.peer;
  SharedState::Mailbox& mailbox = shared_.mailbox(membership_.rank, peer);
  const auto message_at = [&](std::uint64_t number) -> Message& {
    return mailbox.messages.at(number % mailbox.messages.size());
  };
  const bool was_gone = is_gone(peer);
  const std::uint64_t received = mailbox.received;
  if (message_at(turn).posted <= turn) {
    for (std::uint64_t& next = sends_[peer].reclaimed; next < received; ++next)
      shared_.give_back(message_at(next).block);
    post(message_at(turn), operation, turn);
    ring(peer);
  }
  if (received > turn || is_buffered(operation.spec, turn, received)) return State::done;
  if (was_gone) throw_gone(peer);
  return State::has_read_input;
}

Communicator::State Communicator::run_receive(const Operation& operation, std::uint64_t turn) {
  const std::uint32_t peer = operation.spec.peer;
  SharedState::Mailbox& mailbox = shared_.mailbox(peer, membership_.rank);
  const Message& message = mailbox.messages.at(turn % mailbox.messages.size());
  const bool was_gone = is_gone(peer);
  if (message.posted != turn + 1 || !message.spec.matches(operation.spec)) {
    if (was_gone) throw_gone(peer);
    return State::waiting;
  }
  copy_bytes(operation.output, shared_.bytes_of(message.block), operation.spec.part_bytes());
  ++mailbox.received;
  ring(peer);
  return State::done;
}

}  // namespace streamsan::virtual_nccl
