#include "capture/inputs/declarations.h"

#include "capture/emit.h"
#include "capture/stacks/names.h"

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
    thread.ops.enter_declaration(intern_name(std::string(name)), std::move(accesses));
    opened = true;
  });
  return opened;
}

void close_declaration() noexcept { this_thread().ops.leave_declaration(); }

}  // namespace streamsan
