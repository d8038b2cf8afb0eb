#pragma once

// The graphs that the fuser runs. Nothing here needs PyTorch or a GPU.

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace streamsan::fusion {

// A graph, or a call of one, that cannot be fused. The message is the reason.
class Unfusible : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Numbered as PyTorch's ScalarType.
enum class DType : std::uint8_t {
  int32 = 3,
  int64,
  float16,
  float32,
  float64,
  boolean = 11,
  bfloat16 = 15
};

using Sizes = std::vector<std::int64_t>;
using Constant = std::variant<std::monostate, bool, std::int64_t, double, std::string, Sizes>;

// An input of a graph, or a result of one of its ops.
struct Value {
  static constexpr std::uint32_t kInput = UINT32_MAX;

  std::uint32_t node = kInput;
  std::uint32_t index = 0;

  // Another result of the same op.
  Value operator[](std::uint32_t result) const { return {node, result}; }
};

struct Argument : std::variant<Value, Constant> {
  using variant::variant;
  Argument() : variant(Constant{}) {}
  Argument(DType dtype) : variant(Constant{static_cast<std::int64_t>(dtype)}) {}
};

// ATen ops, without types or shapes: those come with each call.
//
//   Graph graph;
//   const Value x = graph.input(), y = graph.input();
//   graph.output(graph.call("mul", {graph.call("silu", {x}), y}));
class Graph {
 public:
  struct Node {
    std::string op;
    std::vector<Argument> arguments;
  };

  // A tensor, a number, or any other argument that is not fixed.
  Value input();
  // `op` is ATen's name, and the arguments are in its schema's order; those with defaults can be
  // left out. Throws Unfusible for an op that docs/fuser.md does not list. The op "list"
  // makes a list of its arguments, such as the tensors of a cat.
  Value call(std::string_view op, std::vector<Argument> arguments);
  void output(Value value);

  // Without dead ops, and in an order that does not depend on how it was built.
  [[nodiscard]] Graph canonical() const;
  // Equal for equal graphs.
  [[nodiscard]] std::string text() const;

  [[nodiscard]] std::uint32_t input_count() const { return input_count_; }
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  [[nodiscard]] const std::vector<Value>& outputs() const { return outputs_; }

 private:
  void require_own(Value value) const;

  std::uint32_t input_count_ = 0;
  std::vector<Node> nodes_;
  std::vector<Value> outputs_;
};

struct TensorType {
  DType dtype = DType::float32;
  Sizes sizes;
  Sizes strides;  // in elements
  bool operator==(const TensorType&) const = default;
};

// What a call gives for an input.
struct Operand {
  enum class Kind : std::uint8_t { device_tensor, host_scalar, constant };

  Kind kind = Kind::device_tensor;
  TensorType type;          // a host scalar is a CPU tensor without dimensions
  unsigned alignment = 16;  // of the first element, in bytes
  Constant value;
};

// The outputs' types, as eager PyTorch makes them on CUDA. Throws Unfusible.
std::vector<TensorType> infer(const Graph& graph, const std::vector<Operand>& inputs);

}  // namespace streamsan::fusion
