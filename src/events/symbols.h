#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "base/hash_map.h"
#include "events/events.h"

namespace streamsan {

struct StreamLabel {
  std::string name;    // "loader", "default", or else the phrase
  std::string phrase;  // "stream \"loader\"", "the default stream", "the stream made at a.py:3"
  std::string letter;  // by which a finding calls a stream that has no name

  [[nodiscard]] std::string short_phrase() const {
    return letter.empty() ? phrase : "stream " + letter;
  }
  bool operator==(const StreamLabel&) const = default;
};

struct StreamOrigin {
  bool is_default = false;
  bool is_named = false;
  DeviceIndex device = 0;
  StackId made_at{};
  StackId first_used_at{};
};

// Turns ids back into text. An id that was never defined gives an empty or generic answer.
class Symbols {
 public:
  void add(const FrameDefined& event) { frames_.push_back(event.frame); }
  void add(const StackDefined& event) { stacks_.push_back(event.frames); }
  void add(const NameDefined& event) { names_.push_back(event); }
  void add(const StreamCreated& event);
  void add(const StreamDescribed& event);
  void note_first_use(StreamId stream, StackId stack);
  void forget(StreamId stream);

  [[nodiscard]] Stack stack(StackId id) const;
  // "train.py:27", or "an unknown line".
  [[nodiscard]] std::string location(StackId id) const;
  [[nodiscard]] const NameDefined& name(NameId id) const;
  // No stream means the host.
  [[nodiscard]] StreamLabel label(StreamId id) const;
  [[nodiscard]] StreamOrigin origin(StreamId id) const;
  // "float32[8, 256]", or nothing for memory that no op described.
  [[nodiscard]] std::string describe(const TensorLabel& tensor) const;

 private:
  struct StreamInfo {
    StreamCreated created;
    std::string name;
    std::string made_at;  // a location, if it is known
    StackId making_stack{};
    StackId first_used_at{};
  };

  void set_made_at(StreamInfo& stream, std::string location);

  std::vector<Frame> frames_;
  std::vector<std::vector<FrameId>> stacks_;
  std::vector<NameDefined> names_;
  HashMap<StreamId, StreamInfo> streams_;
  std::unordered_map<std::string, std::size_t> streams_made_at_;  // how many, by location
};

}  // namespace streamsan
