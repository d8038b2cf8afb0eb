#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/findings/fix.h"
#include "events/access.h"
#include "events/frame.h"
#include "events/symbols.h"

namespace streamsan {

enum class Kind : std::uint8_t { race, hazard, sync, mismatch, bad_access };

// What --fail-on and suppressions select findings by.
enum class Category : std::uint8_t {
  race,
  mismatch,
  bad_access,
  possible,
  hazard,
  sync,
  masked,
  unchecked
};
inline constexpr std::array<std::string_view, 8> kCategoryNames{
    "race", "mismatch", "bad-access", "possible", "hazard", "sync", "masked", "unchecked"};
inline constexpr std::array<std::string_view, 5> kKindNames{"race", "hazard", "sync", "mismatch",
                                                            "bad-access"};
std::string_view name_of(Category category);
std::string_view name_of(Kind kind);
std::optional<Category> category_named(std::string_view name);

// Sorted.
using Ranks = std::vector<std::uint32_t>;
// "rank 1", "ranks 0, 2 and 4 to 7"
std::string describe(const Ranks& ranks);
void add_ranks(Ranks& ranks, const Ranks& more);

// One side of a finding.
struct AccessSite {
  // "read", "write", "use" (direction unknown), "alloc", "wait" or "sync". In a mismatch, "call" or
  // "skip", and `tensor` says what is called.
  std::string action;
  std::string op;
  StreamLabel stream;
  std::string tensor;
  Stack stack;
  Stack origin_stack;
  // Where the sides are in different processes: "rank 1", "ranks 0 to 2" or "process 4242".
  std::string process;
  Ranks ranks;

  bool operator==(const AccessSite&) const = default;
};

struct Memory {
  std::string description;
  Address address = 0;
  StreamLabel allocated_on;
  Stack allocated_at;
  Stack freed_at;

  bool operator==(const Memory&) const = default;
};

// Says which stream a finding's letter stands for.
struct LetteredStream {
  std::string letter;
  std::string name;
  bool is_made_there = false;  // or else first used
  Stack stack;

  bool operator==(const LetteredStream&) const = default;
};

// The installed package whose code is at fault. The name is empty if that is the user's own.
struct Package {
  std::string name;
  std::string version;

  bool operator==(const Package&) const = default;
};

inline std::string describe(const Package& package) {
  return package.version.empty() ? package.name : package.name + " " + package.version;
}

// A race that removing a hidden sync would open.
struct PreventedRace {
  std::vector<AccessSite> parties;
  bool certain = false;
  std::string fix;
  std::vector<std::string> other_syncs;  // the lines of hidden syncs that prevent it too
  std::uint64_t count = 1;
  std::vector<LetteredStream> streams;

  bool operator==(const PreventedRace&) const = default;
};

// A wait or a call of record_stream that would end a race, for programs that read the report.
struct Remedy {
  enum class Action : std::uint8_t { wait, record_stream };

  Action action = Action::wait;
  std::string stream;  // whose work is awaited
  std::string waiter;  // a stream or "host"; nothing for record_stream
  Frame before;

  bool operator==(const Remedy&) const = default;
};

constexpr const char* name_of(Remedy::Action action) {
  return action == Remedy::Action::wait ? "wait" : "record_stream";
}

// A race or hazard between other lines, which a fix of the finding ends too.
struct RelatedRace {
  std::vector<AccessSite> parties;
  bool certain = false;
  Remedy::Action ended_by = Remedy::Action::wait;
  Kind kind = Kind::race;

