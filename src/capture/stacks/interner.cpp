#include "capture/stacks/interner.h"

#include <mutex>

#include "base/immortal.h"
#include "capture/emit.h"
#include "capture/stacks/packages.h"

namespace streamsan {

void Interner::define(Event definition, ThreadState& thread) {
  post(thread, definitions_.emplace_back(std::move(definition)));
}

NameId Interner::name(const std::string& name, const std::string& schema, ThreadState& thread) {
  std::pair key(name, schema);
  const std::lock_guard lock(lock_);
  const auto [entry, is_new] =
      names_.try_emplace(std::move(key), static_cast<NameId>(names_.size() + 1));
  if (is_new) {
    texts_.push_back(&entry->first.first);
    define(NameDefined{name, schema}, thread);
  }
  return entry->second;
}

void Interner::find_package(Frame& frame) {
  frame.path = generated_module_of(frame.file);
  for (const std::string& folder : install_folders_of(frame.file)) {
    const std::string top = frame.file.substr(0, frame.file.find('/', folder.size()));
    std::unique_lock lock(lock_);
    auto known = versions_.find(top);
    if (known == versions_.end()) {
      lock.unlock();
      std::string version = installed_version(folder, top.substr(folder.size()));
      lock.lock();
      known = versions_.emplace(top, std::move(version)).first;
    }
    if (known->second.empty()) continue;
    frame.path = frame.file.substr(folder.size());
    frame.version = known->second;
  }
}

FrameId Interner::frame(Frame frame, ThreadState& thread) {
  std::tuple key(frame.file, frame.function, frame.line, frame.internal);
  {
    const std::lock_guard lock(lock_);
    if (const auto known = frames_.find(key); known != frames_.end()) return known->second;
  }
  frame.internal = is_internal(frame);
  // Read now, so that a recording shows its lines on any machine.
  frame.source = thread.stacks.sources().line(frame.file, frame.line);
  find_package(frame);

  const std::lock_guard lock(lock_);
  const auto [entry, is_new] =
      frames_.try_emplace(std::move(key), static_cast<FrameId>(frames_.size() + 1));
  if (is_new) {
    frame_definitions_.push_back(definitions_.size());
    define(FrameDefined{std::move(frame)}, thread);
  }
  return entry->second;
}

StackId Interner::stack(std::uint64_t fingerprint, Stack frames, StackId outer,
                        ThreadState& thread) {
  // Code that is compiled anew in a loop has ever new fingerprints for the same lines.
  constexpr std::size_t kMaxFingerprints = 1 << 20;
  std::vector<FrameId> ids;
  for (Frame& each : frames) ids.push_back(frame(std::move(each), thread));

  const std::lock_guard lock(lock_);
  if (is_set(outer)) {
    const auto& outer_ids = *frames_of_stack_.at(number(outer) - 1);
    ids.insert(ids.end(), outer_ids.begin(), outer_ids.end());
  }
  StackId id{};
  if (!ids.empty()) {
    const auto [entry, is_new] = stacks_.try_emplace(ids, static_cast<StackId>(stacks_.size() + 1));
    if (is_new) {
      frames_of_stack_.push_back(&entry->first);
      define(StackDefined{std::move(ids)}, thread);
    }
    id = entry->second;
  }
  if (by_fingerprint_.size() >= kMaxFingerprints) by_fingerprint_.clear();
  return by_fingerprint_[fingerprint] = id;
}

std::optional<StackId> Interner::find_stack(std::uint64_t fingerprint) {
  const std::lock_guard lock(lock_);
  const StackId* known = lookup(by_fingerprint_, fingerprint);
  return known != nullptr ? std::optional(*known) : std::nullopt;
}

std::string Interner::text_of(NameId name) {
  const std::lock_guard lock(lock_);
  return is_set(name) ? *texts_.at(number(name) - 1) : std::string();
}

Stack Interner::frames_of(StackId stack) {
  Stack frames;
  if (!is_set(stack)) return frames;
  const std::lock_guard lock(lock_);
  for (const FrameId id : *frames_of_stack_.at(number(stack) - 1))
    frames.push_back(
        std::get<FrameDefined>(definitions_[frame_definitions_[number(id) - 1]]).frame);
  return frames;
}

void Interner::add_internal_prefix(std::string prefix) {
  const std::lock_guard lock(lock_);
  internal_prefixes_.push_back(std::move(prefix));
}

bool Interner::is_internal(const Frame& frame) {
  const std::string place = frame.file + ":" + frame.function;
  const std::lock_guard lock(lock_);
  return frame.internal || std::ranges::any_of(internal_prefixes_, [&](const auto& prefix) {
           return place.starts_with(prefix);
         });
}

void Interner::with_definitions(const std::function<void(const std::vector<Event>&)>& action) {
  const std::lock_guard lock(lock_);
  action(definitions_);
}

Interner& interner() { return immortal<Interner>(); }

}  // namespace streamsan
