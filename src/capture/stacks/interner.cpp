#include "capture/stacks/interner.h"

namespace streamsan {
namespace {

// Code that is compiled anew in a loop has ever new fingerprints for the same lines.
constexpr std::size_t kMaxFingerprints = 1 << 20;

}  // namespace

NameId Interner::name(const std::string& name, const std::string& schema) {
  const auto [entry, is_new] =
      names_.try_emplace({name, schema}, static_cast<NameId>(names_.size() + 1));
  if (is_new) {
    definitions_.emplace_back(NameDefined{name, schema});
    texts_.push_back(&entry->first.first);
  }
  return entry->second;
}

bool Interner::is_internal(const Frame& frame) const {
  const std::string place = frame.file + ":" + frame.function;
  return frame.internal || std::ranges::any_of(internal_prefixes_, [&](const auto& prefix) {
           return place.starts_with(prefix);
         });
}

FrameId Interner::frame(Frame frame) {
  const auto [entry, is_new] = frames_.try_emplace({frame.file, frame.function, frame.line},
                                                   static_cast<FrameId>(frames_.size() + 1));
  if (is_new) {
    frame.internal = is_internal(frame);
    // Read now, so that a recording shows its lines on any machine.
    if (!frame.internal) frame.source = sources_.line(frame.file, frame.line);
    definitions_.emplace_back(FrameDefined{std::move(frame)});
  }
  return entry->second;
}

StackId Interner::stack(std::uint64_t fingerprint, const Stack& frames, StackId outer) {
  std::vector<FrameId> ids;
  for (const Frame& each : frames) ids.push_back(frame(each));
  if (is_set(outer)) {
    const auto& outer_ids = *frames_of_stack_.at(number(outer) - 1);
    ids.insert(ids.end(), outer_ids.begin(), outer_ids.end());
  }
  StackId id{};
  if (!ids.empty()) {
    const auto [entry, is_new] = stacks_.try_emplace(ids, static_cast<StackId>(stacks_.size() + 1));
    if (is_new) {
      frames_of_stack_.push_back(&entry->first);
      definitions_.emplace_back(StackDefined{std::move(ids)});
    }
    id = entry->second;
  }
  if (by_fingerprint_.size() >= kMaxFingerprints) by_fingerprint_.clear();
  return by_fingerprint_[fingerprint] = id;
}

}  // namespace streamsan
