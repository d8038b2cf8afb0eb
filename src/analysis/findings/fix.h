#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "events/frame.h"

namespace streamsan {

// One way to end a finding.
struct Fix {
  enum class Action : std::uint8_t {
    wait,  // of the later access's stream, for the earlier one's
    sync,  // of the host, for the same
    record_stream,
    copy,
    other,
  };
  // What came of replaying a recording with the fix made.
  enum class Replay : std::uint8_t { not_tried, ends_race, race_remains, inconclusive };

  // The program's line that the code goes before or after.
  struct Anchor {
    Frame frame;
    bool is_after = false;

    bool operator==(const Anchor&) const = default;
  };
  // Only for code that can be pasted as it is.
  struct Insertion {
    std::uint32_t line = 0;  // that the code's first line will be, in the anchor's file
    std::string indentation;

    bool operator==(const Insertion&) const = default;
  };

  Action action = Action::other;
  std::string text;
  std::string code;
  std::optional<Anchor> anchor;
  std::optional<Insertion> insertion;
  Replay replay = Replay::not_tried;
  // In a loop, two lines can race both ways. This fix is then needed beside one of the others.
  bool is_for_reverse = false;
  // A further record_stream, which is needed beside the finding's first one.
  bool is_for_other_tensor = false;

  bool operator==(const Fix&) const = default;
};

inline constexpr std::array<std::string_view, 5> kFixActionNames{"wait", "sync", "record_stream",
                                                                 "copy", "other"};
inline constexpr std::array<std::string_view, 4> kReplayNames{"not-tried", "ends-race",
                                                              "race-remains", "inconclusive"};

// Whether it adds to another fix, and is no alternative.
inline bool is_addition(const Fix& fix) { return fix.is_for_reverse || fix.is_for_other_tensor; }
// Whether whoever chooses `chosen` has to make `fix`. Both are of one finding.
inline bool goes_with(const Fix& fix, const Fix& chosen) {
  return &fix == &chosen || fix.is_for_reverse ||
         (fix.is_for_other_tensor && chosen.action == Fix::Action::record_stream);
}

// The first wait or sync that has a place, or null.
const Fix* placed_wait_in(const std::vector<Fix>& fixes);

// The alternatives with their code, but for those that a replay has refuted.
std::string format_fixes(const std::vector<Fix>& fixes);

}  // namespace streamsan
