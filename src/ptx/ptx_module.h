#pragma once

// The syntax of a PTX module, for the direction analysis and the executor alike. All names point
// into the text. Safe on any text: what cannot be read is left out.

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "ptx/ptx_instruction.h"

namespace streamsan::cuda {

enum class PtxSpace : std::uint8_t { reg, param, local, shared, global, constant };

struct PtxVariable {
  std::string_view name;
  PtxSpace space = PtxSpace::reg;
  std::string_view type;  // such as "b32"
  std::uint64_t element_bytes = 0;
  std::uint64_t elements = 1;  // zero for an array without a size
  std::uint64_t alignment = 1;
  bool is_array = false;
  bool is_numbered = false;  // "%r<9>" declares %r0 to %r8
  bool is_pointer = false;
  std::string_view initializer;

  [[nodiscard]] std::uint64_t bytes() const { return element_bytes * elements; }
};

struct PtxFunction {
  std::string_view name;
  bool is_kernel = false;
  std::vector<PtxVariable> results;
  std::vector<PtxVariable> parameters;
  std::uint64_t max_threads = 0;  // in a block; zero if it does not say
  std::string_view body;          // with its braces
};

struct PtxModule {
  std::vector<PtxFunction> functions;  // those with a body
  std::vector<PtxVariable> variables;
  std::map<std::uint64_t, std::string_view> files;
  std::uint64_t architecture = 0;  // 89 for sm_89
};

PtxModule parse_module(std::string_view text);

// A place in the source that the PTX was compiled from.
struct PtxLine {
  std::uint32_t file = 0;
  std::uint32_t line = 0;
};

// A directive such as `.branchtargets` is an instruction too.
struct PtxStep {
  PtxInstruction instruction;
  std::string_view guard;
  bool is_guard_inverted = false;
  PtxLine line;
  PtxLine inlined_at;
};
struct PtxLabel {
  std::string_view name;
};
struct PtxScopeOpened {};
struct PtxScopeClosed {};
using PtxStatement = std::variant<PtxStep, PtxLabel, PtxVariable, PtxScopeOpened, PtxScopeClosed>;

// They begin by opening a scope, and end by closing it.
std::optional<std::vector<PtxStatement>> parse_body(const PtxFunction& function);

}  // namespace streamsan::cuda
