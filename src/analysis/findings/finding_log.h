#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/findings/bad_access.h"
#include "analysis/findings/finding.h"
#include "analysis/findings/gap_log.h"
#include "analysis/findings/python_source.h"
#include "analysis/findings/remedies.h"
#include "analysis/findings/suppressions.h"
#include "analysis/races/conflict.h"

namespace streamsan {

// Folds conflicts into findings, and groups the races that one fix ends. A conflict that repeats
// builds no text.
class FindingLog final : public ConflictSink {
 public:
  // Called when a finding is new, and again if it turns from possible to certain.
  using Listener = std::function<void(const Finding&)>;
  // Called each time that a race is counted, with its two events' places among all.
  using RaceListener = std::function<void(const Finding&, std::uint64_t, std::uint64_t)>;

  FindingLog(const Symbols& symbols, Suppressions suppressions, Listener listener)
      : symbols_(symbols), suppressions_(std::move(suppressions)), listener_(std::move(listener)) {}

  void on_each_race(RaceListener listener) { race_listener_ = std::move(listener); }

  void found(const Race& race) override;
  void found(const LuckyFree& hazard) override;
  void found(const LuckyOrder& hazard) override;
  void found(const EmptyWait& hazard) override;
  void found(const StaleReplay& replay) override;
  void found(const BadAccess& access);
  void unchecked(const GapNoted& gap) override { gaps_.add(gap); }

  [[nodiscard]] const std::vector<Finding>& findings() const { return findings_; }
  [[nodiscard]] const Suppressions& suppressions() const { return suppressions_; }
  [[nodiscard]] const GapLog& gaps() const { return gaps_; }
  GapLog& gaps() { return gaps_; }
  Remedies& remedies() { return remedies_; }
  Suppressions& suppressions() { return suppressions_; }
  [[nodiscard]] std::uint64_t suppressed() const { return suppressed_.size() + gaps_.suppressed(); }
  [[nodiscard]] std::uint64_t known_pytorch_races() const { return known_pytorch_races_.size(); }

 private:
  enum class Type : std::uint8_t {
    race,
    lucky_free,
    lucky_order,
    empty_wait,
    stale_replay,
    reused_replay,
    bad_access,
  };
  using Place = std::tuple<NameId, StackId, StackId>;
  struct Identity {
    Type type;
    bool certain;
    Place first;
    Place second;
    StackId allocated_at{};  // of a freed tensor, as each such line needs a fix of its own

    auto operator<=>(const Identity&) const = default;
  };
  static constexpr std::size_t kSuppressed = SIZE_MAX;

  static Place place(const Source& source) {
    return {source.op, source.stack, source.origin_stack};
  }

  // What is known of the conflicts with one identity.
  struct Entry {
    std::optional<std::size_t> finding;  // its own, or kSuppressed
    Proof proof;
    std::set<std::size_t> related_to;
  };

  template <class Conflict>
  void add(const Conflict& conflict, const Identity& identity, std::uint64_t sequence);
  // Returns whether the race is counted with another finding, whose fix ends it too.
  bool add_as_related(const Race& race, Entry& entry);
  bool is_left_out(const Finding& finding);
  // Sets the entry's finding, and gives whether that is news.
  bool file(Finding finding, Entry& entry);
  // Returns false if this event was counted already.
  bool count(std::size_t finding, std::uint64_t sequence);
  void count(std::size_t finding, const Race& race);

  const Symbols& symbols_;
  Suppressions suppressions_;
  Listener listener_;
  RaceListener race_listener_;
  std::vector<Finding> findings_;
  std::vector<std::uint64_t> last_counted_;  // a launch counts once, however many tensors clash
  Remedies remedies_{symbols_};
  PythonSources sources_;
  GapLog gaps_{symbols_, suppressions_};
  std::map<Identity, Entry> by_identity_;
  std::map<std::string, std::size_t> by_sites_;
  std::set<std::pair<std::size_t, std::string>> related_;  // each finding's, by their sites
  std::set<std::string> needed_waits_;
  std::set<std::string> suppressed_;
  std::set<std::string> known_pytorch_races_;
};

}  // namespace streamsan
