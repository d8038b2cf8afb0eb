#include "cuda/pointer_flow.h"

#include <algorithm>

namespace streamsan::cuda {

PointerFlow::Value PointerFlow::add_value() {
  values_.emplace_back();
  return values_.size() - 1;
}

PointerFlow::Value PointerFlow::add_parameter() {
  const Value value = add_value();
  if (parameters_ < kMaxParameters) values_[value].origins.set(parameters_);
  ++parameters_;
  return value;
}

void PointerFlow::assigns(Value result, Value target) {
  feeds(result, target);
  values_[target].assignments.push_back(result);
}

void PointerFlow::spread() {
  std::vector<Value> changed;
  for (Value value = 0; value < values_.size(); ++value) {
    if (values_[value].origins.any()) changed.push_back(value);
  }
  while (!changed.empty()) {
    const Node& node = values_[changed.back()];
    changed.pop_back();
    for (const Value result : node.results) {
      Origins& origins = values_[result].origins;
      if ((node.origins & ~origins).none()) continue;
      origins |= node.origins;
      changed.push_back(result);
    }
  }
}

std::vector<PointerUse> PointerFlow::solve() {
  std::vector<PointerUse> result(parameters_, PointerUse::unknown);
  if (parameters_ > kMaxParameters) return result;
  spread();
  // A loop's register takes its start and then sums that include it. Anything else is a choice.
  std::vector<Value> choices;
  for (Value value = 0; value < values_.size(); ++value) {
    Origins common = ~Origins();
    for (const Value assigned : values_[value].assignments) {
      if (values_[assigned].origins.any()) common &= values_[assigned].origins;
    }
    if (common.none()) choices.push_back(value);
  }
  for (const Value choice : choices) values_[choice].origins.set(kMaxParameters);
  spread();

  Origins read;
  Origins written;
  Origins lost;
  for (const auto& [value, use] : uses_) {
    const Origins& origins = values_[value].origins;
    const bool surely_written = use == PointerUse::write && !origins[kMaxParameters];
    (use == PointerUse::read ? read : surely_written ? written : lost) |= origins;
  }
  for (std::size_t i = 0; i < parameters_; ++i) {
    if (written[i]) {
      result[i] = PointerUse::write;
    } else if (!lost[i]) {
      result[i] = read[i] ? PointerUse::read : PointerUse::none;
    }
  }
  return result;
}

}  // namespace streamsan::cuda
