// Ops that only rename elements, where they can.

#include "fusion/graph/op_table.h"

namespace streamsan::fusion {
namespace {

void strided_view(Lowering& op) {
  std::vector<Constant> arguments;
  for (std::size_t place = 1; place < op.argument_count(); ++place)
    arguments.push_back(op.fixed(place));
  for (View& view : find_view(op.name())->apply(op.view_of(op.step(0)), arguments))
    op.give_view(op.view(op.step(0), std::move(view)));
}

void reshape(Lowering& op) {
  const Sizes sizes = resolved_sizes(op.fixed_integers(1), element_count(op.tensor(0).sizes));
  op.give_view(op.reshape(op.step(0), sizes));
}

void flatten(Lowering& op) {
  op.default_to(1, std::int64_t{0});
  op.default_to(2, std::int64_t{-1});
  const Sizes own = op.tensor(0).sizes;
  const std::size_t first = dimension_at(op.fixed_integer(1), own.size());
  const std::size_t last = dimension_at(op.fixed_integer(2), own.size());
  op.require(first <= last, "dimensions in order");
  if (first == last) return op.give_argument(0);
  Sizes sizes;
  for (std::size_t d = 0; d < own.size(); ++d) {
    if (d <= first || d > last) sizes.push_back(1);
    sizes.back() *= own[d];
  }
  op.give_view(op.reshape(op.step(0), sizes));
}

}  // namespace

std::span<const OpRule> view_ops() {
  static const auto* const kRules = [] {
    constexpr OpRule::Kind kView = OpRule::Kind::view;
    auto* rules =
        new std::vector<OpRule>{{kListOp, {}, [](Lowering& op) { op.give_arguments_as_list(); }},
                                {"reshape", kOnly, &reshape, {}, 1, kView},
                                {"flatten", "using_ints", &flatten, {}, 1, kView}};
    for (const ViewOp& op : view_table())
      rules->push_back(
          {op.name, op.overloads, &strided_view, {}, op.returns_list ? kAnyNumber : 1, kView});
    return rules;
  }();
  return *kRules;
}

}  // namespace streamsan::fusion
