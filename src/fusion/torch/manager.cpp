#include <ATen/core/Tensor.h>

#include "fusion/runtime/kernel_cache.h"
#include "fusion/torch/for_python.h"
#include "fusion/torch/group.h"

namespace streamsan::fusion {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, GroupId> ids;
  std::vector<Group*> groups;
};

Registry& registry() {
  static auto* const kRegistry = new Registry;
  return *kRegistry;
}

std::vector<Group*> all_groups() {
  const std::lock_guard lock(registry().mutex);
  return registry().groups;
}

}  // namespace

GroupId register_graph(const Graph& graph) {
  auto group = std::make_unique<Group>(graph.canonical());
  const std::lock_guard lock(registry().mutex);
  const auto [entry, is_new] = registry().ids.try_emplace(
      group->graph().text(), static_cast<GroupId>(registry().groups.size()));
  if (is_new) registry().groups.push_back(group.release());
  return entry->second;
}

Group& group_of(GroupId id) {
  const auto index = static_cast<std::size_t>(id);
  const std::lock_guard lock(registry().mutex);
  TORCH_CHECK(index < registry().groups.size(), "streamsan: no fusion group ", index,
              " is registered");
  return *registry().groups[index];
}

std::vector<at::Tensor> run(GroupId group, c10::ArrayRef<c10::IValue> inputs) {
  return group_of(group).run(inputs);
}

Counters counters() {
  Counters counters{.compilations = kernel_counts().compilations,
                    .disk_hits = kernel_counts().disk_hits};
  for (Group* group : all_groups()) group->count(counters);
  return counters;
}

std::vector<GroupInfo> groups() {
  std::vector<GroupInfo> infos;
  for (Group* group : all_groups()) {
    infos.push_back(
        {static_cast<GroupId>(infos.size()), group->graph().text(), group->kernel_sources()});
  }
  return infos;
}

}  // namespace streamsan::fusion
