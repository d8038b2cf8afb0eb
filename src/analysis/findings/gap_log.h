#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "analysis/findings/finding.h"
#include "analysis/findings/suppressions.h"

namespace streamsan {

// Folds gaps by their kind, subject and line. One that repeats costs a lookup.
class GapLog {
 public:
  // Called when an entry is new.
  using Listener = std::function<void(const Unchecked&)>;

  GapLog(const Symbols& symbols, Suppressions& suppressions)
      : symbols_(symbols), suppressions_(suppressions) {}

  void on_news(Listener listener) { listener_ = std::move(listener); }
  void add(const GapNoted& event);

  [[nodiscard]] const std::vector<Unchecked>& entries() const { return entries_; }
  [[nodiscard]] std::uint64_t suppressed() const { return suppressed_.size(); }

 private:
  struct Identity {
    Gap gap;
    NameId subject;
    StackId stack;

    bool operator==(const Identity&) const = default;
  };
  struct IdentityHash {
    std::size_t operator()(const Identity& identity) const {
      return mix(mix(number(identity.gap), number(identity.subject) << 8), number(identity.stack));
    }
  };
  static constexpr std::size_t kSuppressed = SIZE_MAX;

  std::size_t file(const Identity& identity);

  const Symbols& symbols_;
  Suppressions& suppressions_;
  Listener listener_;
  std::vector<Unchecked> entries_;
  tsl::robin_map<Identity, std::size_t, IdentityHash> by_identity_;
  std::unordered_map<std::string, std::size_t> by_site_;
  std::unordered_set<std::string> suppressed_;
};

}  // namespace streamsan
