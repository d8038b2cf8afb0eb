#pragma once

#include "fusion/kernels/body.h"

namespace streamsan::fusion {

// Joins neighbouring loops that every index runs through as one, and leaves at least one inner
// loop, and one outer loop if there are rows.
void merge_loops(KernelBody& body);

// Whether each of its elements is used once, so that it comes from DRAM or goes there.
bool is_streamed(const KernelBody& body, const Node& access);

// The loop along which a streamed tensor is contiguous, if the kernel's rows run across that one.
std::optional<NodeId> crossing_loop(const KernelBody& body, const Node& access);

// Makes it the fastest of the outer loops. A kernel without rows gets its fastest loop as a row.
void move_beside_row(KernelBody& body, std::optional<NodeId> loop);

}  // namespace streamsan::fusion
