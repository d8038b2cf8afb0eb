#include "capture/control.h"
#include "capture/emit.h"
#include "capture/inputs/declarations.h"
#include "capture/inputs/stream_names.h"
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

Declaration::Declaration(std::string_view name, std::span<const StridedBuffer> buffers) noexcept
    : Declaration(name, buffers, {}) {}

Declaration::Declaration(std::string_view name, std::span<const StridedBuffer> buffers,
                         std::span<const StridedBuffer> indexed) noexcept {
  when_active([&](ThreadState&) {
    std::vector<Access> accesses;
    const auto add = [&](const StridedBuffer& buffer) -> Access& {
      std::vector<Footprint::Dimension> dimensions;
      for (std::size_t i = 0; i < std::min(buffer.sizes.size(), buffer.strides.size()); ++i) {
        dimensions.push_back({static_cast<std::uint64_t>(buffer.sizes[i]),
                              buffer.strides[i] * buffer.element_bytes});
      }
      return accesses.emplace_back(declared_access(reinterpret_cast<Address>(buffer.data),
                                                   buffer.element_bytes, dimensions,
                                                   buffer.written));
    };
    for (const StridedBuffer& buffer : buffers) add(buffer);
    for (const StridedBuffer& buffer : indexed) add(buffer).extent = Extent::guessed;
    open_ = open_declaration(name, std::move(accesses));
  });
}

bool is_checking() noexcept { return session_is_active(); }

Declaration::~Declaration() {
  if (open_) close_declaration();
}

void name(const void* stream, std::string_view name, int device) {
  name_stream({reinterpret_cast<Handle>(stream), static_cast<DeviceIndex>(device)},
              std::string(name));
}

}  // namespace streamsan
