#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "events/events.h"

namespace streamsan {

void encode(const Event& event, std::string& bytes);

// Takes records off the front of `bytes`. Throws Error on one that is malformed.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] bool done() const { return bytes_.empty(); }
  // The event's accesses are valid until the next call.
  Event next();

 private:
  std::string_view bytes_;
  std::vector<Access> accesses_;
};

}  // namespace streamsan
