#include "virtual/executor/decode/special_registers.h"

#include <map>

namespace streamsan::executor {

std::optional<Preset> special_register_named(std::string_view name) {
  using enum Preset::Source;
  static const std::map<std::string_view, Preset::Source> kWithAxes{{"%tid", thread_index},
                                                                    {"%ntid", block_size},
                                                                    {"%ctaid", block_index},
                                                                    {"%nctaid", grid_size}};
  static const std::map<std::string_view, Preset> kOthers{
      {"%laneid", {lane}},
      {"%warpid", {warp}},
      {"%nwarpid", {literal, 64}},
      {"%smid", {literal, 0}},
      {"%nsmid", {literal, 132}},
      {"%gridid", {literal, 0, 8}},
      {"%lanemask_lt", {lanes_compared, 0b001}},
      {"%lanemask_le", {lanes_compared, 0b011}},
      {"%lanemask_eq", {lanes_compared, 0b010}},
      {"%lanemask_ge", {lanes_compared, 0b110}},
      {"%lanemask_gt", {lanes_compared, 0b100}},
      {"%dynamic_smem_size", {dynamic_shared_bytes}},
      {"%total_smem_size", {total_shared_bytes}},
      {"%envreg1", {grid_workspace, 32}},
      {"%envreg2", {grid_workspace, 0}},
      {"WARP_SZ", {literal, 32}},
  };
  if (const auto other = kOthers.find(name); other != kOthers.end()) return other->second;
  if (name.size() < 2 || name[name.size() - 2] != '.') return std::nullopt;
  const auto source = kWithAxes.find(name.substr(0, name.size() - 2));
  const std::size_t axis = std::string_view("xyz").find(name.back());
  if (source == kWithAxes.end() || axis == std::string_view::npos) return std::nullopt;
  return Preset{source->second, axis};
}

}  // namespace streamsan::executor
