#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/hash_map.h"
#include "torch/ops/argument_rule.h"

namespace at {
struct RecordFunction;
}  // namespace at

namespace c10 {
class OperatorHandle;
}  // namespace c10

namespace streamsan::pytorch {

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
