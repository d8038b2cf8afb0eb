#include "capture/inputs/framework_facts.h"

#include <atomic>

namespace streamsan::framework {
namespace {

std::atomic<bool> attached{false};
std::atomic<decltype(Queries::current_stream)> ask_current_stream{nullptr};
std::atomic<bool (*)()> ask_uncached{nullptr};

}  // namespace

void set_queries(const Queries& queries) {
  ask_current_stream = queries.current_stream;
  ask_uncached = queries.allocates_uncached;
}

void set_attached(bool is_on) { attached = is_on; }

bool is_attached() { return attached; }

std::optional<Handle> current_stream(DeviceIndex device) {
  const auto ask = ask_current_stream.load();
  return ask != nullptr ? std::optional(ask(device)) : std::nullopt;
}

bool allocates_uncached() {
  const auto ask = ask_uncached.load();
  return is_attached() && ask != nullptr && ask();
}

}  // namespace streamsan::framework
