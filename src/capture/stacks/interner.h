#pragma once

#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "base/hash_map.h"
#include "capture/table_lock.h"
#include "capture/thread/thread_state.h"

namespace streamsan {

// Numbers names, frames and stacks, and sends their definitions. Ids last for the whole process, so
// callers may cache them across sessions. Thread-safe.
class Interner {
 public:
  NameId name(const std::string& name, const std::string& schema, ThreadState& thread);
  // `outer` is a stack whose frames go after these.
  StackId stack(std::uint64_t fingerprint, Stack frames, StackId outer, ThreadState& thread);
  std::optional<StackId> find_stack(std::uint64_t fingerprint);

  // Both are empty for none.
  std::string text_of(NameId name);
  Stack frames_of(StackId stack);

  // Frames whose "file:function" starts like this are not the user's own.
  void add_internal_prefix(std::string prefix);
  bool is_internal(const Frame& frame);

  // For a new session. Nothing is defined while the action runs.
  void with_definitions(const std::function<void(const std::vector<Event>&)>& action);
  TableLock& lock_for_fork() { return lock_; }

 private:
  FrameId frame(Frame frame, ThreadState& thread);
  void find_package(Frame& frame);
  // Call with the lock.
  void define(Event definition, ThreadState& thread);

  TableLock lock_;
  std::vector<Event> definitions_;
  std::map<std::pair<std::string, std::string>, NameId> names_;
  std::vector<const std::string*> texts_;
  std::map<std::tuple<std::string, std::string, std::uint32_t, bool>, FrameId> frames_;
  std::vector<std::size_t> frame_definitions_;  // their places in `definitions_`
  std::map<std::vector<FrameId>, StackId> stacks_;
  std::vector<const std::vector<FrameId>*> frames_of_stack_;
  HashMap<std::uint64_t, StackId> by_fingerprint_;
  std::vector<std::string> internal_prefixes_;
  std::map<std::string, std::string> versions_;  // by a package's folder
};

Interner& interner();

}  // namespace streamsan
