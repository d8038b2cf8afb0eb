#pragma once

// Makes a handler of a lambda that computes one lane.

#include <cstring>
#include <tuple>

#include "virtual/executor/machine/warp.h"

namespace streamsan::executor {

template <class Function, class Result, class... Arguments>
struct LaneMap {
  using Output = Result;
  using Inputs = std::tuple<Arguments...>;

  static void run(Warp& warp, const Op& op) {
    apply(warp, op, std::index_sequence_for<Arguments...>{});
  }

 private:
  template <std::size_t... kPlace>
  static void apply(Warp& warp, const Op& op, std::index_sequence<kPlace...> /*places*/) {
    loop(warp.lanes<Result>(op.slots[0]).data(),
         warp.lanes<Arguments>(op.slots[kPlace + 1]).data()...);
  }

  static void loop(Stored<Result>* output, const Stored<Arguments>*... inputs) {
    // The output may be an input too, but each lane reads only its own place.
#if defined(__clang__)
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
    for (unsigned lane = 0; lane < kLanes; ++lane)
      output[lane] = to_stored<Result>(Function{}(from_stored<Arguments>(inputs[lane])...));
  }
};

template <class Function, class Result, class... Arguments>
LaneMap<Function, Result, Arguments...> lane_map_of(Result (Function::*)(Arguments...) const);

template <class Function>
using LaneMapOf = decltype(lane_map_of(&Function::operator()));

}  // namespace streamsan::executor
