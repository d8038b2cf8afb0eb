#pragma once

// The parts of their arguments that indexed ops touch. Brackets list the parameters.

#include "torch/ops/argument_rule.h"

namespace streamsan::pytorch::part {

// [index] The corner that has the index's shape.
void index_shaped(const Parameters& given, const TensorPart& whole,
                  std::vector<TensorPart>& touched);
// [index dim] The same, but anywhere along `dim`.
void indexed_along(const Parameters& given, const TensorPart& whole,
                   std::vector<TensorPart>& touched);
// The first elements, as many as the values decide.
void prefix(const Parameters& given, const TensorPart& whole, std::vector<TensorPart>& touched);
// [sorter] What binary searches of the last dimension visit.
void bisected(const Parameters& given, const TensorPart& whole, std::vector<TensorPart>& touched);
// [query is_causal custom_mask_type] The keys or values that some query attends to.
void attended(const Parameters& given, const TensorPart& whole, std::vector<TensorPart>& touched);

}  // namespace streamsan::pytorch::part
