#include "cuda/calls/function_table.h"

#include <algorithm>
#include <tuple>

#include "cuda/calls/driver_declarations.h"

namespace streamsan::cuda {
namespace {

constexpr FunctionRow kFunctionRows[] = {
#define MODELLED(name, since) {#name, Meaning::modelled, since},
#define UNCHECKED(name, since) {#name, Meaning::unchecked, since},
#define HARMLESS(name) {#name, Meaning::harmless},
#include "cuda/calls/functions.inc"
};

static_assert(std::ranges::max(kFunctionRows, {}, &FunctionRow::since).since <= kTableVersion);

bool is_variant_of(std::string_view name, std::string_view symbol) {
  return name.starts_with(symbol) && (name.size() == symbol.size() || name[symbol.size()] == '_');
}

}  // namespace

std::span<const FunctionRow> function_table() { return kFunctionRows; }

const FunctionRow* find_function(std::string_view name) {
  const auto* row = std::ranges::find(kFunctionRows, name, &FunctionRow::name);
  return row != std::end(kFunctionRows) ? row : nullptr;
}

const FunctionRow* find_variant(std::string_view symbol, int version, bool per_thread) {
  const auto rank = [&](const FunctionRow& row) {
    return std::tuple(row.since, is_per_thread(row.name) == per_thread);
  };
  const FunctionRow* best = nullptr;
  for (const FunctionRow& row : kFunctionRows) {
    if (!is_variant_of(row.name, symbol) || row.since > version) continue;
    if (best == nullptr || rank(row) > rank(*best)) best = &row;
  }
  return best;
}

}  // namespace streamsan::cuda
