#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "events/steps.h"

namespace streamsan {

void encode(const Event& event, std::string& bytes);
void encode_step(const Step& step, std::string& bytes);

// Takes records off the front of `bytes`. Throws Error on one that is malformed.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] bool done() const { return bytes_.empty(); }
  // The event's accesses are valid until the next call.
  Event next();
  Step next_step();
  // Whether the next record is whole. It may not be in a file that is still being written.
  [[nodiscard]] bool has_whole_record() const;
  [[nodiscard]] std::size_t bytes_left() const { return bytes_.size(); }

 private:
  std::string_view bytes_;
  std::vector<Access> accesses_;
};

}  // namespace streamsan
