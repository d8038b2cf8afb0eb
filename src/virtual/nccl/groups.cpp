#include "virtual/nccl/groups.h"

#include <algorithm>

#include "virtual/runtime/gpu.h"

namespace streamsan::virtual_nccl {
namespace {

struct QueuedCall {
  std::shared_ptr<Rank> rank;
  Operation operation;
  StreamHandle stream;
};

struct Split {
  // Any rank may turn out to be its new communicator's first, so each brings an id.
  struct Offer {
    int color = 0;
    int key = 0;
    nccl::UniqueId id;
  };

  std::shared_ptr<Rank> parent;
  Offer own;
  Handle* created = nullptr;
  std::vector<Offer> offers;
};

struct Group {
  int depth = 0;
  std::vector<QueuedCall> calls;
  std::vector<Split> splits;
};

thread_local Group group;

void require_working(const Rank& rank) {
  const std::string failure = rank.communicator->failure();
  if (!failure.empty()) throw Failure{nccl::kRemoteError, failure};
}

// A replay runs on the stream that launches its graph.
void start(const std::vector<QueuedCall>& calls, std::optional<StreamHandle> replaying = {}) {
  std::vector<virtual_gpu::Exchange> exchanges;
  for (const QueuedCall& call : calls) {
    exchanges.push_back(call.rank->communicator->prepare(call.operation));
    exchanges.back().stream = replaying.value_or(call.stream);
  }
  const virtual_gpu::Tickets tickets = virtual_gpu::start_exchanges(std::move(exchanges));
  for (std::size_t i = 0; i < calls.size(); ++i) calls[i].rank->note_started({tickets[i]});
}

// The streams that one communicator launches on in a group.
struct RankLaunch {
  enum class Direction : std::uint8_t { to_rank, from_rank };

  void pass_order(Direction direction) const {
    if (rank->communicator->membership().size == 1) return;  // which only copies
    int current = 0;
    cudaGetDevice(&current);
    cudaSetDevice(static_cast<int>(rank->communicator->membership().device));
    for (const Handle handle : streams) {
      auto* stream = reinterpret_cast<cudaStream_t>(handle);
      const bool is_to_rank = direction == Direction::to_rank;
      cudaEventRecord(rank->event, is_to_rank ? stream : rank->stream);
      cudaStreamWaitEvent(is_to_rank ? rank->stream : stream, rank->event, 0);
    }
    cudaSetDevice(current);
  }

  Rank* rank;
  std::vector<Handle> streams;
};

void launch(const std::vector<QueuedCall>& calls) {
  using enum RankLaunch::Direction;
  std::vector<RankLaunch> launches;
  std::vector<StreamHandle> streams;
  for (const QueuedCall& call : calls) {
    auto own = std::ranges::find(launches, call.rank.get(), &RankLaunch::rank);
    if (own == launches.end()) own = launches.insert(own, {call.rank.get()});
    if (std::ranges::count(own->streams, call.stream.handle) == 0)
      own->streams.push_back(call.stream.handle);
    if (std::ranges::count(streams, call.stream) == 0) streams.push_back(call.stream);
  }
  for (const RankLaunch& each : launches) {
    if (each.streams.size() > 1) each.pass_order(to_rank);
    each.pass_order(from_rank);
  }
  std::vector<QueuedCall> eager;
  std::map<Handle, std::vector<QueuedCall>> captured;
  for (const QueuedCall& call : calls) {
    const bool is_captured = virtual_gpu::is_capturing(call.stream.handle);
    (is_captured ? captured[call.stream.handle] : eager).push_back(call);
  }
  for (const auto& [stream, node] : captured)
    virtual_gpu::add_graph_node(stream, [node](StreamHandle replaying) { start(node, replaying); });
  if (!eager.empty()) start(eager);
  for (const StreamHandle stream : streams) collectives::take_kernel(stream, false);
  for (const RankLaunch& each : launches) {
    each.pass_order(to_rank);
    if (each.streams.size() > 1) each.pass_order(from_rank);
  }
}

void join_child(const Split& split) {
  const Membership& parent = split.parent->communicator->membership();
  std::vector<std::uint32_t> members;
  for (std::uint32_t rank = 0; rank < parent.size; ++rank) {
    if (split.offers[rank].color == split.own.color) members.push_back(rank);
  }
  std::ranges::stable_sort(members, {}, [&](std::uint32_t rank) { return split.offers[rank].key; });
  if (split.own.color == nccl::kNoColor || members[0] != parent.rank)
    release_unique_id(split.own.id);
  if (split.own.color == nccl::kNoColor) return;
  *split.created =
      new_rank(split.offers[members[0]].id, static_cast<int>(members.size()),
               static_cast<int>(std::ranges::find(members, parent.rank) - members.begin()),
               static_cast<int>(parent.device));
}

void run_splits(std::vector<Split> splits) {
  std::vector<virtual_gpu::Exchange> exchanges;
  for (Split& split : splits) {
    Communicator& parent = *split.parent->communicator;
    split.offers.resize(parent.membership().size);
    exchanges.push_back(parent.prepare({{.kind = CollectiveKind::split, .count = sizeof split.own},
                                        reinterpret_cast<const std::byte*>(&split.own),
                                        reinterpret_cast<std::byte*>(split.offers.data())}));
  }
  virtual_gpu::wait_for(virtual_gpu::start_exchanges(std::move(exchanges)),
                        virtual_gpu::Patience::endless);
  for (const Split& split : splits) {
    require_working(*split.parent);
    if (split.parent->communicator->is_closed())
      throw Failure{nccl::kInvalidUsage, "the communicator was aborted"};
    join_child(split);
  }
}

void launch_unless_grouped() {
  if (group.depth > 0) return;
  Group ended = std::exchange(group, {});
  if (!ended.calls.empty()) launch(ended.calls);
  if (!ended.splits.empty()) run_splits(std::move(ended.splits));
}

}  // namespace

void begin_group() { ++group.depth; }

void end_group() {
  if (group.depth == 0) throw Failure{nccl::kInvalidUsage, "ncclGroupEnd without ncclGroupStart"};
  --group.depth;
  launch_unless_grouped();
}

void discard_group() {
  if (group.depth == 1) group = {1};
  end_group();
}

void add_collective(const nccl::Arguments& arguments) {
  const std::shared_ptr<Rank> rank = rank_of(arguments.communicator);
  const Membership& member = rank->communicator->membership();
  Operation operation{arguments.spec(), static_cast<const std::byte*>(arguments.input),
                      static_cast<std::byte*>(arguments.output)};
  const CollectiveSpec& spec = operation.spec;
  require_working(*rank);
  require_argument(spec.type != ElementType::unknown, "data type");
  require_argument(spec.peer < member.size, "root or peer");
  require_argument(
      (operation.input != nullptr || spec.input_bytes(member.rank, member.size) == 0) &&
          (operation.output != nullptr || spec.output_bytes(member.rank, member.size) == 0),
      "buffer");
  if (spec.reduction == Reduction::premultiplied_sum) {
    require_argument(rank->factors.contains(arguments.reduction), "reduction");
    operation.factor = rank->factors[arguments.reduction];
  }
  if (spec.count == 0 && !spec.is_point_to_point()) return;
  group.calls.push_back({rank, std::move(operation), {arguments.stream, member.device}});
  launch_unless_grouped();
}

void add_split(Handle parent, int color, int key, Handle* created) {
  require_argument(created != nullptr, "place for the new communicator");
  *created = 0;
  group.splits.push_back({rank_of(parent), {color, key, new_unique_id()}, created});
  launch_unless_grouped();
}

}  // namespace streamsan::virtual_nccl
