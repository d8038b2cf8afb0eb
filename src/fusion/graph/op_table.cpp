#include "fusion/graph/op_table.h"

#include <algorithm>
#include <map>

namespace streamsan::fusion {

std::string overload_named(std::string_view op, std::string_view overload) {
  return std::string(op).append(".").append(overload.empty() ? kOnly : overload);
}

std::vector<std::string_view> overloads_of(const OpRule& rule) {
  std::vector<std::string_view> names;
  for (std::size_t begin = 0; begin < rule.overloads.size(); begin += names.back().size() + 1) {
    names.push_back(rule.overloads.substr(begin, rule.overloads.find(' ', begin) - begin));
  }
  return names;
}

const OpRule* find_op(std::string_view name) {
  static const auto* const kRules = [] {
    auto* rules = new std::map<std::string, const OpRule*, std::less<>>;
    for (const auto table : {arithmetic_ops(), function_ops(), reduction_ops(), normalization_ops(),
                             loss_ops(), dropout_ops(), view_ops(), indexing_ops()}) {
      for (const OpRule& rule : table) {
        rules->emplace(rule.name, &rule);
        for (const std::string_view overload : overloads_of(rule)) {
          rules->emplace(overload_named(rule.name, overload), &rule);
        }
      }
    }
    return rules;
  }();
  if (name.starts_with("aten::")) name.remove_prefix(6);
  const auto found = kRules->find(name);
  return found != kRules->end() ? found->second : nullptr;
}

}  // namespace streamsan::fusion
