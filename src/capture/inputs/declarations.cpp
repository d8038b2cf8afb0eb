#include "capture/inputs/declarations.h"

#include "capture/control.h"
#include "capture/recorder.h"

namespace streamsan {

Access declared_access(Address first, std::uint64_t element_bytes,
                       std::span<Footprint::Dimension> dimensions, bool written) {
  Address end = first + element_bytes;
  for (const auto& dimension : dimensions) end += (dimension.count - 1) * dimension.stride;
  const std::optional<Footprint> exact = Footprint::strided(first, element_bytes, dimensions);
  return {written ? Mode::write : Mode::read, exact ? Extent::exact : Extent::guessed,
          exact ? *exact : Footprint({first, std::min(end, Footprint::kAddressLimit)})};
}

bool open_declaration(std::string_view name, std::vector<Access> accesses) noexcept {
  bool opened = false;
  when_active([&](ThreadState& thread) {
    const NameId id = intern_name(std::string(name));
    thread.declarations.push_back(std::move(accesses));
    thread.enter_op(id, Described::by_declaration, false);
    opened = true;
  });
  return opened;
}

void close_declaration() noexcept {
  ThreadState& thread = this_thread();
  if (thread.ops.empty() || thread.ops.back().described != Described::by_declaration) return;
  thread.declarations.pop_back();
  thread.leave_op();
}

}  // namespace streamsan
