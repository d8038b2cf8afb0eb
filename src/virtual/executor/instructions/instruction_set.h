#pragma once

#include <string_view>
#include <unordered_map>

#include "virtual/executor/decode/decoder.h"

namespace streamsan::executor {

// Throws Refusal for one that is not known.
void decode_instruction(Decoder& decoder);

// By the first part of the opcode.
using Families = std::unordered_map<std::string_view, void (*)(Decoder&)>;

Families integer_families();
Families bit_families();
Families comparison_families();
Families move_families();
Families memory_families();
Families atomic_families();
Families warp_families();
Families barrier_families();
Families matrix_families();
Families control_families();

void decode_conversion(Decoder& d);
void decode_integer_arithmetic(Decoder& d, std::string_view type);
void decode_float_arithmetic(Decoder& d, std::string_view type);
void decode_half_arithmetic(Decoder& d, std::string_view type);
void decode_arrival_of_copies(Decoder& d);
void decode_fragment_instruction(Decoder& d);
// Takes `.sync.aligned`.
void converge_whole_warp(Decoder& d);
// Null if the name is not one of the functions that CUDA itself provides.
Handler system_call_named(std::string_view name);

}  // namespace streamsan::executor
