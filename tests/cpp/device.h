#pragma once

// A little device memory, in which the executor runs a module's kernel `k`.

#include <algorithm>
#include <cstring>
#include <deque>
#include <thread>

#include "virtual/executor/module.h"

namespace streamsan {

struct Device {
  static constexpr std::size_t kWords = 4096;

  // Each parameter is the address of `words`. Nothing if there is no such kernel, or it is too
  // large.
  std::optional<executor::Outcome> run(std::string ptx, executor::Launch launch) {
    executor::Module module(std::move(ptx), [&](std::size_t bytes) -> Address {
      if (bytes > sizeof words || variables.size() > 64) return 0;
      return blocks.emplace_back(range_of(variables.emplace_back())).begin;
    });
    const executor::Kernel* kernel = module.kernel("k");
    if (kernel == nullptr || kernel->static_shared_bytes + kernel->parameter_bytes > 1 << 16)
      return std::nullopt;
    launch.parameters.resize(kernel->parameter_bytes);
    for (std::size_t at = 0; at + sizeof(Address) <= kernel->parameter_bytes; at += sizeof(Address))
      std::memcpy(&launch.parameters[at], &blocks[0].begin, sizeof(Address));
    return kernel->run(launch, environment);
  }

  using Words = std::array<std::uint32_t, kWords>;
  static Range range_of(const Words& memory) {
    const auto begin = reinterpret_cast<Address>(memory.data());
    return {begin, begin + sizeof memory};
  }

  alignas(256) Words words{};
  std::deque<Words> variables;
  std::vector<Range> blocks{range_of(words)};
  executor::Environment environment{
      .find =
          [this](Address address) {
            const auto found =
                std::ranges::find_if(blocks, [&](Range block) { return block.contains(address); });
            return found != blocks.end() ? executor::Surroundings{*found, *found}
                                         : executor::Surroundings{};
          },
      .run_in_parallel =
          [](unsigned threads, const std::function<void()>& work) {
            std::vector<std::jthread> others;
            while (others.size() + 1 < threads) others.emplace_back(work);
            work();
          },
      .patience = std::chrono::milliseconds(10),
      .prints = false};
};

}  // namespace streamsan
