#include "fusion/kernels/partial_reductions.h"

#include <algorithm>

#include "fusion/graph/program_builder.h"

namespace streamsan::fusion {
namespace {

// Measured on an H100. They are the same on every GPU, and so are the sums.
constexpr std::int64_t kMultiprocessors = 132;
constexpr std::int64_t kFewestRowsToShare = 64;
constexpr std::int64_t kRowsInAShare = 8;
constexpr std::int64_t kShortestSegment = 8192;
// The longest rows that a cluster holds in registers, along memory and across it.
constexpr std::int64_t kLongestHeld = 1 << 18;
constexpr std::int64_t kLongestHeldAcross = 4096;

std::vector<std::string_view> fields_of(std::string_view accumulator) {
  if (accumulator == "Moments") return {"count", "mean", "squares"};
  if (accumulator == "SoftmaxSums") return {"value", "sum"};
  return {"value"};
}

// For each step, the most elements that any tensor made from it has. Zero if nothing needs it.
std::vector<std::int64_t> largest_results(const Program& program) {
  std::vector<std::int64_t> largest(program.steps.size());
  for (const StepId output : program.outputs) largest[output] = 1;
  for (StepId id = program.steps.size(); id-- > 0;) {
    const Step& step = program.steps[id];
    if (largest[id] == 0) continue;
    largest[id] = std::max(largest[id], element_count(step.type.sizes));
    for (const StepId operand : step.operands)
      largest[operand] = std::max(largest[operand], step.accumulates() ? 1 : largest[id]);
  }
  return largest;
}

// If the results are spread over the operand again, one kernel that holds its rows reads it once.
std::int64_t parts_for(std::int64_t results, std::int64_t length, bool is_across, bool is_spread) {
  if (is_across) {
    if (length < kFewestRowsToShare || (is_spread && length <= kLongestHeldAcross)) return 1;
    const std::int64_t blocks =
        std::clamp<std::int64_t>(1024 / results, results > 2048 ? 1 : 2, 8) * kMultiprocessors;
    return std::min(blocks, length / kRowsInAShare);
  }
  if (results >= kMultiprocessors || length <= (is_spread ? kLongestHeld : 4 * kShortestSegment))
    return 1;
  return std::min(divided_up(length, kShortestSegment), 8 * kMultiprocessors / results);
}

void split(Program& program, StepId id, std::int64_t parts, bool is_across) {
  Step partial = program.steps[id];
  partial.kind = Step::Kind::partial;
  auto& [dtype, sizes, strides] = partial.type;
  for (std::int64_t& stride : strides) stride *= is_across ? 1 : parts;
  strides.insert(strides.begin(), is_across ? element_count(sizes) : 1);
  sizes.insert(sizes.begin(), parts);
  program.steps.push_back(partial);
  const StepId shares = program.steps.size() - 1;
  std::vector<StepId> fields;
  for (const std::string_view name : fields_of(partial.code))
    fields.push_back(ProgramBuilder(program).field(shares, name));
  Step& whole = program.steps[id];
  whole.operands = std::move(fields);
  whole.dimensions = {0};
  whole.merges = true;
}

}  // namespace

void split_reductions(Program& program) {
  const std::vector<std::int64_t> largest = largest_results(program);
  for (StepId id = 0; id < largest.size(); ++id) {
    const Step& step = program.steps[id];
    const std::int64_t results = element_count(step.type.sizes);
    if (step.kind != Step::Kind::reduce || largest[id] == 0 || results == 0) continue;
    const TensorType& operand = program.steps[step.operands[0]].type;
    const std::int64_t length = element_count(operand.sizes, step.dimensions);
    const bool is_across = reduces_across_memory(operand, step.dimensions);
    const std::int64_t parts =
        parts_for(results, length, is_across, largest[id] >= results * length);
    if (parts > 1) split(program, id, parts, is_across);
  }
}

}  // namespace streamsan::fusion
