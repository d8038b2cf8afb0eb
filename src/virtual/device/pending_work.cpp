#include "virtual/device/pending_work.h"

#include <pthread.h>

#include <map>
#include <mutex>
#include <thread>

#include "base/error.h"
#include "base/immortal.h"
#include "base/signals_blocked.h"
#include "capture/inputs/collectives.h"
#include "virtual/device/doorbell.h"

namespace streamsan::virtual_gpu {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

std::atomic<bool> is_any_pending{false};
std::atomic<bool> has_failure{false};

bool intersect(const std::vector<Range>& first, const std::vector<Range>& second) {
  return std::ranges::any_of(first, [&](Range one) {
    return std::ranges::any_of(second, [&](Range other) { return one.intersects(other); });
  });
}

bool conflict(const Touched& a, const Touched& b) {
  return intersect(a.written, b.written) || intersect(a.written, b.read) ||
         intersect(a.read, b.written);
}

// Its members but for advance() need the mutex.
struct WorkQueue {
  struct Item {
    Exchange work;
    bool is_kernel = false;  // which must not run inside a call of the program's
    Tickets after;
    Clock::time_point queued_at = Clock::now();
    bool is_running = false;
    bool may_have_news = false;  // that the thread which runs it has missed
  };

  Tickets& tickets_of(StreamHandle stream) {
    const bool is_default = stream.handle <= kPerThreadStream;
    Tickets& tickets = streams[{is_default ? 0 : stream.handle, is_default ? stream.device : 0}];
    drop_done(tickets);
    return tickets;
  }

  void drop_done(Tickets& tickets) const {
    std::erase_if(tickets, [&](Ticket ticket) { return !items.contains(ticket); });
  }

  template <class Predicate>
  Tickets select(Predicate&& predicate) const {
    Tickets tickets;
    for (const auto& [ticket, item] : items) {
      if (predicate(item.work)) tickets.push_back(ticket);
    }
    return tickets;
  }

  [[nodiscard]] Tickets in_the_way_of(const Touched& touched) const {
    return select([&](const Exchange& work) { return conflict(work.touched, touched); });
  }

  Ticket add(Item item) {
    if (items.empty()) moved_at = Clock::now();
    const Ticket ticket = next_ticket.next();
    items.emplace(ticket, std::move(item));
    is_any_pending = true;
    if (!std::exchange(has_worker, true)) start_worker();
    return ticket;
  }

  void start_worker() {
    const SignalsBlocked blocked;
    std::thread([this] {
      pthread_setname_np(pthread_self(), "streamsan gpu");
      for (Doorbell& doorbell = Doorbell::of_this_process();;) {
        const std::uint32_t rings = doorbell.rings();
        advance(true);
        doorbell.wait(rings, 1h);
      }
    }).detach();
  }

  static Exchange::State run(const Item& item) try {
    return item.work.advance();
  } catch (const std::exception& error) {
    set_failure(nullptr, error.what());
    return Exchange::State::done;
  }

  // Takes all work as far as it goes.
  void advance(bool runs_kernels) {
    std::unique_lock lock(mutex);
    for (auto next = items.begin(); next != items.end();) {
      Item& item = next->second;
      while (!item.after.empty() && !items.contains(item.after.back())) item.after.pop_back();
      item.may_have_news = item.is_running;
      if (item.is_running || !item.after.empty() || (item.is_kernel && !runs_kernels)) {
        ++next;
        continue;
      }
      item.is_running = true;
      lock.unlock();
      const Exchange::State state = run(item);
      lock.lock();
      item.is_running = false;
      const bool frees_input = state != Exchange::State::waiting && !item.work.touched.read.empty();
      if (frees_input) item.work.touched.read.clear();
      if (state == Exchange::State::done) {
        next = items.erase(next);
        is_any_pending = !items.empty();
        moved_at = Clock::now();
      } else if (!item.may_have_news) {
        ++next;
      }
      if (frees_input || state == Exchange::State::done) Doorbell::of_this_process().ring();
    }
  }

  std::mutex mutex;
  std::map<Ticket, Item> items;
  std::map<std::pair<Handle, DeviceIndex>, Tickets> streams;
  IdSource<Ticket> next_ticket;
  Clock::time_point moved_at;
  bool has_worker = false;
  const void* failure_owner = nullptr;
  std::string failure;
};

WorkQueue& queue() { return immortal<WorkQueue>(); }

template <class Action>
auto with_queue(Action&& action) {
  const std::lock_guard lock(queue().mutex);
  return action(queue());
}

// `obstacles` gives the pending work that is still in the way.
template <class Obstacles>
bool wait_until_none(Patience patience, Obstacles&& obstacles) {
  Doorbell& doorbell = Doorbell::of_this_process();
  for (bool has_advanced = false;; has_advanced = true) {
    const std::uint32_t rings = doorbell.rings();
    if (has_advanced) queue().advance(false);
    const auto oldest = with_queue([&](WorkQueue& all) -> std::optional<Clock::time_point> {
      const Tickets tickets = obstacles(all);
      if (tickets.empty()) return std::nullopt;
      return all.items.begin()->second.queued_at;
    });
    if (!oldest) return true;
    const auto left = patience == Patience::endless ? 1h : *oldest + 1s - Clock::now();
    if (patience == Patience::none || left <= 0s) return false;
    if (has_advanced) doorbell.wait(rings, left);
  }
}

// As on a GPU, the host can be only so far ahead.
void wait_for_room(StreamHandle stream) {
  constexpr std::size_t kMostPending = 4096;
  const auto obstacles = [](WorkQueue& all) {
    return all.items.size() < kMostPending ? Tickets{} : Tickets{all.items.begin()->first};
  };
  if (wait_until_none(Patience::none, obstacles)) return;
  collectives::awaiting_results(stream);
  wait_until_none(Patience::endless, obstacles);
  collectives::wait_ended(!has_failure);
}

}  // namespace

