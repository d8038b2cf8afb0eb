#include "torch/ops/op_digest.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>

#include <atomic>
#include <map>
#include <mutex>

#include "analysis/findings/sync_causes.h"
#include "base/immortal.h"
#include "base/spin_lock.h"
#include "base/text.h"
#include "capture/stacks/names.h"
#include "torch/internals/private_names.h"
#include "torch/ops/schema_corrections.h"

namespace streamsan::pytorch {
namespace {

using Family = OpDigest::Family;

// Calls are recognised by the address of their schema, which another op can take once it is free.
std::atomic<std::uint64_t> ops_removed{0};

class RemovalCounter final : public c10::OpRegistrationListener {
  void onOperatorRegistered(const c10::OperatorHandle& /*op*/) override {}
  void onOperatorDeregistered(const c10::OperatorHandle& /*op*/) override { ++ops_removed; }
};

bool holds_tensors(const c10::Type& type) {
  return type.kind() == c10::TypeKind::TensorType ||
         std::ranges::any_of(type.containedTypes(),
                             [](const auto& t) { return holds_tensors(*t); });
}

// Nothing for an argument that is only viewed.
std::optional<ArgumentRule> declared_rule(const c10::Argument& argument, Family family) {
  const c10::AliasInfo* alias = argument.alias_info();
  const bool written =
      alias != nullptr &&
      (alias->isWrite() || std::ranges::any_of(alias->containedTypes(), &c10::AliasInfo::isWrite));
  if (alias != nullptr && !written) return std::nullopt;
  ArgumentRule rule{.use = {.mode = written ? Mode::write : Mode::read}};
  if (family == Family::custom) {
    // Such an op is often given a whole cache for the sake of a few rows.
    rule.use.extent = Extent::guessed;
    // A schema that was inferred from a C++ signature numbers its arguments and marks no write.
    if (argument.name().starts_with('_') && std::isdigit(argument.name()[1]) != 0) {
      rule.use.mode = Mode::unknown;
    }
  }
  return rule;
}

OpDigest make_digest(const c10::OperatorHandle& op) {
  const c10::FunctionSchema& schema = op.schema();
  const std::string& name = schema.name();
  OpDigest digest{.name = intern_name(name, c10::toString(schema)),
                  .family = name.starts_with("aten::")   ? Family::aten
                            : name.starts_with("c10d::") ? Family::collective
                                                         : Family::custom,
                  .is_record_stream = name == "aten::record_stream"};
  if (op.hasTag(at::Tag::inplace_view) || touches_no_data(name)) return digest;
  digest.touches_host_data =
      !op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd) ||
      op.hasKernelForDispatchKey(c10::DispatchKey::CPU) || reads_values_itself(schema);
  for (std::size_t i = 0; i < schema.arguments().size(); ++i) {
    const c10::Argument& argument = schema.arguments()[i];
    if (!holds_tensors(*argument.type())) continue;
    std::optional<ArgumentRule> rule = declared_rule(argument, digest.family);
    if (!rule) continue;
    rule->argument = i;
    correct(*rule, schema);
    if (rule->use.is_touched) digest.rules.push_back(std::move(*rule));
  }
  return digest;
}

bool is_needless(const c10::OperatorHandle& op, const OpDigest& digest) {
  const c10::FunctionSchema& schema = op.schema();
  if (digest.family != Family::aten || digest.is_record_stream || names_its_sync(schema.name()))
    return false;
  if (op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd)) {
    return !op.hasKernelForDispatchKey(c10::DispatchKey::CUDA) && !digest.touches_host_data;
  }
  // A factory's kernel has no tensor to read either, but it does write.
  const bool has_tensors = std::ranges::any_of(
      schema.arguments(), [](const c10::Argument& each) { return holds_tensors(*each.type()); });
  if (!has_tensors) return schema.name().starts_with("aten::empty");
  return digest.rules.empty() && !is_view_with_backward_work(schema.name());
}

bool is_common_and_never_blocks(std::string_view name) {
  constexpr std::array kPatterns{"aten::mm",
                                 "aten::addmm",
                                 "aten::bmm",
                                 "aten::cat",
                                 "aten::sum",
                                 "aten::_softmax*",
                                 "aten::native_layer_norm*",
                                 "aten::_scaled_dot_product_*",
                                 "aten::embedding",
                                 "aten::index_select"};
  return std::ranges::any_of(kPatterns,
                             [&](const char* pattern) { return glob_matches(pattern, name); });
}

// Those of all threads, so that a new thread need not make them again.
struct Digests {
  c10::RegistrationHandleRAII listener =
      c10::Dispatcher::singleton().addRegistrationListener(std::make_unique<RemovalCounter>());
  SpinLock lock;
  std::map<NameId, OpDigest> by_schema;
  // With the count of removed ops that the entry holds for.
  HashMap<const char*, std::pair<const OpDigest*, std::uint64_t>> by_key;
};

const OpDigest* new_digest(const at::RecordFunction& call, Digests& all) {
  const auto name = call.operator_name();
  const auto op = name ? c10::Dispatcher::singleton().findSchema(*name) : std::nullopt;
  if (!op) return nullptr;
  OpDigest digest = make_digest(*op);
  digest.is_needless = is_needless(*op, digest);
  digest.never_blocks =
      digest.family == Family::aten &&
      (op->hasTag(at::Tag::pointwise) || is_common_and_never_blocks(op->schema().name()));
  digest.op = std::make_shared<c10::OperatorHandle>(*op);
  const std::lock_guard lock(all.lock);
  return &all.by_schema.try_emplace(digest.name, std::move(digest)).first->second;
}

const OpDigest* shared_digest(const at::RecordFunction& call, const char* key,
                              std::uint64_t removed) {
  auto& all = immortal<Digests>();
  {
    const std::lock_guard lock(all.lock);
    const auto* known = lookup(all.by_key, key);
    if (known != nullptr && known->second == removed) return known->first;
  }
  const OpDigest* digest = new_digest(call, all);
  const std::lock_guard lock(all.lock);
  all.by_key[key] = {digest, removed};
  return digest;
}

}  // namespace

const OpDigest* DigestCache::digest_of(const at::RecordFunction& call) {
  if (const std::uint64_t removed = ops_removed.load(std::memory_order_relaxed);
      removed != ops_removed_) {
    digests_.clear();
    ops_removed_ = removed;
  }
  const char* key = identity_of(call);
  if (const OpDigest** known = lookup(digests_, key)) return *known;
  return digests_[key] = shared_digest(call, key, ops_removed_);
}

}  // namespace streamsan::pytorch