  bool operator==(const RelatedRace&) const = default;
};

inline constexpr std::string_view kOrderedByAnotherThread = "ordered-by-another-thread";

struct Finding {
  Kind kind = Kind::race;
  bool certain = false;
  std::string cause;  // a fixed word, such as "missing-wait"
  std::string message;
  std::string note;                 // what went wrong with the ordering that the program did try
  std::string fix;                  // all of `fixes`, where it has them
  std::vector<AccessSite> parties;  // in program order
  std::optional<Memory> memory;
  std::uint64_t count = 1;
  Ranks ranks;  // that had it, if the process is one of several
  // For a race or hazard.
  std::string group;       // names a cause that findings between other lines can share
  std::string wait_group;  // the group that its wait would give it
  Package package;
  std::vector<LetteredStream> streams;
  std::vector<Fix> fixes;
  std::vector<Remedy> remedies;
  std::vector<RelatedRace> related;
  // For a sync.
  std::uint64_t blocked_nanoseconds = 0;
  std::vector<PreventedRace> prevented;

  bool operator==(const Finding&) const = default;
};

// Work or ordering that was seen but could not be checked.
struct Unchecked {
  std::string cause;    // a gap's name
  std::string subject;  // the op, kernel or call, if there is one
  std::string what;
  Stack stack;
  std::uint64_t count = 1;

  bool operator==(const Unchecked&) const = default;
};

// A sync is of the category `masked` too, if it prevents a race.
Category category_of(const Finding& finding);
constexpr Category category_of_race(bool certain) {
  return certain ? Category::race : Category::possible;
}
inline Category category_of_related(const RelatedRace& race) {
  return race.kind == Kind::hazard ? Category::hazard : category_of_race(race.certain);
}

// "race", "possible race", "possible mismatch"
std::string title_of(const Finding& finding);

// Whether it is a hazard whose two accesses race if the threads are scheduled otherwise.
inline bool races_under_another_schedule(const Finding& finding) {
  return finding.cause == kOrderedByAnotherThread;
}

// Equal for parties on the same line, whichever line a finding shows for them.
std::string site_key(const AccessSite& party);

// Equal for findings of one kind between the same sites, in whichever order.
std::string sites_key(const Finding& finding);
// The same, but equal for all the findings of a group.
std::string fold_key(const Finding& finding);
// That of a race between the parties.
std::string fold_key(const std::vector<AccessSite>& parties);
std::string fold_key(const Unchecked& entry);

// For findings of one group: record_stream ends them only if it is called on each of the tensors.
void add_fixes_for_tensors(Finding& kept, const Finding& other);

// Counts `repeat` into `kept`. The graver of the two leads; returns whether that is `repeat`.
// The lists of related and prevented races are only joined, and need tidy().
bool fold(Finding& kept, Finding repeat);
void fold(PreventedRace& kept, const PreventedRace& repeat);

// Folds the finding's related and prevented races. Puts the worst prevented one first, and words
// the sync's note by it.
void tidy(Finding& finding);

// How much was seen. A report says no more than these numbers allow.
struct Coverage {
  std::uint64_t launches = 0;
  std::uint64_t launches_with_unknown_accesses = 0;
  std::uint64_t dropped_events = 0;
  std::uint64_t merged_accesses = 0;
  std::uint64_t pinned_buffers_exported = 0;
  std::uint64_t uncompiled_regions = 0;
  std::uint64_t suppressed = 0;
  std::uint64_t known_pytorch_races = 0;
  std::uint64_t failures = 0;  // the times that a problem came up

  bool operator==(const Coverage&) const = default;
};

struct CoverageCounter {
  const char* name;
  std::uint64_t Coverage::* member;
};
inline constexpr std::array kCoverageCounters{
    CoverageCounter{"launches", &Coverage::launches},
    CoverageCounter{"launches_with_unknown_accesses", &Coverage::launches_with_unknown_accesses},
    CoverageCounter{"dropped_events", &Coverage::dropped_events},
    CoverageCounter{"merged_accesses", &Coverage::merged_accesses},
    CoverageCounter{"pinned_buffers_exported", &Coverage::pinned_buffers_exported},
    CoverageCounter{"uncompiled_regions", &Coverage::uncompiled_regions},
    CoverageCounter{"suppressed", &Coverage::suppressed},
    CoverageCounter{"known_pytorch_races", &Coverage::known_pytorch_races},
    CoverageCounter{"failures", &Coverage::failures},
};

}  // namespace streamsan
