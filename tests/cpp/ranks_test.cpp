// Mismatches between ranks, from their steps alone.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "analysis/ranks/job_checker.h"

namespace streamsan {
namespace {

using enum CollectiveKind;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr CommunicatorId kFirst{1};
constexpr CommunicatorId kSecond{2};
constexpr ThreadId kThread{1};
constexpr std::uint64_t kLarge = 1 << 24;

// One rank's program, with one stream.
class Rank {
 public:
  Rank(std::uint32_t rank, std::uint32_t size)
      : steps{JobJoined{JobId{1}, rank, size}}, rank_(rank) {
    for (const CommunicatorId id : {kFirst, kSecond})
      steps.emplace_back(CommunicatorJoined{id, rank, size});
  }

  Rank& call(CollectiveSpec spec, CommunicatorId communicator = kFirst) {
    std::vector<TaskId> after = last();
    steps.emplace_back(TaskQueued{TaskId{++tasks_}, StreamId{1}, std::move(after)});
    steps.emplace_back(CollectiveCalled{TaskId{tasks_}, communicator, rank_, spec, 0, {}, kThread});
    return *this;
  }
  Rank& message(CollectiveKind kind, std::uint32_t peer, std::uint64_t count) {
    return call({.kind = kind, .count = count, .peer = peer});
  }
  Rank& block() {
    steps.emplace_back(WaitBegan{kThread, last()});
    return *this;
  }
  Rank& end(bool has_failed = false) {
    steps.emplace_back(ProcessEnded{has_failed});
    return *this;
  }

  std::vector<Step> steps;

 private:
  [[nodiscard]] std::vector<TaskId> last() const {
    return tasks_ > 0 ? std::vector{TaskId{tasks_}} : std::vector<TaskId>{};
  }

  std::uint32_t rank_;
  std::uint64_t tasks_ = 0;
};

std::vector<std::string> verdicts_in_one_order(const std::vector<Rank>& ranks, unsigned seed) {
  JobChecker checker;
  std::vector<std::size_t> turns;
  for (const Rank& rank : ranks)
    turns.insert(turns.end(), rank.steps.size(), checker.add_process());
  std::ranges::shuffle(turns, std::mt19937(seed));
  std::vector<std::string> verdicts;
  const auto add = [&](const std::vector<Mismatch>& mismatches) {
    for (const Mismatch& each : mismatches)
      verdicts.push_back(each.finding.cause + (each.finding.certain ? ": " : "? ") +
                         each.finding.message);
  };
  std::vector<std::size_t> taken(ranks.size());
  for (const std::size_t rank : turns) {
    checker.handle(rank, ranks[rank].steps[taken[rank]++]);
    add(checker.collectives.take_mismatches());
  }
  add(checker.collectives.deadlocks());
  return verdicts;
}

// They must not depend on which rank is faster.
std::vector<std::string> verdicts(const std::vector<Rank>& ranks) {
  const std::vector<std::string> first = verdicts_in_one_order(ranks, 0);
  for (unsigned seed = 1; seed < 50; ++seed) EXPECT_EQ(verdicts_in_one_order(ranks, seed), first);
  return first;
}

constexpr CollectiveSpec kSum{.kind = all_reduce, .count = 8};

TEST(Ranks, TheMinorityIsTheOddOne) {
  EXPECT_THAT(verdicts({Rank(0, 3).call({.kind = all_reduce, .count = 4}), Rank(1, 3).call(kSum),
                        Rank(2, 3).call(kSum)}),
              ElementsAre("different-count: rank 0 gives another count than ranks 1 and 2"));
}

TEST(Ranks, ASlowRankIsNoFinding) {
  EXPECT_THAT(verdicts({Rank(0, 2).call(kSum).call(kSum).block(), Rank(1, 2)}), IsEmpty());
}

TEST(Ranks, ARankThatEndsHasSkippedTheRest) {
  EXPECT_THAT(verdicts({Rank(0, 2).call(kSum).call(kSum).block(), Rank(1, 2).call(kSum).end()}),
              ElementsAre("skipped-collective: rank 1 skips a collective that rank 0 waits for"));
}

TEST(Ranks, ARankThatCrashedIsNotToBlame) {
  EXPECT_THAT(verdicts({Rank(0, 2).call(kSum).block(), Rank(1, 2).end(true)}), IsEmpty());
}

TEST(Ranks, CommunicatorsInCrossedOrderDeadlock) {
  EXPECT_THAT(verdicts({Rank(0, 2).call(kSum).call(kSum, kSecond),
                        Rank(1, 2).call(kSum, kSecond).call(kSum)}),
              ElementsAre("crossed-order: ranks 0 and 1 wait for each other for ever"));
}

TEST(Ranks, SendingFirstOnBothSidesWorksOnlyForSmallLaterMessages) {
  const auto exchange = [](std::uint64_t count) {
    std::vector ranks{Rank(0, 2).message(send, 1, 1).message(receive, 1, 1),
                      Rank(1, 2).message(receive, 0, 1).message(send, 0, 1)};
    for (const std::uint32_t rank : {0, 1})
      ranks[rank].message(send, 1 - rank, count).message(receive, 1 - rank, count);
    return verdicts(ranks);
  };
  EXPECT_THAT(exchange(8),
              ElementsAre("crossed-order? ranks 0 and 1 may wait for each other for ever"));
  EXPECT_THAT(exchange(kLarge),
              ElementsAre("crossed-order: ranks 0 and 1 wait for each other for ever"));
}

TEST(Ranks, APipelineIsNoFinding) {
  std::vector ranks{Rank(0, 3), Rank(1, 3), Rank(2, 3)};
  for (int batch = 0; batch < 12; ++batch) {
    ranks[0].message(send, 1, kLarge);
    ranks[1].message(receive, 0, kLarge).message(send, 2, 8);
    ranks[2].message(receive, 1, 8);
  }
  for (Rank& rank : ranks) rank.call(kSum).end();
  EXPECT_THAT(verdicts(ranks), IsEmpty());
}

}  // namespace
}  // namespace streamsan
