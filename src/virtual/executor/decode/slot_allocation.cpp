#include "virtual/executor/decode/slot_allocation.h"

#include <algorithm>
#include <queue>

#include "base/hash_map.h"

namespace streamsan::executor {
namespace {

using Stretch = std::pair<std::size_t, std::size_t>;

struct Lifetime {
  Register owner;
  std::size_t first = 0;
  std::size_t last = 0;
  // It is written, and then used only before the next label, so no loop carries its value around.
  bool is_straight = false;
};

std::vector<Lifetime> lifetimes_in(const FunctionDraft& function,
                                   const std::vector<std::uint32_t>& slots) {
  std::vector<Lifetime> lifetimes;
  HashMap<std::uint32_t, std::size_t> places;
  auto label = function.labels.begin();
  std::size_t last_label = 0;
  for (std::size_t at = 0; at < function.drafts.size(); ++at) {
    for (; label != function.labels.end() && label->second <= at; ++label) last_label = at;
    const auto note = [&](Register used, bool is_overwritten) {
      if (used.id == 0 || slots[used.id] != 0) return;
      const auto [place, is_new] = places.try_emplace(used.id, lifetimes.size());
      if (is_new) lifetimes.push_back({used, at, at, is_overwritten});
      Lifetime& lifetime = lifetimes[place->second];
      lifetime.last = at;
      lifetime.is_straight &= lifetime.first >= last_label;
    };
    const Draft& draft = function.drafts[at];
    note(draft.guard, false);
    for (const Register input : draft.inputs) note(input, false);
    for (const Register output : draft.outputs) note(output, draft.guard.id == 0);
  }
  return lifetimes;
}

void extend_over_loops(Lifetime& lifetime, const std::vector<Stretch>& loops) {
  for (auto loop = std::ranges::lower_bound(loops, lifetime.first, {}, &Stretch::second);
       loop != loops.end() && loop->first <= lifetime.last; ++loop) {
    lifetime.first = std::min(lifetime.first, loop->first);
    lifetime.last = std::max(lifetime.last, loop->second);
  }
}

// A linear scan. Widths are kept apart, since a write must leave other lanes' values as they are.
void allocate_width(const std::vector<Lifetime>& lifetimes, bool is_wide,
                    std::vector<std::uint32_t>& slots, std::uint32_t& next) {
  using Use = std::pair<std::size_t, std::uint32_t>;  // the last draft, and the slot
  std::priority_queue<Use, std::vector<Use>, std::greater<>> used;
  std::vector<std::uint32_t> free;
  for (const Lifetime& lifetime : lifetimes) {
    if (lifetime.owner.is_wide != is_wide) continue;
    for (; !used.empty() && used.top().first < lifetime.first; used.pop())
      free.push_back(used.top().second);
    if (free.empty()) free.push_back(std::exchange(next, next + (is_wide ? 2 : 1)));
    used.emplace(lifetime.last, slots[lifetime.owner.id] = free.back());
    free.pop_back();
  }
}

// The first and the last draft of each. Those that overlap count as one.
std::vector<Stretch> loops_of(const FunctionDraft& function) {
  if (function.has_jump_table) return {{0, function.drafts.size() - 1}};
  HashMap<Label, std::size_t> places;
  for (const auto& [label, place] : function.labels) places[label] = place;
  std::vector<Stretch> loops;
  for (std::size_t at = 0; at < function.drafts.size(); ++at) {
    const std::optional<Label>& target = function.drafts[at].target;
    const std::size_t* place = target ? lookup(places, *target) : nullptr;
    if (place == nullptr || *place > at) continue;
    Stretch loop{*place, at};
    for (; !loops.empty() && loops.back().second >= loop.first; loops.pop_back())
      loop.first = std::min(loop.first, loops.back().first);
    loops.push_back(loop);
  }
  return loops;
}

}  // namespace

Program::Registers allocate_slots(const FunctionDraft& function, std::vector<std::uint32_t>& slots,
                                  std::uint32_t& next) {
  std::vector<Lifetime> lifetimes = lifetimes_in(function, slots);
  const std::vector<Stretch> loops = loops_of(function);
  for (Lifetime& lifetime : lifetimes) {
    if (!lifetime.is_straight) extend_over_loops(lifetime, loops);
  }
  std::ranges::stable_sort(lifetimes, {}, &Lifetime::first);
  Program::Registers registers{static_cast<Slot>(next)};
  allocate_width(lifetimes, false, slots, next);
  registers.first_wide = static_cast<Slot>(next);
  allocate_width(lifetimes, true, slots, next);
  registers.end = static_cast<Slot>(next);
  return registers;
}

}  // namespace streamsan::executor
