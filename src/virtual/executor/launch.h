#pragma once

// What goes into a kernel's run, and what comes of it.

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "events/events.h"

namespace streamsan::executor {

struct Dimensions {
  std::uint32_t x = 1;
  std::uint32_t y = 1;
  std::uint32_t z = 1;

  [[nodiscard]] std::uint64_t count() const { return std::uint64_t{x} * y * z; }
};

struct Launch {
  Dimensions grid;
  Dimensions block;
  std::uint32_t dynamic_shared_bytes = 0;
  std::vector<std::byte> parameters;
  Address grid_workspace = 0;  // in which a cooperative launch keeps its barrier
};

// What surrounds an address. Both are empty if nothing does.
struct Surroundings {
  Range block;   // that the program may use
  Range mapped;  // that can be touched without a fault
};

// The world around a kernel. Several threads call these at once.
struct Environment {
  std::function<Surroundings(Address)> find;
  // Calls `work` once on each of up to that many threads, and waits for them.
  std::function<void(unsigned threads, const std::function<void()>& work)> run_in_parallel;
  std::function<void(Range)> before_write;  // optional
  unsigned threads = 1;
  std::chrono::nanoseconds time_limit = std::chrono::minutes(10);
  // For a kernel that only waits, in case another thread of the host writes what it waits for.
  std::chrono::nanoseconds patience = std::chrono::seconds(3);
  bool prints = true;
};

struct BadAccess {
  AddressFault fault = AddressFault::unallocated;
  Mode mode = Mode::read;
  Range bytes;
  Frame line;
};

// Ends a kernel. It is thrown inside the executor, and never out of it.
struct Failure {
  enum class Kind : std::uint8_t {
    assertion,
    trap,
    illegal_address,
    misaligned_address,
    unsupported,
    endless,
  };

  Kind kind = Kind::trap;
  std::string message;
};

struct Outcome {
  std::vector<Access> accesses;         // for each block and mode
  std::vector<BadAccess> bad_accesses;  // one for each line and mode
  std::optional<Failure> failure;
};

}  // namespace streamsan::executor
