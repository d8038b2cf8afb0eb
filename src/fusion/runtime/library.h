#pragma once

#include <dlfcn.h>

#include <string>

#include "streamsan/fusion_graph.h"

namespace streamsan::fusion {

// A function of a library that is loaded at run time, so that the fuser loads without it.
template <class Function>
Function* symbol_of(void* library, const char* name, const char* owner) {
  void* address = library != nullptr ? dlsym(library, name) : nullptr;
  if (address == nullptr)
    throw Unfusible(std::string(owner) + " is missing here, or lacks " + name);
  return reinterpret_cast<Function*>(address);
}

}  // namespace streamsan::fusion
