#include "events/symbols.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace streamsan {
namespace {

template <class Value, class Id>
const Value* numbered(const std::vector<Value>& values, Id id) {
  return is_set(id) && number(id) <= values.size() ? &values[number(id) - 1] : nullptr;
}

}  // namespace

void Symbols::add(const StreamCreated& event) { streams_[event.stream].created = event; }

void Symbols::add(const StreamDescribed& event) {
  StreamInfo& stream = streams_[event.stream];
  if (!event.name.empty()) stream.name = event.name;
  if (!is_set(event.made_at)) return;
  stream.making_stack = event.made_at;
  set_made_at(stream, location(event.made_at));
}

void Symbols::set_made_at(StreamInfo& stream, std::string location) {
  if (!stream.made_at.empty()) --streams_made_at_[stream.made_at];
  if (!location.empty()) ++streams_made_at_[location];
  stream.made_at = std::move(location);
}

void Symbols::forget(StreamId stream) {
  if (StreamInfo* known = lookup(streams_, stream)) set_made_at(*known, {});
  streams_.erase(stream);
}

void Symbols::note_first_use(StreamId stream, StackId stack) {
  streams_[stream].first_used_at = stack;
}

Stack Symbols::stack(StackId id) const {
  Stack stack;
  if (const auto* frame_ids = numbered(stacks_, id)) {
    for (const FrameId frame_id : *frame_ids) {
      if (const Frame* frame = numbered(frames_, frame_id)) stack.push_back(*frame);
    }
  }
  return stack;
}

std::string Symbols::location(StackId id) const {
  const Stack frames = stack(id);
  return frames.empty() ? "an unknown line" : short_location(*site_of(frames));
}

const NameDefined& Symbols::name(NameId id) const {
  static const NameDefined kUnnamed;
  const NameDefined* found = numbered(names_, id);
  return found != nullptr ? *found : kUnnamed;
}

StreamLabel Symbols::label(StreamId id) const {
  if (!is_set(id)) return {"host", "the host"};
  static const StreamInfo kUnknown;
  const StreamInfo* found = lookup(streams_, id);
  const StreamInfo& stream = found != nullptr ? *found : kUnknown;
  if (!stream.name.empty()) return {stream.name, fmt::format("stream \"{}\"", stream.name)};

  const DeviceIndex device = stream.created.device;
  const std::string of_device = device == 0 ? "" : fmt::format(" of cuda:{}", device);
  if (stream.created.kind == StreamKind::legacy) {
    return {"default" + of_device, "the default stream" + of_device};
  }
  std::string name;
  if (stream.created.kind == StreamKind::per_thread) {
    name = fmt::format("per-thread stream {}{}", number(id), of_device);
  } else if (!stream.made_at.empty()) {
    // One line can make many streams, and a report must still tell them apart.
    const bool shared = streams_made_at_.at(stream.made_at) > 1;
    name = fmt::format("stream{} made at {}", shared ? fmt::format(" {}", number(id)) : "",
                       stream.made_at);
    if (!shared) return {name, "the " + name};
  } else if (is_set(stream.first_used_at)) {
    name = fmt::format("stream {} (first used at {})", number(id), location(stream.first_used_at));
  } else {
    name = fmt::format("stream {}", number(id));
  }
  return {name, name};
}

StreamOrigin Symbols::origin(StreamId id) const {
  const StreamInfo* stream = lookup(streams_, id);
  if (stream == nullptr) return {};
  return {stream->created.kind == StreamKind::legacy, !stream->name.empty(), stream->created.device,
          stream->making_stack, stream->first_used_at};
}

std::string Symbols::describe(const TensorLabel& tensor) const {
  if (!is_set(tensor.dtype)) return {};
  const std::size_t kept = std::min<std::size_t>(tensor.rank, TensorLabel::kMaxSizes);
  return fmt::format("{}[{}{}]", name(tensor.dtype).name,
                     fmt::join(tensor.sizes.begin(), tensor.sizes.begin() + kept, ", "),
                     kept < tensor.rank ? ", ..." : "");
}

}  // namespace streamsan
