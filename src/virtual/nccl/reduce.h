#pragma once

#include <span>

#include "events/collective.h"

namespace streamsan::virtual_nccl {

// Combines `count` elements of each input, in the inputs' order. The output may be one of them. A
// premultiplied sum is a plain one here.
void reduce(ElementType type, Reduction reduction, std::span<const std::byte* const> inputs,
            std::byte* output, std::size_t count);

void multiply(ElementType type, const std::byte* input, const std::byte* factor, std::byte* output,
              std::size_t count);

}  // namespace streamsan::virtual_nccl