bool has_pending_work() { return is_any_pending; }

bool wait_for_bytes(StreamHandle stream, const Touched& touched, Patience patience) {
  if (!has_pending_work()) return true;
  const auto obstacles = [&](WorkQueue& all) { return all.in_the_way_of(touched); };
  if (wait_until_none(std::min(patience, Patience::brief), obstacles)) return true;
  if (patience != Patience::endless) return false;
  collectives::awaiting_results(stream);
  wait_until_none(patience, obstacles);
  collectives::wait_ended(!has_failure);
  return true;
}

void defer(StreamHandle stream, Touched touched, std::function<void()> work) {
  wait_for_room(stream);
  with_queue([&](WorkQueue& all) {
    Tickets after = all.in_the_way_of(touched);
    const auto run = [work = std::move(work)] {
      work();
      return Exchange::State::done;
    };
    const Ticket ticket = all.add({{stream, std::move(touched), run}, true, std::move(after)});
    all.tickets_of(stream).push_back(ticket);
  });
  Doorbell::of_this_process().ring();
}

void run_or_defer(StreamHandle stream, const Touched& touched, const std::function<void()>& work) {
  wait_for_bytes(stream, touched, Patience::brief) ? work() : defer(stream, touched, work);
}

Tickets start_exchanges(std::vector<Exchange> exchanges) {
  Tickets started;
  with_queue([&](WorkQueue& all) {
    std::vector<WorkQueue::Item> items;
    for (Exchange& exchange : exchanges) {
      Tickets after = all.in_the_way_of(exchange.touched);
      if (exchange.stream)
        std::ranges::copy(all.tickets_of(*exchange.stream), std::back_inserter(after));
      items.push_back({std::move(exchange), false, std::move(after)});
    }
    for (const WorkQueue::Item& item : items) {
      if (item.work.stream) all.tickets_of(*item.work.stream).clear();  // the new ones follow them
    }
    for (WorkQueue::Item& item : items) {
      const std::optional<StreamHandle> stream = item.work.stream;
      started.push_back(all.add(std::move(item)));
      if (stream) all.tickets_of(*stream).push_back(started.back());
    }
  });
  queue().advance(false);
  return started;
}

Tickets pending_on(StreamHandle stream) {
  if (!has_pending_work()) return {};
  return with_queue([&](WorkQueue& all) { return all.tickets_of(stream); });
}

Tickets pending_on_device(DeviceIndex device) {
  if (!has_pending_work()) return {};
  return with_queue([&](WorkQueue& all) {
    return all.select(
        [&](const Exchange& work) { return work.stream && work.stream->device == device; });
  });
}

Tickets all_pending() {
  return with_queue(
      [](WorkQueue& all) { return all.select([](const Exchange&) { return true; }); });
}

void make_stream_wait(StreamHandle stream, const Tickets& tickets) {
  if (tickets.empty()) return;
  with_queue([&](WorkQueue& all) {
    Tickets& own = all.tickets_of(stream);
    own.insert(own.end(), tickets.begin(), tickets.end());
    std::ranges::sort(own);
    own.erase(std::ranges::unique(own).begin(), own.end());
  });
}

void drop_done(Tickets& tickets) {
  with_queue([&](WorkQueue& all) { all.drop_done(tickets); });
}

bool wait_for(const Tickets& tickets, Patience patience) {
  Tickets left = tickets;
  return left.empty() || wait_until_none(patience, [&](WorkQueue& all) {
           all.drop_done(left);
           return left;
         });
}

void wait_for_stream(StreamHandle stream) {
  const Tickets tickets = pending_on(stream);
  if (wait_for(tickets, Patience::brief)) return;
  collectives::awaiting_results(stream);
  wait_for(tickets, Patience::endless);
  collectives::wait_ended(!has_failure);
}

std::chrono::nanoseconds time_stalled() {
  return with_queue(
      [](WorkQueue& all) { return all.items.empty() ? 0ns : Clock::now() - all.moved_at; });
}

void set_failure(const void* owner, const std::string& message) {
  with_queue([&](WorkQueue& all) {
    if (has_failure.exchange(true)) return;
    all.failure_owner = owner;
    all.failure = message;
  });
}

void clear_failure(const void* owner) {
  with_queue([&](WorkQueue& all) {
    if (all.failure_owner == owner) has_failure = false;
  });
}

void raise_failure() {
  if (!has_failure) return;
  with_queue([](WorkQueue& all) {
    if (has_failure.exchange(false)) throw Error(all.failure);
  });
}

}  // namespace streamsan::virtual_gpu
