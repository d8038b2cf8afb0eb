#include "analysis/findings/sites.h"

#include <algorithm>
#include <span>

namespace streamsan {
namespace {

// The part of PyTorch that the frame is in, if that part runs work on streams of its own.
std::string_view pytorch_feature_of(const Frame& frame) {
  constexpr std::string_view kDistributed = "torch/distributed/";
  constexpr std::string_view kParallel = "torch/nn/parallel/";
  const std::string_view path = package_path(frame);
  if (path.starts_with(kParallel)) return kParallel;
  if (!path.starts_with(kDistributed)) return {};
  return path.substr(0, path.find('/', kDistributed.size()) + 1);
}

const Frame* maker_in(const Stack& stack) {
  const Frame* site = default_site_of(stack);
  for (const Frame& frame : stack) {
    if (!pytorch_feature_of(frame).empty() && !is_forwarding(frame)) return &frame;
    if (&frame == site && !frame.internal) break;
  }
  return site;
}

std::string_view folder_of(const Frame& frame) {
  const std::string_view path = package_path(frame);
  return path.substr(0, path.rfind('/'));
}

// PyTorch is too large to count as one.
std::string_view library_of(const Frame& frame) {
  return frame.internal ? pytorch_feature_of(frame) : package_of(frame);
}

void mark_as_site(Stack& stack, const Frame* frame) {
  if (frame != nullptr) stack[frame - stack.data()].is_site = true;
}

}  // namespace

SiteChooser::SiteChooser(const Actor& earlier, const Actor& later, const Symbols& symbols)
    : symbols_(symbols), earlier_(earlier), later_(later) {
  add_maker(later, false);
  add_maker(earlier, !is_set(later.stream));
  const Stack first = symbols.stack(earlier.source.stack);
  const Stack second = symbols.stack(later.source.stack);
  const Frame* one = own_frame_of(first);
  const Frame* other = own_frame_of(second);
  is_within_one_call_ = one != nullptr && other != nullptr && *one == *other;
}

// Nobody makes the default stream, but a copy that the host does not wait for has an author too.
void SiteChooser::add_maker(const Actor& actor, bool is_all_there_is) {
  const StreamOrigin origin = symbols_.origin(actor.stream);
  if (!is_set(actor.stream) || (origin.is_default && !is_all_there_is)) return;
  const bool is_known = is_set(origin.made_at);
  const Stack stack = symbols_.stack(is_known ? origin.made_at : actor.source.stack);
  if (!stack.empty()) makers_.push_back({actor.stream, *maker_in(stack), is_known});
}

Stack SiteChooser::marked(StackId id, StreamId stream) const {
  Stack stack = symbols_.stack(id);
  const Frame* own = own_frame_of(stack);
  const auto callees = std::span(stack).first(own != nullptr ? own - stack.data() : stack.size());
  const auto innermost_near_maker = [&](auto&& is_near) -> const Frame* {
    for (const Frame& frame : callees) {
      if (is_forwarding(frame) || library_of(frame).empty()) continue;
      for (const Maker& maker : makers_) {
        if (library_of(maker.frame) == library_of(frame) && is_near(frame, maker)) return &frame;
      }
    }
    return nullptr;
  };
  const Frame* site = innermost_near_maker([](const Frame& frame, const Maker& maker) {
    return folder_of(frame) == folder_of(maker.frame);
  });
  if (site == nullptr) {
    site = innermost_near_maker([&](const Frame& /*frame*/, const Maker& maker) {
      return is_within_one_call_ || maker.stream == stream;
    });
  }
  if (site == nullptr && !is_within_one_call_) site = own;
  mark_as_site(stack, site);
  return stack;
}

Stack SiteChooser::origin_of(StreamId stream) const {
  const StreamOrigin origin = symbols_.origin(stream);
  Stack stack = symbols_.stack(is_set(origin.made_at) ? origin.made_at : origin.first_used_at);
  mark_as_site(stack, maker_in(stack));
  return stack;
}

const Frame* SiteChooser::package_at_fault() const {
  const bool has_known = std::ranges::any_of(makers_, &Maker::is_known);
  const auto shows = [&](const Actor& actor, const Frame& maker) {
    const Stack stack = marked(actor.source.stack, actor.stream);
    return !stack.empty() && package_of(*site_of(stack)) == package_of(maker);
  };
  const Frame* at_fault = nullptr;
  for (const Maker& maker : makers_) {
    if (has_known && !maker.is_known) continue;
    if (library_of(maker.frame).empty()) return nullptr;
    if (at_fault == nullptr && (shows(later_, maker.frame) || shows(earlier_, maker.frame)))
      at_fault = &maker.frame;
  }
  return at_fault;
}

}  // namespace streamsan
