#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "events/symbols.h"

namespace streamsan {

// Small ops that run one after the other and hand their results on through memory.
struct FusionChain {
  std::vector<std::string> ops;
  Frame first;  // the lines of its first and last op
  Frame last;
  std::uint64_t count = 0;
  // Over all its runs: the reads of its own results, and the writes of those that nothing else
  // read.
  std::uint64_t bytes_saved = 0;
};

// Finds the chains of pointwise ops and row reductions that one kernel could replace.
class ChainFinder {
 public:
  explicit ChainFinder(const Symbols& symbols) : symbols_(symbols) {}

  void handle(const Launched& launch);
  void handle(const FreeRequested& free);

  // Ends the open chains. The most bytes saved first.
  std::vector<FusionChain> take_chains();

 private:
  struct Run {
    std::vector<Source> steps;
    CallId last_call{};
    std::uint64_t bytes_saved = 0;
    FusionChain* total = nullptr;  // once it has ended
  };
  struct Result {
    std::shared_ptr<Run> run;
    Range bytes;
    bool is_read = false;  // by the run itself
    bool is_needed_outside = false;
  };

  Result* result_at(Address address);
  bool continues(const Run& run, const Launched& launch);
  void end(Run& run);

  const Symbols& symbols_;
  HashMap<StreamId, std::shared_ptr<Run>> open_;
  std::map<Address, Result> results_;
  std::map<std::string, FusionChain> chains_;
};

}  // namespace streamsan
