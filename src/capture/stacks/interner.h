#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "base/hash_map.h"
#include "base/source_file.h"
#include "events/events.h"

namespace streamsan {

// Numbers names, frames and stacks. Ids last for the whole process, so callers may cache them
// across sessions; each session is given definitions() from the start.
class Interner {
 public:
  NameId name(const std::string& name, const std::string& schema);
  // `outer` is a stack whose frames go after these.
  StackId stack(std::uint64_t fingerprint, const Stack& frames, StackId outer);
  [[nodiscard]] const StackId* find_stack(std::uint64_t fingerprint) const {
    return lookup(by_fingerprint_, fingerprint);
  }

  // Empty for no name.
  [[nodiscard]] std::string text_of(NameId name) const {
    return is_set(name) ? *texts_.at(number(name) - 1) : std::string();
  }
  [[nodiscard]] bool is_internal(const Frame& frame) const;

  // Frames whose "file:function" starts like this are not the user's own.
  void add_internal_prefix(std::string prefix) { internal_prefixes_.push_back(std::move(prefix)); }

  [[nodiscard]] const std::vector<Event>& definitions() const { return definitions_; }

 private:
  FrameId frame(Frame frame);

  std::vector<Event> definitions_;
  std::map<std::pair<std::string, std::string>, NameId> names_;
  std::vector<const std::string*> texts_;
  std::map<std::tuple<std::string, std::string, std::uint32_t>, FrameId> frames_;
  std::map<std::vector<FrameId>, StackId> stacks_;
  std::vector<const std::vector<FrameId>*> frames_of_stack_;
  HashMap<std::uint64_t, StackId> by_fingerprint_;
  std::vector<std::string> internal_prefixes_;
  SourceFiles sources_;
};

}  // namespace streamsan
