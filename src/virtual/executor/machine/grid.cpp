#include "virtual/executor/machine/grid.h"

#include <fmt/format.h>

#include <atomic>
#include <cfenv>
#include <list>
#include <mutex>
#include <thread>

#include "virtual/executor/machine/block.h"
#include "virtual/executor/machine/footprints.h"
#include "virtual/executor/machine/global_memory.h"

namespace streamsan::executor {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::array kTouchingModes{Mode::read, Mode::write, Mode::atomic};

// What the threads of one run share.
class Grid {
 public:
  Grid(const Job& job, unsigned threads)
      : job(job), share_(std::max<std::uint64_t>(1, job.launch.grid.count() / threads / 8)) {}

  // The numbers of some blocks that nobody has taken yet.
  Range take_blocks() {
    const std::uint64_t first = next_block_.fetch_add(share_);
    return Range{first, first + share_}.intersection({0, job.launch.grid.count()});
  }

  // Throws Failure once the time is up.
  [[nodiscard]] bool goes_on() const {
    if (Clock::now() - began_ < job.environment.time_limit) return !has_failed_;
    const auto limit = std::chrono::duration_cast<std::chrono::seconds>(job.environment.time_limit);
    throw Failure{
        Failure::Kind::endless,
        fmt::format("it has run for {} s, which --kernel-timeout can change", limit.count())};
  }

  void fail(Failure failure) {
    const std::lock_guard lock(mutex_);
    if (!has_failed_.exchange(true)) outcome_.failure = std::move(failure);
  }

  void gather(GlobalMemory& memory) {
    for (const Mode mode : kTouchingModes) memory.touched(mode).ranges();
    const std::lock_guard lock(mutex_);
    for (const Mode mode : kTouchingModes)
      touched_[mode] = united(touched_[mode], memory.touched(mode).ranges());
    for (const auto& [end, block] : memory.blocks()) boundaries_.insert({block.begin, end});
    for (const auto& [op, access] : memory.bad_accesses()) outcome_.bad_accesses.push_back(access);
  }

  Outcome conclude() {
    for (const auto& [mode, ranges] : touched_)
      append_accesses(mode, ranges, boundaries_, outcome_.accesses);
    const auto place = [](const BadAccess& bad) {
      return std::tie(bad.line.file, bad.line.line, bad.mode);
    };
    std::vector<BadAccess>& bad = outcome_.bad_accesses;
    std::ranges::sort(bad, {}, [](const BadAccess& each) { return each.bytes.begin; });
    std::ranges::stable_sort(bad, {}, place);
    bad.erase(std::ranges::unique(bad, {}, place).begin(), bad.end());
    return std::move(outcome_);
  }

  const Job& job;
  std::atomic<unsigned> workers_with_progress{0};

 private:
  const std::uint64_t share_;
  const Clock::time_point began_ = Clock::now();
  std::atomic<std::uint64_t> next_block_{0};
  std::atomic<bool> has_failed_{false};
  std::mutex mutex_;
  std::map<Mode, std::vector<Range>> touched_;
  std::set<Address> boundaries_;
  Outcome outcome_;
};

// Runs one block at a time, and starts more beside it only if it waits for them.
class Worker {
 public:
  explicit Worker(Grid& grid) : grid_(grid) {}

  void run() {
    set_progress(true);
    try {
      while (start_blocks(running_.empty() ? 1 : 0), !running_.empty() && grid_.goes_on())
        run_round();
    } catch (Failure& failure) {
      grid_.fail(std::move(failure));
    } catch (const std::bad_alloc&) {
      grid_.fail({Failure::Kind::unsupported, "a launch that needs more memory than there is"});
    }
    set_progress(false);
    grid_.gather(memory_);
  }

 private:
  // Returns whether there was any.
  bool start_blocks(std::size_t count) {
    const std::size_t before = running_.size();
    for (; count > 0; --count) {
      if (numbers_.empty()) numbers_ = grid_.take_blocks();
      if (numbers_.empty()) break;
      if (spare_.empty()) spare_.emplace_back(grid_.job, memory_);
      running_.splice(running_.end(), spare_, spare_.begin());
      running_.back().start(numbers_.begin++);
    }
    return running_.size() > before;
  }

  void run_round() {
    // As many threads as a GPU holds at once.
    constexpr std::uint64_t kResidentThreads = std::uint64_t{132} * 2048;
    constexpr unsigned kRoundsOfPolling = 64;
    bool all_poll = true;
    bool all_spin = true;
    for (auto next = running_.begin(); next != running_.end();) {
      const auto block = next++;
      const bool has_ended = block->run();
      all_poll &= !has_ended && block->is_polling();
      all_spin &= !has_ended && block->is_spinning();
      if (has_ended) spare_.splice(spare_.end(), running_, block);
    }
    // A loop that counts its polls never repeats a state, and may be waiting all the same.
    polling_rounds_ = all_poll ? polling_rounds_ + 1 : 0;
    const bool waits = all_poll && (all_spin || polling_rounds_ % kRoundsOfPolling == 0);
    const std::uint64_t threads = std::max<std::uint64_t>(grid_.job.launch.block.count(), 64);
    const bool has_more =
        waits && running_.size() * threads < kResidentThreads && start_blocks(running_.size());
    set_progress(has_more || !all_spin);
    if (!has_progress_) wait_for_others(all_poll);
  }

  void set_progress(bool has_progress) {
    if (std::exchange(has_progress_, has_progress) == has_progress) return;
    grid_.workers_with_progress += has_progress ? 1 : -1;
    stuck_since_ = Clock::now();
  }

  void wait_for_others(bool polls) {
    if (grid_.workers_with_progress > 0) {
      stuck_since_ = Clock::now();
      return std::this_thread::yield();
    }
    if (Clock::now() - stuck_since_ < grid_.job.environment.patience)
      return std::this_thread::sleep_for(std::chrono::microseconds(50));
    throw Failure{Failure::Kind::endless,
                  polls ? "it waits for a value that nothing writes. Kernels run one at a time "
                          "here, so none can wait for a later one"
                        : "it is in a loop that changes nothing"};
  }

  Grid& grid_;
  GlobalMemory memory_{grid_.job};
  Range numbers_;
  std::list<Block> running_;
  std::list<Block> spare_;
  unsigned polling_rounds_ = 0;
  bool has_progress_ = false;
  Clock::time_point stuck_since_;
};

unsigned threads_for(const Job& job) {
  constexpr double kOpsWorthAThread = 1 << 12;
  const std::uint64_t blocks = job.launch.grid.count();
  const std::uint64_t warps = (job.launch.block.count() + kLanes - 1) / kLanes;
  const double ops =
      static_cast<double>(blocks) * static_cast<double>(warps * job.program.ops.size());
  return ops < kOpsWorthAThread ? 1 : std::min<std::uint64_t>(blocks, job.environment.threads);
}

}  // namespace

Outcome run_grid(const Job& job) {
  const unsigned threads = threads_for(job);
  Grid grid(job, threads);
  job.environment.run_in_parallel(threads, [&] {
    // The program may have the host flush subnormal numbers.
    std::fenv_t programs{};
    std::fegetenv(&programs);
    std::fesetenv(FE_DFL_ENV);
    std::make_unique<Worker>(grid)->run();
    std::fesetenv(&programs);
  });
  return grid.conclude();
}

}  // namespace streamsan::executor
