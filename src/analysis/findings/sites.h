#pragma once

// Chooses the lines that a finding shows. Whoever made a stream has to order it, so that code's
// lines are the ones to edit, be it the user's, a library's or PyTorch's.

#include <vector>

#include "analysis/races/history.h"
#include "events/symbols.h"

namespace streamsan {

class SiteChooser {
 public:
  SiteChooser(const Actor& earlier, const Actor& later, const Symbols& symbols);

  // The stack, with its site marked. `stream` is the one that its work runs on, if any.
  [[nodiscard]] Stack marked(StackId id, StreamId stream = {}) const;
  // Where the stream was made, or else first used.
  [[nodiscard]] Stack origin_of(StreamId stream) const;
  // A line of the package whose fault the finding is. Null if it is the user's own.
  [[nodiscard]] const Frame* package_at_fault() const;

 private:
  struct Maker {
    StreamId stream{};
    Frame frame;
    bool is_known = false;  // or else it only gave the stream this work
  };

  void add_maker(const Actor& actor, bool is_all_there_is);

  const Symbols& symbols_;
  const Actor& earlier_;
  const Actor& later_;
  std::vector<Maker> makers_;  // the later access's first
  bool is_within_one_call_ = false;
};

}  // namespace streamsan
