#pragma once

// The pixels that convolutions, pools, resampling and padding read. Brackets list the parameters.

#include "torch/ops/argument_rule.h"

namespace streamsan::pytorch::part {

// [weight stride padding dilation transposed]
void convolved(const Parameters& given, const TensorPart& whole, std::vector<TensorPart>& touched);
// [weight stride padding dilation transposed output_mask]
void convolved_gradient(const Parameters& given, const TensorPart& whole,
                        std::vector<TensorPart>& touched);
// [kernel_size stride padding dilation ceil_mode]
void pooled_2d(const Parameters& given, const TensorPart& whole, std::vector<TensorPart>& touched);
void pooled_3d(const Parameters& given, const TensorPart& whole, std::vector<TensorPart>& touched);
// [kernel_size output_size]
void pooled_at_random(const Parameters& given, const TensorPart& whole,
                      std::vector<TensorPart>& touched);

// [output_size align_corners scales_d scales_h scales_w]
void nearest(const Parameters& given, const TensorPart& whole, std::vector<TensorPart>& touched);
void nearest_exact(const Parameters& given, const TensorPart& whole,
                   std::vector<TensorPart>& touched);
void linear(const Parameters& given, const TensorPart& whole, std::vector<TensorPart>& touched);
void cubic(const Parameters& given, const TensorPart& whole, std::vector<TensorPart>& touched);

// [padding], which crops where it is negative.
void reflected(const Parameters& given, const TensorPart& whole, std::vector<TensorPart>& touched);
void replicated(const Parameters& given, const TensorPart& whole, std::vector<TensorPart>& touched);

}  // namespace streamsan::pytorch::part
