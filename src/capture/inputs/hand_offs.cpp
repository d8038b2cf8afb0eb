#include "capture/inputs/hand_offs.h"

#include <cerrno>

#include "capture/emit.h"
#include "capture/hand_offs/thread_roles.h"
#include "capture/stacks/stacks.h"

namespace streamsan {
namespace {

// Objects share these by their hashes. That can cause a needless event, but never loses one.
struct ObjectSlot {
  static constexpr HandOffId kSeveral{~std::uint64_t{0}};

  [[nodiscard]] bool may_hold(HandOffId object) const {
    const HandOffId id = holder.load();
    return id == object || id == kSeveral;
  }

  std::atomic<HandOffId> holder{};  // that has been released, and not destroyed
  std::atomic<std::uint64_t> generation{0};
  std::atomic<std::uint64_t> releases{0};
};

ObjectSlot& slot_of(HandOffId object) {
  static std::array<ObjectSlot, 1 << 14> slots;
  return slots[WordHash{}(object) % slots.size()];
}

HandOffTracker::Use use_of(const ThreadState& thread, HandOffId object) {
  const std::uint64_t generation = slot_of(object).generation;
  const HandOffTracker::Use use = thread.hand_offs.use_of(object);
  return use.generation == generation ? use : HandOffTracker::Use{generation};
}

template <class Action>
void with_role(Action&& action) noexcept {
  const int error = errno;
  when_active([&](ThreadState& thread) {
    ensure_role(thread);
    action(thread);
  });
  errno = error;
}

// A thread that starts later inherits what its parent knows, so one that is alone need tell nobody.
bool has_news_for(const ThreadState& thread, HandOffId object) {
  const HandOffTracker& tracker = thread.hand_offs;
  const bool is_followed = tracker.role() == ThreadRole::followed;
  if (!switches.any(Switches::cuda_used) ||
      HandOffTracker::followed_threads() <= (is_followed ? 1 : 0))
    return false;
  return !is_followed || tracker.is_in_pool() || use_of(thread, object).news != tracker.news();
}

}  // namespace

bool has_news_for(HandOffId object) noexcept {
  bool has_news = false;
  with_role([&](const ThreadState& thread) { has_news = has_news_for(thread, object); });
  return has_news;
}

void hand_off_released(HandOffId object) noexcept {
  with_role([&](ThreadState& thread) {
    if (!has_news_for(thread, object)) return;
    HandOffTracker::Use use = use_of(thread, object);
    emit(thread, HandOffReleased{object});
    ObjectSlot& slot = slot_of(object);
    HandOffId holder{};
    if (!slot.holder.compare_exchange_strong(holder, object) && holder != object)
      slot.holder = ObjectSlot::kSeveral;
    const std::uint64_t before = slot.releases++;
    if (use.releases == before) use.releases = before + 1;
    use.news = thread.hand_offs.news();
    thread.hand_offs.set_use(object, use);
  });
}

void hand_off_acquired(HandOffId object) noexcept {
  with_role([&](ThreadState& thread) {
    HandOffTracker& tracker = thread.hand_offs;
    if (tracker.role() != ThreadRole::followed && !tracker.is_in_pool()) return;
    const ObjectSlot& slot = slot_of(object);
    const bool is_served = object == kNativeFutures && has_servers();  // with no release
    if (!slot.may_hold(object) && !is_served) return;
    HandOffTracker::Use use = use_of(thread, object);
    const std::uint64_t releases = slot.releases;
    if (std::exchange(use.releases, releases) == releases && !is_served) return;
    emit(thread, HandOffAcquired{object});
    // The object need not be told what came from it.
    const bool had_all = use.news == tracker.news();
    tracker.add_news();
    if (had_all) use.news = tracker.news();
    tracker.set_use(object, use);
  });
}

void hand_off_destroyed(HandOffId object) noexcept {
  ObjectSlot& slot = slot_of(object);
  if (!slot.may_hold(object)) return;
  ++slot.generation;
  HandOffId holder = object;
  slot.holder.compare_exchange_strong(holder, {});
  with_role([&](ThreadState& thread) { emit(thread, HandOffDestroyed{object}); });
}

StackId stack_of_submitter() noexcept {
  StackId stack{};
  when_active([&](ThreadState& thread) { stack = capture_stack(thread); });
  return stack;
}

void run_on_behalf_of(StackId submitter) noexcept {
  when_active([&](ThreadState& thread) { thread.submitter = submitter; });
}

}  // namespace streamsan
