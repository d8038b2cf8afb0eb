#pragma once

#include <ATen/core/ivalue.h>

#include <string>

namespace streamsan::pytorch {

// This process's place in the group among a collective's arguments.
struct GroupPlace {
  int rank = 0;
  int size = 1;
  std::string name;
  std::string cuda_backend;
};
GroupPlace place_in_group(c10::ArrayRef<const c10::IValue> arguments);

}  // namespace streamsan::pytorch
