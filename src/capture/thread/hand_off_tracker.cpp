#include "capture/thread/hand_off_tracker.h"

namespace streamsan {
namespace {

std::atomic<int> followed_count{0};

}  // namespace

std::atomic<std::uint64_t> HandOffTracker::current_period{1};

HandOffTracker::~HandOffTracker() {
  if (role_ == ThreadRole::followed) cancel_reservation(period_);
}

void HandOffTracker::begin_period() {
  followed_count = 0;
  ++current_period;
}

int HandOffTracker::followed_threads() { return followed_count.load(); }

std::uint64_t HandOffTracker::reserve_thread() {
  const std::uint64_t period = current_period;
  ++followed_count;
  return period;
}

void HandOffTracker::cancel_reservation(std::uint64_t period) {
  if (period == current_period) --followed_count;
}

void HandOffTracker::take_role(ThreadRole role) {
  period_ = role == ThreadRole::followed ? reserve_thread() : current_period.load();
  role_ = role;
  is_in_pool_ = false;
  uses_ = {};
}

}  // namespace streamsan
