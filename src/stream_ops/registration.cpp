#include <torch/custom_class.h>
#include <torch/library.h>

#include "stream_ops/devices.h"
#include "streamsan/stream_ops.h"

namespace streamsan::ops {
namespace {

// The ops read and change state that no tensor stands for. TorchScript takes a conservative op to
// have side effects, and so neither drops, merges nor moves it.
template <class Function>
void define(torch::Library& library, const char* schema, Function* function) {
  library.def(torch::schema(schema, c10::AliasAnalysisKind::CONSERVATIVE), function);
}

template <auto kFunction>
auto by_index(std::int64_t index) {
  return kFunction(c10::Device(c10::kCUDA, checked(index)));
}

}  // namespace

TORCH_LIBRARY(streamsan, library) {
  library.class_<Event>("Event");
  define(library, "device_count() -> int", &device_count);
  define(library, "current_device() -> int", &current_device);
  define(library, "device_index(Device? device=None) -> int", &device_index);
  define(library, "set_device(int index) -> ()", &set_device);
  define(library, "exchange_device(int index) -> int", &exchange_device);
  define(library, "maybe_exchange_device(int index) -> int", &maybe_exchange_device);
  // Python would also take an index for a device, of whichever accelerator, so these come first.
  define(library, "synchronize.index(int index) -> ()", &by_index<&synchronize>);
  define(library, "current_stream.index(int index) -> Stream", &by_index<&current_stream>);
  define(library, "default_stream.index(int index) -> Stream", &by_index<&default_stream>);
  define(library, "synchronize(Device? device=None) -> ()", &synchronize);
  define(library, "current_stream(Device? device=None) -> Stream", &current_stream);
  define(library, "default_stream(Device? device=None) -> Stream", &default_stream);
  define(library, "new_stream(Device? device=None, int priority=0) -> Stream", &new_stream);
  define(library, "set_stream(Stream stream) -> ()", &set_stream);
  define(library, "record_event(Stream? stream=None) -> __torch__.torch.classes.streamsan.Event",
         &record_event);
  define(library,
         "wait_event(__torch__.torch.classes.streamsan.Event event, Stream? stream=None) -> ()",
         &wait_event);
}

}  // namespace streamsan::ops
