#include "analysis/findings/gap_log.h"

namespace streamsan {

std::size_t GapLog::file(const Identity& identity) {
  Unchecked entry{.cause = std::string(name_of(identity.gap)),
                  .subject = symbols_.name(identity.subject).name,
                  .what = std::string(description_of(identity.gap)),
                  .stack = symbols_.stack(identity.stack),
                  .count = 0};
  if (!entry.subject.empty()) entry.what += ": " + entry.subject;
  if (suppressions_.matches(entry)) {
    suppressed_.insert(fold_key(entry));
    return kSuppressed;
  }
  const auto [known, is_new] = by_site_.try_emplace(fold_key(entry), entries_.size());
  if (is_new) entries_.push_back(std::move(entry));
  return known->second;
}

void GapLog::add(const GapNoted& event) {
  const Identity identity{event.gap, event.source.op, event.source.stack};
  auto known = by_identity_.find(identity);
  if (known == by_identity_.end()) known = by_identity_.emplace(identity, file(identity)).first;
  if (known->second == kSuppressed) return;
  Unchecked& entry = entries_[known->second];
  if (++entry.count == 1 && listener_) listener_(entry);
}

}  // namespace streamsan
