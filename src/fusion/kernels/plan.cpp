#include "fusion/kernels/plan.h"

#include <bit>
#include <cmath>
#include <limits>
#include <map>

#include "fusion/graph/dtypes.h"
#include "fusion/graph/layout.h"
#include "fusion/kernels/codegen.h"
#include "fusion/kernels/transposition.h"

namespace streamsan::fusion {
namespace {

constexpr int kFirstWithClusters = 90;
constexpr unsigned kAllocatorAlignment = 16;

double largest(DType dtype) {
  switch (dtype) {
    case DType::float16:
      return 0x1.ffcp15;
    case DType::bfloat16:
      return 0x1.fep127;
    case DType::float32:
      return std::numeric_limits<float>::max();
    case DType::int32:
      return INT32_MAX;
    default:
      return std::numeric_limits<double>::max();
  }
}

template <class Number>
std::uint64_t bits_as(DType dtype, Number value) {
  switch (dtype) {
    case DType::float32:
      return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    case DType::float64:
      return std::bit_cast<std::uint64_t>(static_cast<double>(value));
    case DType::boolean:
      return value != 0 ? 1 : 0;
    default:
      return static_cast<std::int64_t>(value);
  }
}

}  // namespace

std::uint64_t scalar_argument(const Scalar& scalar, const Constant& value, DType dtype) {
  const auto* given_real = std::get_if<double>(&value);
  const auto* given_whole = std::get_if<std::int64_t>(&value);
  const std::int64_t whole = given_whole != nullptr    ? *given_whole
                             : value == Constant(true) ? 1
                                                       : 0;
  const double real = given_real != nullptr ? *given_real : static_cast<double>(whole);
  if (std::isfinite(real) && std::abs(real) > largest(scalar.limit) &&
      !(scalar.limit == DType::int32 && whole == INT32_MIN)) {
    throw Unfusible("a number is beyond the range of its op's dtype");
  }
  const bool negates = scalar.change == Scalar::Change::negate;
  if (scalar.change == Scalar::Change::invert) return bits_as(dtype, 1 / real);
  if (given_real != nullptr) return bits_as(dtype, negates ? -real : real);
  return bits_as(
      dtype, negates ? static_cast<std::int64_t>(0 - static_cast<std::uint64_t>(whole)) : whole);
}

Plan make_plan(const Graph& graph, const std::vector<Operand>& inputs, DType default_dtype,
               int architecture) {
  const Program program = lower(graph, inputs, default_dtype);
  Plan plan;
  for (const std::uint32_t input : program.fixed_inputs)
    plan.fixed_inputs.emplace_back(input, inputs[input].value);
  std::map<StepId, Plan::Slot> slots;
  const auto slot_of = [&](StepId id) {
    const Step& step = program.steps[id];
    if (step.kind == Step::Kind::load) return step.input;
    const auto [entry, is_new] = slots.try_emplace(id, inputs.size() + plan.allocations.size());
    if (is_new) plan.allocations.push_back(step.type);
    return entry->second;
  };
  for (const StepId output : program.outputs) plan.outputs.push_back(slot_of(output));

  for (KernelBody& body : schedule(program)) {
    if (element_count(body.sizes) == 0) continue;
    Plan::Kernel kernel;
    std::vector<Plan::Kernel> afterwards;
    std::vector<unsigned> alignments;
    for (Port& port : body.ports) {
      Plan::Slot slot = slot_of(port.tensor);
      if (auto transposition = transposition_for(body, port)) {
        const Plan::Slot copy = inputs.size() + plan.allocations.size();
        plan.allocations.push_back(transposition->copy);
        transposition->kernel.tensors = {{port.is_written ? copy : slot, false},
                                         {port.is_written ? slot : copy, true}};
        (port.is_written ? afterwards : plan.kernels).push_back(transposition->kernel);
        port.strides = transposition->copy.strides;
        slot = copy;
      }
      kernel.tensors.push_back({slot, port.is_written});
      alignments.push_back(slot < inputs.size() ? inputs[slot].alignment : kAllocatorAlignment);
    }
    for (const Step& step : body.steps) {
      if (step.kind == Step::Kind::scalar)
        kernel.scalars.emplace_back(step.scalar, step.type.dtype);
    }
    const Geometry geometry = lay_out(body, alignments, architecture >= kFirstWithClusters);
    kernel.code = generate(body, geometry.layout);
    kernel.launch = geometry.launch;
    kernel.indices = index_arguments(geometry);
    plan.kernels.push_back(std::move(kernel));
    plan.kernels.insert(plan.kernels.end(), afterwards.begin(), afterwards.end());
  }
  return plan;
}

}  // namespace streamsan::fusion
