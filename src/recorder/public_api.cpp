#include "recorder/control.h"
#include "recorder/declarations.h"
#include "recorder/recorder.h"
#include "streamsan/streamsan.h"

namespace streamsan {

Declaration::Declaration(std::string_view name, std::span<const Buffer> buffers) noexcept {
  when_active([&](ThreadState&) {
    std::vector<Access> accesses;
    for (const Buffer& buffer : buffers) {
      const auto bytes =
          Footprint::strided(reinterpret_cast<Address>(buffer.data), buffer.bytes, {});
      if (!bytes) continue;
      accesses.push_back({.mode = buffer.written ? Mode::write : Mode::read, .footprint = *bytes});
    }
    open_ = open_declaration(name, std::move(accesses));
  });
}

Declaration::~Declaration() {
  if (open_) close_declaration();
}

void name(const void* stream, std::string_view name, int device) {
  name_stream({reinterpret_cast<Handle>(stream), static_cast<DeviceIndex>(device)},
              std::string(name));
}

}  // namespace streamsan
