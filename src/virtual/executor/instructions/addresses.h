#pragma once

// A memory instruction is two ops. The first checks each lane's address, notes the access, and
// leaves the host's pointers in GlobalMemory::places. The second moves the data.

#include "virtual/executor/decode/decoder.h"
#include "virtual/executor/machine/global_memory.h"

namespace streamsan::executor {

// Generic if the instruction names none.
Space take_space(Decoder& d);

struct Locating {
  std::size_t operand = 0;
  Space space = Space::generic;
  Mode mode = Mode::read;
  std::size_t bytes = 0;
  std::uint8_t places = 0;     // which of the two
  Register sizes;              // for lanes that touch fewer bytes; global memory only
  std::size_t lanes = kLanes;  // the first that many give an address
};
Op& add_locating(Decoder& d, const Locating& how);

inline std::byte* place_of(const GlobalMemory::Places& places, unsigned lane, std::size_t bytes) {
  return places.consecutive != nullptr ? places.consecutive + lane * bytes : places.each[lane];
}

// The slow way, for one lane's generic address. The op gives the mode.
std::byte* locate_generic(Warp& warp, const Op& op, unsigned lane, Range bytes);

}  // namespace streamsan::executor
