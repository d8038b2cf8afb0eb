#pragma once

#include <map>
#include <set>

#include "core/analysis.h"

namespace streamsan {

// Counts and times the calls that block the host, by line. It also checks the program as it would
// be without its hidden syncs, to learn which of them keep a race away.
class SyncFinder final : private ConflictSink {
 public:
  SyncFinder(const Symbols& symbols, Suppressions& suppressions, FindingLog::Listener listener)
      : symbols_(symbols), suppressions_(suppressions), listener_(std::move(listener)) {}

  template <class Concrete>
  void handle(const Concrete& event) {
    if constexpr (!kIsOneOf<Concrete, FrameDefined, StackDefined, NameDefined>) {
      without_hidden_syncs_.handle(event);
    }
  }
  void handle(const HostBlocked& event);
  void handle(const SyncEnded& event);

  [[nodiscard]] const std::vector<Finding>& findings() const { return findings_; }
  [[nodiscard]] std::uint64_t suppressed() const { return suppressed_.size(); }

 private:
  using Identity = std::tuple<Blocker, bool, NameId, StackId, StackId>;
  static constexpr std::size_t kSuppressed = SIZE_MAX;

  struct Line {
    std::string location;
    VectorClock covered;  // all that its hidden syncs have waited for
    std::set<std::size_t> findings;
  };
  struct Episode {
    std::size_t finding = kSuppressed;
    Line* line = nullptr;
  };

  Episode file(const HostBlocked& event);

  void found(const Race& race) override;
  void found(const LuckyFree& /*hazard*/) override {}
  void found(const EmptyWait& /*hazard*/) override {}
  void found(const StaleReplay& /*replay*/) override {}

  const Symbols& symbols_;
  Suppressions& suppressions_;
  FindingLog::Listener listener_;
  Analysis without_hidden_syncs_{*this};
  std::vector<Finding> findings_;
  std::map<Identity, Episode> by_identity_;
  std::map<std::string, std::size_t> by_site_;
  std::map<std::string, Line> lines_;
  HashMap<ThreadId, Episode> latest_;
  std::set<std::string> suppressed_;
  std::set<std::tuple<StackId, StackId, std::size_t>> races_seen_;
};

}  // namespace streamsan
