#pragma once

// Ops whose registers have no slots yet, and whose labels have no places.

#include <optional>
#include <vector>

#include "virtual/executor/machine/program.h"

namespace streamsan::executor {

struct Register {
  std::uint32_t id = 0;  // zero for none
  bool is_wide = false;
};

// The first ones are the entries of the module's functions.
enum class Label : std::uint32_t {};

struct Draft {
  Op op;
  std::vector<Register> outputs;
  std::vector<Register> inputs;
  Register guard;
  std::optional<Label> target;
  Program::Line line;
};

struct FunctionDraft {
  std::size_t index = 0;  // in the module
  std::vector<Draft> drafts;
  std::vector<std::pair<Label, std::size_t>> labels;  // each with the draft that it stands before
  std::size_t frame_bytes = 0;
  bool has_jump_table = false;
};

// For what cannot be decoded.
struct Refusal {
  std::string detail;  // if the instruction's name does not say it all
};

}  // namespace streamsan::executor
