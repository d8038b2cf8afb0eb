#pragma once

// The diagonals and triangles of matrices that ops touch. Brackets list the parameters.

#include "torch/ops/argument_rule.h"

namespace streamsan::pytorch::part {

void diagonal(const Parameters& given, const TensorPart& whole, std::vector<TensorPart>& touched);

// [diagonal]
void kept_by_tril(const Parameters& given, const TensorPart& whole,
                  std::vector<TensorPart>& touched);
void kept_by_triu(const Parameters& given, const TensorPart& whole,
                  std::vector<TensorPart>& touched);
void zeroed_by_tril(const Parameters& given, const TensorPart& whole,
                    std::vector<TensorPart>& touched);
void zeroed_by_triu(const Parameters& given, const TensorPart& whole,
                    std::vector<TensorPart>& touched);

// [upper unitriangular] The triangle that stands for a symmetric or triangular matrix.
void stored_triangle(const Parameters& given, const TensorPart& whole,
                     std::vector<TensorPart>& touched);
// [tau] Householder vectors, which lie below the diagonal.
void reflectors(const Parameters& given, const TensorPart& whole, std::vector<TensorPart>& touched);

}  // namespace streamsan::pytorch::part
