#pragma once

// A graph for one set of input types, as a few kinds of step. Each step is a tensor, and says how
// one of its elements comes from those of earlier steps. Which are ever stored is decided later.

#include <optional>

#include "fusion/graph/layout.h"

namespace streamsan::fusion {

using StepId = std::uint32_t;

// A number that the host passes to the kernel.
struct Scalar {
  enum class Change : std::uint8_t { none, negate, invert };

  std::optional<std::uint32_t> input;  // else it is `value`
  Constant value;
  Change change = Change::none;
  DType limit = DType::float64;  // eager treats a number beyond this type's range in its own ways
};

// The random numbers that one op takes from the device's generator.
struct Draw {
  std::int64_t count = 0;
  unsigned at_once = 4;  // neighbouring elements that a thread of eager's kernel serves
};

struct Step {
  enum class Kind : std::uint8_t {
    load,        // of `input`
    scalar,      // the same everywhere
    compute,     // `code` of its operands, which broadcast
    view,        // its operand's elements at `offset` and its own strides
    pad,         // its first operand, from `offset` along one dimension; elsewhere its second
    gather,      // its first operand, moved by each further one times that one's lookup stride
    coordinate,  // an element's place along one dimension
    random,      // uniform in (0, 1], from the draw numbered `input`
    reduce,      // an accumulator of type `code` that has taken all of `dimensions`
    partial,     // one that has taken a share of them; the first dimension numbers the shares
  };
  struct Lookup {
    std::int64_t extent = 0;
    std::int64_t stride = 0;
  };

  Kind kind = Kind::compute;
  TensorType type;  // dense, but for a load and a view
  // In an expression, $0 and so on are the operands, and $T is the result's register type.
  std::string code;
  std::vector<StepId> operands;
  std::uint32_t input = 0;
  unsigned alignment = 16;  // of its first element in memory, in bytes
  Scalar scalar;
  std::int64_t offset = 0;
  Dimensions dimensions;
  std::vector<Lookup> lookups;
  bool merges = false;  // a reduce whose operands are the fields of partial accumulators
  std::string_view op;  // whose result it is, if any's

  [[nodiscard]] bool accumulates() const { return kind == Kind::reduce || kind == Kind::partial; }
};

struct Program {
  std::vector<Step> steps;
  std::vector<StepId> outputs;
  std::vector<std::uint32_t> fixed_inputs;  // numbers whose values shaped the code
  std::vector<Draw> draws;

  // The step whose memory it names.
  [[nodiscard]] StepId base_of(StepId id) const {
    return steps[id].kind == Step::Kind::view ? steps[id].operands[0] : id;
  }
};

// Throws Unfusible.
Program lower(const Graph& graph, const std::vector<Operand>& inputs, DType default_dtype);

// Whether an op is likely to fuse. Without `knows_sizes`, only the dtypes and ranks count.
bool looks_fusible(const Graph& graph, const std::vector<Operand>& inputs, bool knows_sizes);

}  // namespace streamsan::fusion
