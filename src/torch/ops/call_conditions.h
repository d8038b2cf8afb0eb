#pragma once

// The conditions of schema corrections. A comment in brackets lists the parameters, if several.

#include "torch/ops/argument_rule.h"

namespace streamsan::pytorch::when {

inline bool set(const Parameters& given) { return given.is_set(0); }
inline bool unset(const Parameters& given) { return !given.is_set(0); }
// An optional index or size, for which a negative one means none.
inline bool non_negative(const Parameters& given) {
  return given[0].isInt() && given[0].toInt() >= 0;
}

template <std::int64_t kValue>
bool equal(const Parameters& given) {
  return given[0].toInt() == kValue;
}
template <std::int64_t kValue>
bool unequal(const Parameters& given) {
  return !equal<kValue>(given);
}

// The output mask asks for none of these gradients.
template <std::size_t... kOutputs>
bool unwanted(const Parameters& given) {
  return (!given[0].toListRef().at(kOutputs).toBool() && ...);
}

// The reduction is a sum or a mean.
bool sums(const Parameters& given);
bool any_positive(const Parameters& given);
// The tensor, or one in the list, has no elements.
bool empty(const Parameters& given);

// [root_rank]
bool off_root(const Parameters& given);
// [root_rank tensors]
bool reduced_in_place(const Parameters& given);

// Batch norm's backward: [output_mask train input weight save_mean]
bool norm_skips_running_mean(const Parameters& given);
bool norm_skips_running_var(const Parameters& given);
bool norm_may_skip_running_statistics(const Parameters& given);
bool norm_skips_saved_statistics(const Parameters& given);
bool norm_only_scales(const Parameters& given);

}  // namespace streamsan::pytorch::when
