#include "analysis/ranks/mismatches.h"

#include <fmt/format.h>

#include "base/text.h"

namespace streamsan {
namespace {

using Channel = Schedule::Channel;
using Call = Schedule::Call;

constexpr std::string_view kAwaitsFirstUse = "waits for the first use of another group";

// The rank in the job. A process that is several ranks has only the communicator's.
std::uint32_t shown_rank(const Channel& channel, std::uint32_t side) {
  const Schedule::Member* member = channel.member_of(side);
  if (member == nullptr || !member->process->rank) return channel.rank_of(side);
  const auto is_same_process = [&](const auto& other) {
    return other.second.process == member->process;
  };
  return std::ranges::count_if(channel.communicator->members, is_same_process) == 1
             ? *member->process->rank
             : channel.rank_of(side);
}

void set_ranks(AccessSite& party, Ranks ranks) {
  party.ranks = std::move(ranks);
  party.process = describe(party.ranks);
}

AccessSite party_of(const Channel& channel, std::uint32_t side, const Call& call) {
  AccessSite party = channel.member_of(side)->process->party_at(call.site, "call");
  set_ranks(party, {shown_rank(channel, side)});
  CollectiveSpec shown = call.spec;
  if (shown.has_root()) shown.peer = shown_rank(channel, shown.peer);
  party.tensor = call.is_barrier ? "barrier" : describe(shown);
  if (channel.is_messages && channel.member_of(1 - side) != nullptr) {
    party.tensor +=
        fmt::format(" {} rank {}", side == 0 ? "to" : "from", shown_rank(channel, 1 - side));
  } else if (call.spec.kind == CollectiveKind::init && !party.op.empty()) {
    party.tensor = party.op + ", the first use of its group";
  }
  return party;
}

// Ranks that do the same on the same line share a side.
void add_party(std::vector<AccessSite>& parties, const AccessSite& party) {
  const auto same = std::ranges::find_if(parties, [&](const AccessSite& other) {
    return other.tensor == party.tensor && site_key(other) == site_key(party);
  });
  if (same == parties.end()) return parties.push_back(party);
  add_ranks(same->ranks, party.ranks);
  if (!same->ranks.empty()) same->process = describe(same->ranks);
}

std::vector<AccessSite> callers_of(const Channel& channel, std::uint64_t sequence) {
  std::vector<AccessSite> parties;
  for (const auto& [side, calls] : channel.sides) {
    if (const Call* call = calls.find(sequence)) add_party(parties, party_of(channel, side, *call));
  }
  return parties;
}

Ranks ranks_of(std::span<const AccessSite> parties) {
  Ranks ranks;
  for (const AccessSite& party : parties) add_ranks(ranks, party.ranks);
  return ranks;
}

Finding mismatch(std::string cause, std::vector<AccessSite> parties) {
  Finding finding{.kind = Kind::mismatch, .certain = true, .cause = std::move(cause)};
  finding.ranks = ranks_of(parties);
  finding.parties = std::move(parties);
  return finding;
}

// "rank 1 calls", "ranks 1 and 2 call"
std::string doing(const Ranks& ranks, std::string_view verb, std::string_view adverb = {}) {
  return fmt::format("{} {}{}{}", describe(ranks), adverb, verb, ranks.size() == 1 ? "s" : "");
}

struct Difference {
  const char* cause;
  const char* subject;
};

bool are_other_collectives(const Call& a, const Call& b) {
  return (a.spec.kind != b.spec.kind || a.is_barrier != b.is_barrier) &&
         !a.spec.is_point_to_point();
}

Difference difference_of(const Call& first, const Call& second) {
  if (are_other_collectives(first, second)) return {"different-collective", "collective"};
  const CollectiveSpec& a = first.spec;
  const CollectiveSpec& b = second.spec;
  if (a.type != b.type) return {"different-type", "element type"};
  if (a.count != b.count) return {"different-count", "count"};
  if (a.reduction != b.reduction) return {"different-reduction", "reduction"};
  return {"different-root", "root"};
}

// What a rank does instead of a call that it skips.
AccessSite skipper_of(const Channel& channel, const Simulation::Obstacle& obstacle,
                      const Simulation& simulation) {
  const Schedule::Host* host = simulation.host_of(channel, obstacle.side);
  const Schedule::Member* member = channel.member_of(obstacle.side);
  if (host == nullptr) {
    return {.action = "skip",
            .tensor = "never uses the group",
            .process = fmt::format("rank {} of the group", channel.rank_of(obstacle.side))};
  }
  SiteId site = member != nullptr ? member->last_call : SiteId{};
  std::string deed = is_set(site) ? "exits, and this was its last call" : "exits";
  if (member != nullptr && member->has_left) {
    site = member->left_at;
    deed = "destroys the communicator";
  } else if (!host->waits.empty()) {
    site = host->waits.begin()->second.site;
    deed = kAwaitsFirstUse;
  }
  AccessSite party = host->process->party_at(site, "skip");
  party.tensor = std::move(deed);
  if (member != nullptr) set_ranks(party, {shown_rank(channel, obstacle.side)});
  return party;
}

// The call of the process that the channel's operation holds up.
std::optional<AccessSite> call_of(const Process* process, const Link& link) {
  for (const auto& [side, calls] : link.channel->sides) {
    const Call* call = calls.find(link.sequence);
    if (call != nullptr && link.channel->member_of(side)->process == process)
      return party_of(*link.channel, side, *call);
  }
  return std::nullopt;
}

bool is_send(const AccessSite& party) { return party.tensor.starts_with("send "); }

void explain_crossing(Finding& finding, std::span<const Link> cycle) {
  const bool has_messages =
      std::ranges::any_of(cycle, [](const Link& link) { return link.channel->is_messages; });
  const std::string ranks = describe(finding.ranks);
  finding.message = finding.certain ? fmt::format("{} wait for each other for ever", ranks)
                                    : fmt::format("{} may wait for each other for ever", ranks);
  if (finding.ranks.size() == 1) finding.message = ranks + " waits for itself";
  if (!has_messages) {
    finding.note = finding.certain
                       ? "they use their communicators in different orders"
                       : "they use their communicators in different orders, which NCCL does not "
                         "promise to survive, even on separate streams";
    finding.fix = "call the collectives of different groups in the same order on all ranks";
    return;
  }
  finding.note =
      std::ranges::any_of(finding.parties, is_send) && !finding.certain
          ? "this works only while NCCL buffers a send, which it does for small ones"
          : "a send or receive ends only with its counterpart, which is queued behind it";
  finding.fix =
      "give the sends and receives the same order on both sides,\n"
      "or start them together with batch_isend_irecv";
}

// The first message between two ranks makes a communicator of its own, so that a rank which waits
// there for its peer looks as if it skipped what the peer does instead.
Finding diagnose_lone_message(std::vector<AccessSite> others, AccessSite caller) {
  const bool receives = caller.op.starts_with("c10d::recv");
  const char* what = receives ? "send" : "receive";
  const Ranks odd = ranks_of(others);
  for (AccessSite& other : others) {
    other.action = "skip";
    other.tensor = "waits here instead, for " + other.tensor;
  }
  caller.action = "call";
  caller.tensor = fmt::format("the first {} between two ranks", receives ? "receive" : "send");
  others.insert(others.begin(), caller);
  Finding finding = mismatch(fmt::format("skipped-{}", what), std::move(others));
  finding.message =
      fmt::format("{} a {} that {} waits for",
                  odd.size() == 1 ? doing(odd, "skip") : "a rank skips", what, caller.process);
  finding.fix = fmt::format("give the call at {} its {}, or leave it out",
                            short_location(caller.stack), what);
  return finding;
}

}  // namespace

Finding diagnose_disagreement(const Channel& channel, std::uint64_t sequence) {
  struct Opinion {
    const Call* call;
    std::vector<AccessSite> parties;
  };
  std::vector<Opinion> opinions;
  for (const auto& [side, calls] : channel.sides) {
    const Call* call = calls.find(sequence);
    if (call == nullptr) continue;
    auto opinion = std::ranges::find_if(
        opinions, [&](const Opinion& other) { return other.call->matches(*call); });
    if (opinion == opinions.end()) opinion = opinions.insert(opinion, {call});
    add_party(opinion->parties, party_of(channel, side, *call));
  }
  const auto votes = [](const Opinion& opinion) { return ranks_of(opinion.parties).size(); };
  std::ranges::stable_sort(opinions, std::greater(), votes);
  std::vector<AccessSite> parties;
  for (const Opinion& opinion : opinions)
    parties.insert(parties.end(), opinion.parties.begin(), opinion.parties.end());
  const Ranks most = ranks_of(opinions.at(0).parties);
  const Ranks odd = ranks_of(std::span(parties).subspan(opinions[0].parties.size()));
  const auto [cause, subject] = difference_of(*opinions[0].call, *opinions.at(1).call);

  Finding finding = mismatch(cause, std::move(parties));
  const bool is_other_call = are_other_collectives(*opinions[0].call, *opinions[1].call);
  finding.message =
      fmt::format("{} another {} than {}", doing(odd, is_other_call ? "call" : "give"), subject,
                  describe(most));
  if (odd == most)
    finding.message =
        fmt::format("{} itself another {} than it receives", doing(odd, "send"), subject);
  const bool is_other_line = site_key(finding.parties[0]) != site_key(finding.parties.back());
  if (is_other_line && !channel.is_messages) {
    finding.note =
        "NCCL pairs collectives by their order alone, so a rank may have skipped or added a call";
  }
  finding.fix = channel.is_messages ? "give the send and its receive the same count and type"
                : is_other_call     ? "make all ranks call the same collectives in the same order"
                                    : fmt::format("give the same {} on all ranks", subject);
  if (finding.parties[0].op.find("alltoall") != std::string::npos && channel.is_messages)
    finding.fix = "make each rank's output split sizes what the others' input split sizes send it";
  return finding;
}

Finding diagnose_skip(const Channel& channel, const Simulation& simulation) {
  const std::uint64_t sequence = simulation.ended(channel);
  std::vector<AccessSite> parties = callers_of(channel, sequence);
  const Ranks waiting = ranks_of(parties);
  std::vector<AccessSite> skippers;
  for (std::uint32_t side = 0; side < channel.side_count(); ++side) {
    const auto obstacle = simulation.obstacle_of(channel, side);
    if (!obstacle || !obstacle->is_missing) continue;
    std::optional<AccessSite> instead;
    if (obstacle->next != nullptr) {
      instead = call_of(simulation.host_of(channel, side)->process,
                        {obstacle->next, simulation.ended(*obstacle->next)});
    }
    if (instead) {
      instead->action = "skip";
      instead->tensor = "waits here instead, for " + instead->tensor;
    }
    add_party(skippers, instead ? *instead : skipper_of(channel, *obstacle, simulation));
  }
  if (skippers.size() == 1 && skippers[0].tensor == kAwaitsFirstUse &&
      (skippers[0].op.starts_with("c10d::recv") || skippers[0].op.starts_with("c10d::send")))
    return diagnose_lone_message(std::move(parties), skippers[0]);
  const Ranks odd = ranks_of(skippers);
  const std::string line = parties.empty() ? "" : short_location(parties[0].stack);
  parties.insert(parties.end(), skippers.begin(), skippers.end());
  const char* what = !channel.is_messages                   ? "collective"
                     : channel.find(0, sequence) != nullptr ? "receive"
                                                            : "send";
  Finding finding = mismatch(fmt::format("skipped-{}", what), std::move(parties));
  finding.message =
      fmt::format("{} a {} that {} for", odd.empty() ? "a rank skips" : doing(odd, "skip"), what,
                  doing(waiting, "wait"));
  finding.fix = channel.is_messages
                    ? fmt::format("give the call at {} its {}, or leave it out", line, what)
                    : fmt::format("make all ranks of the group reach {}, or none", line);
  return finding;
}

Finding diagnose_cycle(std::span<const Link> cycle, const Simulation& simulation, bool is_certain) {
  const auto is_missing = [](const Link& link) { return link.obstacle.is_missing; };
  if (std::ranges::count_if(cycle, is_missing) == 1)
    return diagnose_skip(*std::ranges::find_if(cycle, is_missing)->channel, simulation);
  // Each rank's two calls, in its own order.
  std::vector<AccessSite> parties;
  for (std::size_t i = 0; i < cycle.size(); ++i) {
    const Link& link = cycle[i];
    const std::uint32_t side = link.obstacle.side;
    const Process* process = simulation.host_of(*link.channel, side)->process;
    if (const auto first = call_of(process, cycle[(i + 1) % cycle.size()]))
      parties.push_back(*first);
    if (const Call* second = link.channel->find(side, link.sequence))
      parties.push_back(party_of(*link.channel, side, *second));
  }
  const auto repeats = std::ranges::unique(parties);
  parties.erase(repeats.begin(), repeats.end());
  std::ranges::stable_sort(parties, {}, &AccessSite::ranks);
  Finding finding = mismatch("crossed-order", std::move(parties));
  finding.certain = is_certain;
  explain_crossing(finding, cycle);
  return finding;
}

Finding diagnose_lone_start(const Schedule::Host& host, const WaitBegan& wait) {
  AccessSite party = host.process->party_at(wait.site, "call");
  party.tensor = party.op + ", the first use of its group";
  Finding finding = mismatch("skipped-collective", {party});
  finding.message =
      fmt::format("the group's first rank skips a call that {} waits for", party.process);
  finding.note = "all other ranks have ended, or wait for ever themselves";
  finding.fix =
      fmt::format("make all ranks of the group reach {}, or none", short_location(party.stack));
  return finding;
}

std::string describe_unfinished(const Channel& channel, std::uint64_t sequence) {
  const std::vector<AccessSite> callers = callers_of(channel, sequence);
  Ranks behind;
  for (std::uint32_t side = 0; side < channel.side_count(); ++side) {
    if (channel.find(side, sequence) == nullptr && channel.member_of(side) != nullptr)
      add_ranks(behind, {shown_rank(channel, side)});
  }
  if (callers.empty() || behind.empty()) return {};
  return fmt::format("when the job stopped, {} had yet to {} {} at {}", describe(behind),
                     channel.is_messages ? "answer the call of" : "join the call of",
                     describe(ranks_of(callers)), short_location(callers[0].stack));
}

}  // namespace streamsan
