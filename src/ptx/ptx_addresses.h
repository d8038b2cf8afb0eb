#pragma once

// What an instruction does with its operands in square brackets.

#include "ptx/ptx.h"
#include "ptx/ptx_instruction.h"

namespace streamsan::cuda {

// Tensor maps, textures and surfaces hold the real address, which we cannot see.
inline bool goes_through_descriptor(const PtxInstruction& instruction) {
  return instruction.is({"tex", "tld4", "suld", "sust", "sured"}) ||
         (instruction.is({"cp"}) && instruction.has({"tensor"}) && !instruction.has({"prefetch"}));
}

// What it does to global memory through its `index`th address.
inline PointerUse use_of_address(const PtxInstruction& instruction, std::size_t index) {
  const bool is_barrier =
      index > 1 || instruction.is({"mbarrier", "fence"}) || instruction.has({"arrive"});
  const bool is_hint = instruction.has({"prefetch", "prefetchu", "applypriority", "createpolicy"});
  if (is_barrier || is_hint ||
      instruction.is({"ldmatrix", "stmatrix", "tcgen05", "clusterlaunchcontrol"})) {
    return PointerUse::none;
  }
  // The opcode names the state spaces in the order of the addresses. None means generic.
  std::size_t spaces = 0;
  for (const std::string_view part : instruction.parts()) {
    if (!PtxInstruction::is_one_of(part, {"global", "shared", "local", "const", "param"})) continue;
    if (spaces++ == index && part != "global") return PointerUse::none;
  }
  if (goes_through_descriptor(instruction)) return PointerUse::unknown;
  if (instruction.is({"cp"})) return index == 0 ? PointerUse::write : PointerUse::read;
  if (index > 0) return PointerUse::none;
  if (instruction.has({"ld", "ldu", "ld_reduce", "load"})) return PointerUse::read;
  if (instruction.has({"st", "atom", "red", "store", "discard", "tensormap"}))
    return PointerUse::write;
  return PointerUse::unknown;
}

}  // namespace streamsan::cuda
