// Hand-offs between threads.

#include <nanobind/stl/vector.h>

#include "capture/inputs/hand_offs.h"
#include "python/bindings/native_module.h"
#include "python/interpreter/hand_off_hooks.h"
#include "python/interpreter/queue_items.h"

namespace streamsan::python {

void bind_hand_offs(nb::module_& module) {
  using namespace nb::literals;
  module.def("hook_standard_hand_offs", &hook_standard_hand_offs, "running_threads"_a);
  module.def("hook_torch_hand_offs", &hook_torch_hand_offs);
  module.def(
      "release_hand_off",
      [](std::uint64_t key) {
        const HandOffId object{key};
        const bool has_news = has_news_for(object);
        if (has_news) hand_off_released(object);
        return has_news;
      },
      "key"_a, "Returns whether the thread had anything new to hand off.");
  module.def(
      "acquire_hand_off", [](std::uint64_t key) { hand_off_acquired(HandOffId{key}); }, "key"_a);
  module.def(
      "ignore_acquires_of",
      [](std::uint64_t key) {
        return static_cast<std::uint64_t>(ignore_acquires_of(HandOffId{key}));
      },
      "key"_a);
  module.def("stack_of_submitter", [] { return number(stack_of_submitter()); });
  module.def(
      "run_on_behalf_of", [](std::uint32_t stack) { run_on_behalf_of(StackId{stack}); }, "stack"_a);
  module.def(
      "item_put", [](std::uint64_t key, nb::handle item) { item_put(HandOffId{key}, item.ptr()); },
      "key"_a, "item"_a.none());
  module.def(
      "item_taken",
      [](std::uint64_t key, nb::handle item) { item_taken(HandOffId{key}, item.ptr()); }, "key"_a,
      "item"_a.none());
}

}  // namespace streamsan::python
