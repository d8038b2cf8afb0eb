#pragma once

// The part of fusion.h that needs none of PyTorch's headers.

#include <map>

#include "streamsan/fusion_graph.h"

namespace streamsan::fusion {

enum class GroupId : std::uint32_t {};

// Equal graphs get one id, which lasts for the process.
GroupId register_graph(const Graph& graph);

struct Counters {
  std::uint64_t groups = 0;
  std::uint64_t plans = 0;  // one for each new set of shapes
  std::uint64_t compilations = 0;
  std::uint64_t disk_hits = 0;
  std::uint64_t fused_calls = 0;
  std::uint64_t launches = 0;
  std::uint64_t fallbacks = 0;
  std::map<std::string, std::uint64_t> fallback_reasons;
};
Counters counters();

struct GroupInfo {
  GroupId id{};
  std::string graph;
  std::vector<std::string> kernels;  // the CUDA source of each that it has run
};
std::vector<GroupInfo> groups();

// Whether TorchScript fuses the functions that it optimises from now on. Returns the former state.
bool set_script_fusion(bool enabled);

}  // namespace streamsan::fusion
