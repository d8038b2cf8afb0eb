// Each function of the driver gets a weak definition, which a real one elsewhere takes the place
// of. So a program that calls any other still loads, and learns what is missing.

#include "virtual/unsupported/unsupported.h"

#include <map>

#include "virtual/runtime/errors.h"

namespace streamsan::virtual_gpu {

#define STREAMSAN_REFUSE(name)                                                       \
  extern "C" {                                                                       \
  static int refuse_##name() { return refuse("the CUDA driver's function " #name); } \
  int name() __attribute__((weak, alias("refuse_" #name)));                          \
  }
#define MODELLED(name, since) STREAMSAN_REFUSE(name)
#define UNCHECKED(name, since) STREAMSAN_REFUSE(name)
#define HARMLESS(name) STREAMSAN_REFUSE(name)
#include "cuda/calls/functions.inc"

void* refusal_of(std::string_view name) {
  static const std::map<std::string_view, int (*)()> kRefusals{
#define MODELLED(name, since) {#name, &refuse_##name},
#define UNCHECKED(name, since) {#name, &refuse_##name},
#define HARMLESS(name) {#name, &refuse_##name},
#include "cuda/calls/functions.inc"
  };
  const auto found = kRefusals.find(name);
  return found != kRefusals.end() ? reinterpret_cast<void*>(found->second) : nullptr;
}

}  // namespace streamsan::virtual_gpu
