#include "analysis/findings/bad_access.h"

#include <fmt/format.h>

#include "base/text.h"

namespace streamsan {
namespace {

struct FaultText {
  const char* cause;
  const char* what;
  const char* fix;
};

FaultText text_of(AddressFault fault) {
  constexpr const char* kCheckBounds = "check the kernel's indices and masks against the sizes";
  switch (fault) {
    case AddressFault::outside_block:
      return {"out-of-bounds", "outside its tensor or buffer", kCheckBounds};
    case AddressFault::freed_block:
      return {"use-after-free", "memory that was freed",
              "keep the tensor alive until the kernel has been launched"};
    case AddressFault::misaligned:
      return {"misaligned", "at a misaligned address",
              "make the address a multiple of the access's size"};
    case AddressFault::outside_shared_memory:
      return {"out-of-shared-memory", "outside its shared memory",
              "check the index, and the size of shared memory that the launch asks for"};
    case AddressFault::outside_local_memory:
      return {"out-of-local-memory", "outside its local memory or parameters",
              "check the index into the kernel's own array"};
    default:
      return {"unallocated", "memory that is not allocated",
              "check the kernel's pointers, indices and masks"};
  }
}

std::string place_in_words(const BadAccessMade& event) {
  std::string access =
      fmt::format("{} at {:#x}", counted(event.bytes.size(), "byte"), event.bytes.begin);
  if (event.block.empty() || event.fault != AddressFault::outside_block) return access;
  const bool is_before = event.bytes.begin < event.block.begin;
  return fmt::format(
      "{}, reaching {} {} a block of {}", access,
      counted(is_before ? event.block.begin - event.bytes.begin : event.bytes.end - event.block.end,
              "byte"),
      is_before ? "before" : "past the end of", counted(event.block.size(), "byte"));
}

}  // namespace

Finding diagnose(const BadAccess& access, const Symbols& symbols) {
  const BadAccessMade& event = access.event;
  const FaultText text = text_of(event.fault);
  const std::string action = event.mode == Mode::read ? "read" : "write";
  const std::string& op = symbols.name(event.source.op).name;
  const bool is_transfer = op == "memcpy" || op == "memset";
  Finding finding{
      .kind = Kind::bad_access,
      .certain = true,
      .cause = text.cause,
      .message = fmt::format("a {} {}s {}", is_transfer ? op : "kernel", action, text.what),
      .fix = is_transfer ? "check its pointers and its size" : text.fix,
      .parties = {{.action = action,
                   .op = op,
                   .stream = symbols.label(event.stream),
                   .stack = symbols.stack(event.source.stack),
                   .origin_stack = symbols.stack(event.source.origin_stack)}},
      .memory = Memory{place_in_words(event), event.bytes.begin}};
  if (const Owner* owner = access.owner) {
    finding.memory->allocated_on = symbols.label(owner->stream);
    finding.memory->allocated_at = symbols.stack(owner->allocated_at);
    finding.memory->freed_at = symbols.stack(owner->freed_at);
  }
  return finding;
}

}  // namespace streamsan
