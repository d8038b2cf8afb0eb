#include "fusion/runtime/kernel_cache.h"

#include <deque>
#include <future>
#include <map>
#include <mutex>

#include "fusion/kernels/device_library.h"
#include "fusion/runtime/disk_cache.h"
#include "fusion/runtime/nvrtc.h"

namespace streamsan::fusion {
namespace {

// Kernels are never unloaded, so a program that makes ever new ones must stop getting them.
constexpr std::size_t kMaxKernels = 1 << 14;

struct Entry {
  std::atomic<bool> is_compiled{false};
  std::mutex mutex;  // for the rest
  std::string binary;
  std::string failure;
  LoadedKernel kernel = nullptr;
};

Entry& entry_for(const std::string& code, int architecture) {
  struct Table {
    std::mutex mutex;
    std::map<std::pair<int, std::string>, Entry> entries;
  };
  static auto* const kTable = new Table;
  std::pair key(architecture, code);
  const std::lock_guard lock(kTable->mutex);
  if (kTable->entries.size() >= kMaxKernels && !kTable->entries.contains(key)) {
    throw Unfusible("this process has compiled too many kernels");
  }
  return kTable->entries[std::move(key)];
}

std::string find_or_compile(const std::string& source, int architecture) {
  const std::string key = compiler_identity(architecture) + source;
  if (std::optional<std::string> cached = read_cached(key)) {
    ++kernel_counts().disk_hits;
    return std::move(*cached);
  }
  ++kernel_counts().compilations;
  std::string binary = compile_with_nvrtc(source, architecture);
  write_cached(key, binary);
  return binary;
}

// With the entry's lock.
void fill(Entry& entry, const std::string& code, int architecture) {
  try {
    if (entry.binary.empty() && entry.failure.empty())
      entry.binary = find_or_compile(with_device_library(code), architecture);
  } catch (const Unfusible& error) {
    entry.failure = error.what();
  }
  if (!entry.failure.empty()) throw Unfusible(entry.failure);
  entry.is_compiled = true;
}

}  // namespace

void compile_kernels(const Plan& plan, int architecture) {
  constexpr std::size_t kMostAtOnce = 8;
  std::deque<std::future<void>> running;
  for (const Plan::Kernel& kernel : plan.kernels) {
    Entry& entry = entry_for(kernel.code, architecture);
    if (entry.is_compiled) continue;
    const auto compile = [&entry, &kernel, architecture] {
      const std::lock_guard lock(entry.mutex);
      fill(entry, kernel.code, architecture);
    };
    if (running.size() == kMostAtOnce) {
      running.front().get();
      running.pop_front();
    }
    // The calling thread takes the last, which is often the only one.
    &kernel == &plan.kernels.back() ? compile() : running.push_back(std::async(compile));
  }
  for (std::future<void>& each : running) each.get();
}

LoadedKernel kernel_for(const std::string& code, int architecture) {
  Entry& entry = entry_for(code, architecture);
  const std::lock_guard lock(entry.mutex);
  fill(entry, code, architecture);
  if (entry.kernel == nullptr) entry.kernel = load_kernel(entry.binary);
  return entry.kernel;
}

KernelCounts& kernel_counts() {
  static KernelCounts counts;
  return counts;
}

}  // namespace streamsan::fusion
