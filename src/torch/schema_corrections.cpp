#include "torch/schema_corrections.h"

#include "core/text.h"

namespace streamsan::pytorch {
namespace {

enum class Truth : std::uint8_t { untouched, written, partly_touched, conditional };

// `ops` and `arguments` are lists of patterns, with spaces between them.
struct Correction {
  std::string_view ops;
  std::string_view arguments;
  Truth truth;
  Condition condition = Condition::always;
  std::string_view deciding_argument;
};

constexpr std::string_view kOpsWithoutData =
    "aten::record_stream aten::is_pinned aten::is_set_to aten::is_same_size aten::_unsafe_view "
    "aten::unsafe_split* aten::unsafe_chunk aten::_has_same_storage_numel aten::set_* aten::sym_* "
    "aten::_assert_tensor_metadata aten::_new_zeros_with_same_feature_meta aten::_*_tensor_unsafe "
    "inductor::_reinterpret_tensor inductor::_alloc_from_pool inductor::resize_storage_bytes_ "
    "_c10d_functional::wait_tensor c10d::barrier c10d::monitored_barrier_ fsdp::set_";

constexpr std::array kCorrections{
    Correction{"aten::*_like aten::new_*", "self", Truth::untouched},
    Correction{"aten::addmm aten::addmv aten::addr aten::addbmm aten::baddbmm", "self",
               Truth::conditional, Condition::touched_if_set, "beta"},

    Correction{"aten::native_batch_norm aten::cudnn_batch_norm aten::miopen_batch_norm "
               "aten::_native_batch_norm_legit",
               "running_*", Truth::conditional, Condition::written_if_set, "training"},
    Correction{"aten::batch_norm_update_stats aten::batch_norm_gather_stats*", "running_*",
               Truth::written},
    Correction{"aten::*batch_norm_backward", "running_*", Truth::untouched},
    Correction{"aten::_cudnn_rnn", "dropout_state", Truth::conditional, Condition::written_if_set,
               "train"},
    Correction{"aten::_fused_adam* aten::_fused_sgd_ aten::_fused_adagrad_", "grads",
               Truth::conditional, Condition::written_if_set, "grad_scale"},

    Correction{"aten::index aten::_unsafe_index aten::index_select aten::gather aten::take "
               "aten::masked_select aten::index_put_ aten::_index_put_impl_ aten::index_copy_ "
               "aten::index_add_ aten::index_fill_ aten::index_reduce_ aten::scatter_ "
               "aten::scatter_add_ aten::scatter_reduce_ aten::put_ aten::masked_scatter_ "
               "aten::embedding_renorm_ aten::tril_ aten::triu_",
               "self", Truth::partly_touched},
    Correction{"aten::embedding aten::*embedding_bag*", "weight", Truth::partly_touched},

    Correction{"c10d::*", "output*", Truth::written},
    Correction{"c10d::allreduce* c10d::recv*", "tensors", Truth::written},
    Correction{"c10d::broadcast_", "tensors", Truth::conditional, Condition::written_off_root,
               "root_rank"},
    Correction{"c10d::reduce_", "tensors", Truth::conditional, Condition::written_on_root,
               "root_rank"},
};

bool matches_any(std::string_view patterns, std::string_view name) {
  while (true) {
    const std::size_t space = patterns.find(' ');
    if (glob_matches(patterns.substr(0, space), name)) return true;
    if (space == std::string_view::npos) return false;
    patterns.remove_prefix(space + 1);
  }
}

}  // namespace

bool touches_no_data(std::string_view op) { return matches_any(kOpsWithoutData, op); }

bool is_view_with_backward_work(std::string_view op) {
  return matches_any(
      "aten::slice aten::select aten::*split* aten::unbind aten::expand aten::unfold "
      "aten::diagonal",
      op);
}

bool correct(ArgumentRule& rule, std::string_view op, std::string_view argument,
             const std::function<std::optional<int>(std::string_view)>& index_of) {
  for (const Correction& correction : kCorrections) {
    if (!matches_any(correction.ops, op) || !matches_any(correction.arguments, argument)) continue;
    if (correction.truth == Truth::untouched) return false;
    if (correction.truth == Truth::written) rule.mode = Mode::write;
    if (correction.truth == Truth::partly_touched) rule.extent = Extent::guessed;
    if (correction.truth != Truth::conditional) continue;
    if (const std::optional<int> deciding = index_of(correction.deciding_argument)) {
      rule.condition = correction.condition;
      rule.deciding_argument = *deciding;
    }
  }
  return true;
}

}  // namespace streamsan::pytorch
