#pragma once

// The executor runs PTX on the host. A kernel is decoded once into ops, each of which computes the
// 32 lanes of a warp. Blocks are spread over threads.

#include <map>
#include <memory>
#include <mutex>
#include <string_view>

#include "virtual/executor/launch.h"

namespace streamsan::executor {

struct LoadedModule;
struct Program;

struct Kernel {
  struct Parameter {
    std::size_t offset = 0;
    std::size_t bytes = 0;
  };

  // The caller has checked the launch's sizes against the fields below.
  [[nodiscard]] Outcome run(const Launch& launch, const Environment& environment) const;

  std::string name;
  std::vector<Parameter> parameters;
  std::size_t parameter_bytes = 0;
  std::size_t static_shared_bytes = 0;
  std::uint64_t max_threads = 0;  // in a block; zero if it does not say
  std::shared_ptr<const Program> program;
};

// Safe on any text: what cannot be decoded fails by name once a kernel gets there. Thread-safe.
class Module {
 public:
  // Gives zeroed device memory for a variable, or zero.
  using Allocate = std::function<Address(std::size_t bytes)>;

  // Throws Error if a variable cannot be set up.
  Module(std::string ptx, const Allocate& allocate);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  // Null if there is none. Throws Error if it cannot be read at all.
  const Kernel* kernel(std::string_view name);
  [[nodiscard]] std::optional<Range> variable(std::string_view name) const;

 private:
  std::unique_ptr<LoadedModule> loaded_;
  std::mutex mutex_;
  std::map<std::string_view, Kernel> kernels_;
};

}  // namespace streamsan::executor
