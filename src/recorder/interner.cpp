#include "recorder/interner.h"

#include <filesystem>

#include "core/error.h"
#include "core/file.h"
#include "core/text.h"

namespace streamsan {
namespace {

constexpr std::size_t kMaxSourceBytes = 4 << 20;
constexpr std::size_t kMaxSourceLineBytes = 200;
// Code that is compiled anew in a loop has ever new fingerprints for the same lines.
constexpr std::size_t kMaxFingerprints = 1 << 20;

std::string read_line(const std::string& file, std::uint32_t line) try {
  std::error_code unreadable;
  if (line == 0 || !std::filesystem::is_regular_file(file, unreadable)) return {};
  const std::string text = File::open(file).read_all(kMaxSourceBytes);
  std::size_t begin = 0;
  for (std::uint32_t i = 1; i < line; ++i) {
    begin = text.find('\n', begin) + 1;
    if (begin == 0) return {};
  }
  const auto whole = std::string_view(text).substr(begin, text.find('\n', begin) - begin);
  return std::string(trim(whole).substr(0, kMaxSourceLineBytes));
} catch (const Error&) {
  return {};
}

}  // namespace

NameId Interner::name(const std::string& name, const std::string& schema) {
  const auto [entry, is_new] =
      names_.try_emplace({name, schema}, static_cast<NameId>(names_.size() + 1));
  if (is_new) definitions_.emplace_back(NameDefined{name, schema});
  return entry->second;
}

FrameId Interner::frame(Frame frame) {
  const auto [entry, is_new] = frames_.try_emplace({frame.file, frame.function, frame.line},
                                                   static_cast<FrameId>(frames_.size() + 1));
  if (is_new) {
    const std::string place = frame.file + ":" + frame.function;
    frame.internal |= std::ranges::any_of(
        internal_prefixes_, [&](const auto& prefix) { return place.starts_with(prefix); });
    // Read now, so that a recording shows its lines on any machine.
    if (!frame.internal) frame.source = read_line(frame.file, frame.line);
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
