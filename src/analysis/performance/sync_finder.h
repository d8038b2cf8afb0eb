#pragma once

#include <list>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "analysis/performance/gains.h"
#include "analysis/race_detector.h"

namespace streamsan {

// Counts and times the calls that block the host, by line. It also checks the program as it would
// be without its hidden syncs, to learn which of them keep a race away.
class SyncFinder final : private ConflictSink {
 public:
  // `is_sought` says that the sync is a finding in itself. Otherwise it matters only for the races
  // that it prevents.
  using Listener = std::function<void(Finding sync, bool is_sought)>;
  struct Cursor {
    Gains counts;
    Gains times;
    Gains preventions;
  };

  // The listener gets each sync that is sought, and each prevented race, when it is new.
  SyncFinder(const Symbols& symbols, Suppressions& suppressions, bool seeks_syncs,
             Listener listener)
      : symbols_(symbols),
        suppressions_(suppressions),
        seeks_syncs_(seeks_syncs),
        listener_(std::move(listener)) {}

  template <class Concrete>
  void handle(const Concrete& event) {
    // Only races matter here, and those do not depend on hand-offs.
    if constexpr (!kIsOneOf<Concrete, FrameDefined, StackDefined, NameDefined> &&
                  !kIsHandOff<Concrete>) {
      without_hidden_syncs_.handle(event);
    }
  }
  void handle(const HostBlocked& event);
  void handle(const SyncEnded& event);

  // Gives `take` what has come since the cursor, which moves on.
  void take_news(Cursor& cursor, const Listener& take) const;
  [[nodiscard]] std::uint64_t suppressed_syncs() const { return suppressed_syncs_.size(); }
  [[nodiscard]] std::uint64_t suppressed_races() const { return suppressed_races_.size(); }

 private:
  struct Sync {
    Finding finding;
    bool is_sought = false;
  };
  struct Line {
    std::string location;
    VectorClock covered;              // all that its hidden syncs have waited for
    std::uint64_t last_sequence = 0;  // of the latest of them
    std::vector<std::size_t> syncs;
  };
  using Lines = std::list<Line>;
  struct Episode {
    std::size_t sync = 0;
    Lines::iterator line;
  };
  struct Prevention {
    std::size_t sync = 0;
    PreventedRace race;
    std::uint64_t last_sequence = 0;  // a launch counts once, however many tensors clash
  };
  using SyncIdentity = std::tuple<Blocker, bool, NameId, StackId, StackId>;
  using RaceIdentity = std::tuple<StackId, StackId, bool, std::vector<const Line*>>;

  Episode file(const HostBlocked& event);
  const Episode* latest_of(ThreadId thread) const;
  void set_latest(ThreadId thread, Episode episode);
  [[nodiscard]] std::vector<const Line*> lines_ordering(const Actor& earlier) const;
  // Returns the preventions that such a race counts for.
  std::vector<std::size_t> file(const Race& race, const std::vector<const Line*>& lines);

  void found(const Race& race) override;
  void found(const LuckyFree& /*hazard*/) override {}
  void found(const EmptyWait& /*hazard*/) override {}
  void found(const StaleReplay& /*replay*/) override {}

  const Symbols& symbols_;
  PythonSources sources_;
  Suppressions& suppressions_;
  bool seeks_syncs_;
  Listener listener_;
  RaceDetector without_hidden_syncs_{*this};
  // Serials only grow, so each ordering above this one is a capture's.
  std::uint64_t last_serial_before_captures_ = Ordering().serial();

  std::vector<Sync> syncs_;
  std::map<SyncIdentity, Episode> episodes_;
  std::unordered_map<std::string, std::size_t> syncs_by_site_;
  Lines lines_;  // the one with the latest hidden sync first
  std::unordered_map<std::string, Lines::iterator> lines_by_site_;
  VectorClock covered_;  // by any line
  // Old recordings tell of no thread's end, so those that have not blocked for long are forgotten.
  HashMap<ThreadId, Episode> latest_;
  HashMap<ThreadId, Episode> aging_;

  std::vector<Prevention> preventions_;
  std::map<RaceIdentity, std::vector<std::size_t>> preventions_by_identity_;
  std::map<std::pair<std::size_t, std::string>, std::size_t> preventions_by_sites_;
  std::unordered_set<std::string> suppressed_syncs_;
  std::unordered_set<std::string> suppressed_races_;
};

}  // namespace streamsan
