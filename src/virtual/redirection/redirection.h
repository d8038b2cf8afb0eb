#pragma once

#include <string>
#include <vector>

namespace streamsan::virtual_gpu {

// Sends the CUDA calls of all the ops known so far to the CPU. Call again after loading more.
void redirect_ops();
// The same for the overloads of one op, such as "torchvision::nms".
void redirect_op(const std::string& name);

// Both names come with their overloads. Throws Error if either is unknown.
void redirect_to_stand_in(const std::string& op, const std::string& stand_in);

std::vector<std::string> redirected_ops();

}  // namespace streamsan::virtual_gpu
