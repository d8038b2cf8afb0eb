#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/access.h"
#include "core/hash_map.h"

namespace at {
struct RecordFunction;
}  // namespace at

namespace c10 {
class OperatorHandle;
}  // namespace c10

namespace streamsan::pytorch {

// What decides, call by call, how an argument is touched.
enum class Condition : std::uint8_t {
  always,
  written_if_set,    // the deciding argument is true, non-zero or a tensor; else only read
  touched_if_set,    // else not touched at all
  written_on_root,   // the deciding argument is the root's rank; only read on the others
  written_off_root,  // only read on the root
};

struct ArgumentRule {
  std::uint16_t argument = 0;
  Mode mode = Mode::read;
  Extent extent = Extent::exact;
  Condition condition = Condition::always;
  std::uint16_t deciding_argument = 0;
};

// What the observer needs of a schema, corrections included.
struct OpDigest {
  enum class Family : std::uint8_t { aten, collective, custom };

  NameId name{};
  Family family = Family::aten;
  bool is_record_stream = false;
  bool touches_host_data = false;  // itself, and not only through the ops that it calls
  std::vector<ArgumentRule> rules;
  bool is_needless = false;   // its calls tell us nothing
  bool never_blocks = false;  // by itself
  std::shared_ptr<const c10::OperatorHandle> op;
};

// One per thread, so that a call costs one lookup and no lock.
class DigestCache {
 public:
  // Null for a range that is not an op. Digests are never freed.
  const OpDigest* digest_of(const at::RecordFunction& call);

 private:
  HashMap<const char*, const OpDigest*> digests_;
  std::uint64_t ops_removed_ = 0;
};

}  // namespace streamsan::pytorch
