#include "virtual/nccl/watchdog.h"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "base/immortal.h"
#include "base/signals_blocked.h"
#include "capture/control.h"
#include "capture/inputs/collectives.h"
#include "capture/results.h"
#include "session/step_reader.h"

namespace streamsan::virtual_nccl {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Communicators = std::vector<std::shared_ptr<Communicator>>;

constexpr auto kNcclsTimeLimit = 10min;  // as PyTorch sets it

struct Watched {
  std::mutex mutex;
  std::vector<std::weak_ptr<Communicator>> communicators;
  pid_t process = 0;  // that the thread runs in
};

Communicators busy_communicators() {
  auto& watched = immortal<Watched>();
  const std::lock_guard lock(watched.mutex);
  std::erase_if(watched.communicators, [](const auto& each) { return each.expired(); });
  Communicators busy;
  for (const auto& each : watched.communicators) {
    if (auto communicator = each.lock(); communicator && communicator->is_busy())
      busy.push_back(std::move(communicator));
  }
  return busy;
}

// One that computes, uses a disk or sleeps will go on by itself, unlike one that waits for a lock
// or a queue.
bool has_busy_thread(std::uint32_t process) {
  std::error_code is_gone;
  for (const auto& thread :
       std::filesystem::directory_iterator(fmt::format("/proc/{}/task", process), is_gone)) {
    std::string status;
    std::string place;
    std::getline(std::ifstream(thread.path() / "stat"), status);
    std::getline(std::ifstream(thread.path() / "wchan"), place);
    const auto says = [&](const char* text) { return status.find(text) != std::string::npos; };
    if (!says("(streamsan ") && (says(") R ") || says(") D ") || place.ends_with("nanosleep")))
      return true;
  }
  return false;
}

struct Suspect {
  Clock::time_point first_seen;
  Clock::time_point last_seen;
  Clock::duration idle{};
};

class Watchdog {
 public:
  [[noreturn]] void run() {
    for (bool awaited_group = false;; std::this_thread::sleep_for(250ms)) {
      const bool awaits_group = collectives::is_awaiting_first_rank();
      const bool is_stalled = (std::exchange(awaited_group, awaits_group) && awaits_group) ||
                              virtual_gpu::time_stalled() > 400ms;
      if (is_stalled) look();
      if (!is_stalled) suspects_.clear();
    }
  }

 private:
  // A rank that has exited may have skipped a call, so the logs are read after the deaths are
  // known.
  void look() {
    const Communicators busy = busy_communicators();
    std::vector<std::pair<Communicator*, std::uint32_t>> dead;
    for (const auto& communicator : busy) {
      for (const std::uint32_t rank : communicator->dead_ranks())
        dead.emplace_back(communicator.get(), rank);
    }
    bool has_suspect = false;
    for (const Mismatch& mismatch : read_mismatches()) {
      Communicators stuck = busy;
      std::erase_if(stuck, [&](const auto& each) {
        return !mismatch.communicators.contains(each->membership().id);
      });
      const bool blocks_start = mismatch.waiting_starters.contains(getpid());
      if (stuck.empty() && !blocks_start) continue;
      has_suspect = true;
      if (has_lasted(mismatch)) end_job(mismatch.finding, stuck, blocks_start);
    }
    if (has_suspect) return;
    suspects_.clear();
    for (const auto& [communicator, rank] : dead) communicator->give_up_on(rank);
  }

  std::vector<Mismatch> read_mismatches() try {
    const std::string log = step_log_path();
    if (log.empty()) return {};
    if (!steps_) steps_.emplace(std::filesystem::path(log).parent_path());
    for (bool is_all = false; !is_all;) {
      is_all = steps_->read_into(checker_);
      for (Mismatch& mismatch : checker_.collectives.take_mismatches()) {
        if (mismatch.finding.certain) proven_.push_back(std::move(mismatch));
      }
      std::ignore = checker_.sharing.take_findings(UINT64_MAX);  // which the launcher tells of
    }
    std::vector<Mismatch> mismatches = proven_;
    std::ranges::move(checker_.collectives.deadlocks(), std::back_inserter(mismatches));
    return mismatches;
  } catch (const std::exception&) {  // the launcher meets the same error, and tells of it
    return {};
  }

  // A rank that fails first closes its communicators, and only then prints why. Where another
  // thread might still make the call, only the time counts in which all are idle.
  bool has_lasted(const Mismatch& mismatch) {
    const Clock::time_point now = Clock::now();
    Suspect& suspect =
        suspects_.try_emplace(fold_key(mismatch.finding), Suspect{now, now}).first->second;
    const Clock::duration passed = now - std::exchange(suspect.last_seen, now);
    if (std::ranges::none_of(mismatch.threaded, &has_busy_thread)) suspect.idle += passed;
    if (mismatch.basis != Mismatch::Basis::waits_so_far)
      return mismatch.basis == Mismatch::Basis::calls || now - suspect.first_seen >= 1500ms;
    return suspect.idle >= 10s || now - suspect.first_seen >= kNcclsTimeLimit;
  }

  static void end_job(const Finding& finding, const Communicators& stuck, bool blocks_start) {
    add_mismatch(finding);
    const std::string reason = "streamsan found a mismatch: " + finding.message;
    for (const auto& communicator : stuck) communicator->fail(reason);
    if (!blocks_start) return;
    // The wait is in PyTorch's store, which takes no error.
    write_to_stderr(fmt::format("NCCL error: {}\n", reason));
    _exit(conclude_at_exit(1));
  }

  std::optional<StepReader> steps_;
  JobChecker checker_;
  std::vector<Mismatch> proven_;
  std::map<std::string, Suspect> suspects_;
};

}  // namespace

void start_watchdog() {
  auto& watched = immortal<Watched>();
  const std::lock_guard lock(watched.mutex);
  if (std::exchange(watched.process, getpid()) == getpid()) return;
  const SignalsBlocked blocked;
  std::thread([] {
    pthread_setname_np(pthread_self(), "streamsan nccl");
    Watchdog().run();
  }).detach();
}

void watch(const std::shared_ptr<Communicator>& communicator) {
  start_watchdog();
  const std::lock_guard lock(immortal<Watched>().mutex);
  immortal<Watched>().communicators.push_back(communicator);
}

}  // namespace streamsan::virtual_nccl
