// Each function of the driver gets a weak definition, which a real one elsewhere takes the place
// of. So a program that calls any other still loads, and learns what is missing.

#include "virtual/unsupported/unsupported.h"

#include <map>

#include "virtual/runtime/errors.h"

namespace streamsan::virtual_gpu {

// Without <cuda.h>, whose declarations would clash with the ones below.
static int refuse_function(const std::string& name) {
  refuse("the CUDA driver's function " + name);
  return cudaGetLastError();
}

#define STREAMSAN_REFUSE(name)                                  \
  extern "C" {                                                  \
  static int refuse_##name() { return refuse_function(#name); } \
  int name() __attribute__((weak, alias("refuse_" #name)));     \
  }
#define MODELLED(name, since) STREAMSAN_REFUSE(name)
#define UNCHECKED(name, since) STREAMSAN_REFUSE(name)
#define HARMLESS(name) STREAMSAN_REFUSE(name)
#include "cuda/calls/functions.inc"

Refusal refusal_of(std::string_view name) {
  static const std::map<std::string_view, std::pair<int (*)(), int>> kRefusals{
#define MODELLED(name, since) {#name, {&refuse_##name, since}},
#define UNCHECKED(name, since) {#name, {&refuse_##name, since}},
#define HARMLESS(name) {#name, {&refuse_##name, 0}},
#include "cuda/calls/functions.inc"
  };
  const auto found = kRefusals.find(name);
  if (found == kRefusals.end()) return {};
  return {reinterpret_cast<void*>(found->second.first), found->second.second};
}

}  // namespace streamsan::virtual_gpu
