#pragma once

// Looks up the rows of functions.inc.

#include <cstdint>
#include <span>
#include <string_view>

namespace streamsan::cuda {

// The table has every function up to this version of CUDA.
inline constexpr int kTableVersion = 13020;

enum class Meaning : std::uint8_t { modelled, unchecked, harmless };

struct FunctionRow {
  std::string_view name;  // as exported, such as cuMemcpyHtoD_v2_ptds; followed by a zero byte
  Meaning meaning = Meaning::unchecked;
  int since = 0;
};

std::span<const FunctionRow> function_table();
// Null for a function that is newer than the table.
const FunctionRow* find_function(std::string_view name);
// The variant that cuGetProcAddress returns for these arguments, up to kTableVersion.
const FunctionRow* find_variant(std::string_view symbol, int version, bool per_thread);

// Whether the function takes a null stream for the calling thread's own default stream.
constexpr bool is_per_thread(std::string_view name) {
  return name.ends_with("_ptsz") || name.ends_with("_ptds");
}

}  // namespace streamsan::cuda
