#include "analysis/performance/fusion_chains.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

namespace streamsan {
namespace {

constexpr std::size_t kLongestChain = 32;

bool is_fusible(std::string_view op) {
  // clang-format off
  static const std::set<std::string_view> kOps{
      "add", "sub", "rsub", "mul", "div", "neg", "abs", "reciprocal", "pow",
      "remainder", "fmod", "floor_divide", "minimum", "maximum", "clamp", "clamp_min",
      "clamp_max", "where", "masked_fill", "eq", "ne", "lt", "le", "gt", "ge", "logical_and",
      "logical_or", "logical_not", "bitwise_and", "bitwise_or", "bitwise_not", "copy", "exp", "expm1",
      "log", "log1p", "sqrt", "rsqrt", "sin", "cos", "tanh", "erf", "floor", "ceil", "round", "sign",
      "relu", "sigmoid", "gelu", "silu", "mish", "elu", "leaky_relu", "softplus", "hardtanh",
      "hardswish", "hardsigmoid", "threshold", "sum", "mean", "amax", "amin", "var", "_softmax",
      "_log_softmax", "native_layer_norm", "_fused_rms_norm"};
  // clang-format on
  if (!op.starts_with("aten::")) return false;
  op.remove_prefix(6);
  for (const std::string_view suffix : {"_", "_data", "_backward"}) {
    if (op.ends_with(suffix)) op.remove_suffix(suffix.size());
  }
  return kOps.contains(op);
}

std::uint64_t bytes_of(const Footprint& footprint) {
  std::uint64_t bytes = footprint.ranges().empty() ? footprint.run() : 0;
  for (const Range range : footprint.ranges()) bytes += range.size();
  for (const auto& dimension : footprint.dimensions()) bytes *= dimension.count;
  return bytes;
}

Frame site(const Source& source, const Symbols& symbols) {
  const Stack stack =
      symbols.stack(is_set(source.origin_stack) ? source.origin_stack : source.stack);
  return stack.empty() ? Frame{} : *site_of(stack);
}

}  // namespace

ChainFinder::Result* ChainFinder::result_at(Address address) {
  const auto after = results_.upper_bound(address);
  if (after == results_.begin()) return nullptr;
  Result& result = std::prev(after)->second;
  return result.bytes.contains(address) ? &result : nullptr;
}

// The operands of a * b + c * d do not feed each other, but they share a line.
bool ChainFinder::continues(const Run& run, const Launched& launch) {
  if (run.last_call == launch.call) return true;
  if (run.steps.size() == kLongestChain) return false;
  const Source& last = run.steps.back();
  return std::ranges::any_of(launch.accesses,
                             [&](const Access& access) {
                               const Result* result = result_at(access.footprint.range().begin);
                               return result != nullptr && result->run.get() == &run;
                             }) ||
         (last.stack != launch.source.stack &&
          site(last, symbols_) == site(launch.source, symbols_));
}

void ChainFinder::handle(const Launched& launch) {
  std::shared_ptr<Run>& run = open_[launch.stream];
  // A copy to or from the host has only one side here.
  const bool fusible =
      is_fusible(symbols_.name(launch.source.op).name) &&
      (launch.accesses.size() > 1 || symbols_.name(launch.source.op).name != "aten::copy_");
  if (run && !(fusible && continues(*run, launch))) end(*std::exchange(run, nullptr));
  if (fusible && !run) run = std::make_shared<Run>();
  const bool is_new_step = run && (run->steps.empty() || run->last_call != launch.call);
  if (is_new_step) {
    run->steps.push_back(launch.source);
    run->last_call = launch.call;
  }
  std::set<const Result*> counted;
  for (const Access& access : launch.accesses) {
    Result* result = result_at(access.footprint.range().begin);
    if (result == nullptr) continue;
    result->is_needed_outside |= result->run != run;
    if (result->run != run || !is_new_step || !counted.insert(result).second) continue;
    result->is_read = true;
    // An op in place reads the result, and makes its write needless.
    run->bytes_saved += bytes_of(access.footprint) * (access.mode == Mode::write ? 2 : 1);
  }
  for (const Access& access : launch.accesses) {
    const Range bytes = access.footprint.range();
    if (run && access.mode == Mode::write) results_[bytes.begin] = {run, bytes};
  }
}

void ChainFinder::handle(const FreeRequested& free) {
  const auto freed = results_.extract(free.block);
  if (!freed || !freed.mapped().is_read || freed.mapped().is_needed_outside) return;
  Run& run = *freed.mapped().run;
  (run.total != nullptr ? run.total->bytes_saved : run.bytes_saved) += freed.mapped().bytes.size();
}

void ChainFinder::end(Run& run) {
  if (run.steps.size() < 2 || run.bytes_saved == 0) return;
  FusionChain chain{.first = site(run.steps.front(), symbols_),
                    .last = site(run.steps.back(), symbols_)};
  for (const Source& step : run.steps) chain.ops.push_back(symbols_.name(step.op).name);
  const std::string key = fmt::format("{}:{} {}:{} {}", chain.first.file, chain.first.line,
                                      chain.last.file, chain.last.line, fmt::join(chain.ops, " "));
  run.total = &chains_.try_emplace(key, std::move(chain)).first->second;
  ++run.total->count;
  run.total->bytes_saved += run.bytes_saved;
}

std::vector<FusionChain> ChainFinder::take_chains() {
  for (const auto& [stream, run] : std::exchange(open_, {})) {
    if (run) end(*run);
  }
  results_.clear();
  std::vector<FusionChain> chains;
  for (auto& [key, chain] : std::exchange(chains_, {})) chains.push_back(std::move(chain));
  std::ranges::stable_sort(chains, std::greater{}, &FusionChain::bytes_saved);
  return chains;
}

}  // namespace streamsan
