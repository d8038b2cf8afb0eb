#include "virtual/redirection/indexed_bytes.h"

#include <ATen/ExpandUtils.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/nonzero_numpy.h>
#include <ATen/ops/zeros.h>
#include <ATen/record_function.h>

#include "capture/host_guard/raw_accesses.h"
#include "events/measured_access.h"

namespace streamsan::virtual_gpu {

// The tensor's elements that an op touches: each of `offsets`, and from there all of the whole
// dimensions.
struct Selection {
  explicit Selection(const at::Tensor& tensor) : tensor(tensor), is_whole(tensor.dim(), true) {}

  Selection& along(std::int64_t dim, const at::Tensor& index) {
    if (tensor.dim() == 0) return *this;
    dim = c10::maybe_wrap_dim(dim, tensor.dim());
    is_whole[dim] = false;
    const std::int64_t size = std::max<std::int64_t>(tensor.size(dim), 1);
    offsets = offsets.add(index.to(c10::kLong).remainder(size), tensor.stride(dim));
    return *this;
  }

  Selection& where(std::int64_t first_dim, const at::Tensor& mask) {
    if (mask.dim() == 0) offsets = offsets.unsqueeze(-1).slice(-1, 0, mask.item<bool>() ? 1 : 0);
    if (mask.dim() == 0) return *this;
    for (const at::Tensor& index : at::nonzero_numpy(mask)) along(first_dim++, index);
    return *this;
  }

  at::Tensor tensor;
  std::vector<bool> is_whole;
  at::Tensor offsets = at::zeros({}, c10::kLong);
};

namespace {

using Values = std::vector<c10::IValue>;

// Each of these gets the arguments in its brackets.

// [indices]
Selection by_index_list(const at::Tensor& tensor, const Values& given) {
  Selection selection(tensor);
  std::int64_t dim = 0;
  for (const c10::IValue& item : given[0].toListRef()) {
    const at::Tensor index = item.isTensor() ? item.toTensor() : at::Tensor();
    const bool is_mask =
        index.defined() && (index.scalar_type() == c10::kBool || index.scalar_type() == c10::kByte);
    if (index.defined()) is_mask ? selection.where(dim, index) : selection.along(dim, index);
    dim += is_mask ? index.dim() : 1;
  }
  return selection;
}

// [dim index]
Selection by_slices(const at::Tensor& tensor, const Values& given) {
  return Selection(tensor).along(given[0].toInt(), given[1].toTensor());
}

// [indices]
Selection by_rows(const at::Tensor& tensor, const Values& given) {
  return Selection(tensor).along(0, given[0].toTensor());
}

// [dim index]
Selection by_elements(const at::Tensor& tensor, const Values& given) {
  const at::Tensor index = given[1].toTensor();
  Selection selection = by_slices(tensor, given);
  for (std::int64_t dim = 0; dim < std::min(index.dim(), tensor.dim()); ++dim) {
    std::vector<std::int64_t> shape(index.dim(), 1);
    shape[dim] = index.size(dim);
    if (selection.is_whole[dim]) selection.along(dim, at::arange(index.size(dim)).view(shape));
  }
  return selection;
}

Selection by_flat_places(const at::Tensor& tensor, at::Tensor places) {
  Selection selection(tensor);
  for (std::int64_t dim = tensor.dim(); dim-- > 0;) {
    selection.along(dim, places);
    places = places.div(std::max<std::int64_t>(tensor.size(dim), 1), "floor");
  }
  return selection;
}

// [index]
Selection by_flat_index(const at::Tensor& tensor, const Values& given) {
  return by_flat_places(tensor, given[0].toTensor());
}

// [mask]
Selection by_mask(const at::Tensor& tensor, const Values& given) {
  const at::Tensor mask = given[0].toTensor();
  const std::vector<std::int64_t> shape = at::infer_size(tensor.sizes(), mask.sizes());
  return Selection(tensor.expand(shape)).where(0, mask.expand(shape));
}

// [mask self]
Selection as_many_as_masked(const at::Tensor& tensor, const Values& given) {
  const at::Tensor mask = given[0].toTensor().expand_as(given[1].toTensor());
  return by_flat_places(tensor, at::arange(mask.sum().item<std::int64_t>()));
}

// [target ignore_index]
Selection by_classes(const at::Tensor& tensor, const Values& given) {
  const at::Tensor target = given[0].toTensor();
  const at::Tensor counts = target.ne(given[1].toInt());
  Selection selection(tensor);
  selection.along(tensor.dim() > 1 ? 1 : 0, target.masked_select(counts));
  if (tensor.dim() == 1) return selection;
  std::int64_t dim = 0;
  for (const at::Tensor& index : at::nonzero_numpy(counts)) {
    selection.along(dim, index);
    dim += dim == 0 ? 2 : 1;
  }
  return selection;
}

// Sorted, and each once.
std::vector<std::int64_t> distinct(const at::Tensor& offsets) {
  const at::Tensor flat = offsets.contiguous();
  const std::span all(flat.const_data_ptr<std::int64_t>(), flat.numel());
  std::vector<std::int64_t> sorted;
  const std::int64_t last = all.empty() ? 0 : std::ranges::max(all);
  if (last / 32 > std::ssize(all)) {
    sorted.assign(all.begin(), all.end());
    std::ranges::sort(sorted);
    sorted.erase(std::ranges::unique(sorted).begin(), sorted.end());
    return sorted;
  }
  std::vector<char> is_there(last + 1);
  for (const std::int64_t offset : all) is_there[offset] = 1;
  for (std::int64_t offset = 0; offset <= last; ++offset) {
    if (is_there[offset] != 0) sorted.push_back(offset);
  }
  return sorted;
}

// Nothing if they are too many to list.
std::optional<std::vector<Range>> ranges_of(const Selection& selection) {
  constexpr std::size_t kMaxRanges = 1 << 22;
  const at::Tensor& tensor = selection.tensor;
  const std::uint64_t item = tensor.itemsize();
  std::vector<Footprint::Dimension> dimensions;
  for (std::int64_t dim = 0; dim < tensor.dim(); ++dim) {
    if (selection.is_whole[dim])
      dimensions.push_back(
          {static_cast<std::uint64_t>(tensor.size(dim)), tensor.stride(dim) * item});
  }
  const auto slice =
      Footprint::strided(reinterpret_cast<Address>(tensor.const_data_ptr()), item, dimensions);
  if (!slice) return std::nullopt;
  std::vector<Range> ranges;
  for (const std::int64_t offset : distinct(selection.offsets)) {
    const Address begin = slice->range().begin + offset * item;
    if (ranges.empty() || ranges.back().end != begin) ranges.push_back({begin, begin});
    ranges.back().end += slice->run();
  }
  for (const Footprint::Dimension& dimension : slice->dimensions()) {
    const std::size_t count = ranges.size();
    if (count * dimension.count > kMaxRanges) return std::nullopt;
    for (std::size_t at = 0; at + count < count * dimension.count; ++at)
      ranges.push_back({ranges[at].begin + dimension.stride, ranges[at].end + dimension.stride});
  }
  return ranges;
}

}  // namespace

struct IndexedBytes::Rule {
  std::vector<std::string_view> ops;
  std::vector<std::string_view> arguments;  // the operand, and then those that `select` gets
  Selection (*select)(const at::Tensor&, const Values&);
};

IndexedBytes::IndexedBytes(const c10::FunctionSchema& schema) {
  static const std::vector<Rule> kRules{
      {{"index", "_unsafe_index", "index_put_", "_index_put_impl_"},
       {"self", "indices"},
       &by_index_list},
      {{"index_select", "index_copy_", "index_add_", "index_fill_", "index_reduce_"},
       {"self", "dim", "index"},
       &by_slices},
      {{"gather", "scatter_", "scatter_add_", "scatter_reduce_"},
       {"self", "dim", "index"},
       &by_elements},
      {{"take", "put_"}, {"self", "index"}, &by_flat_index},
      {{"masked_select", "masked_scatter_"}, {"self", "mask"}, &by_mask},
      {{"masked_scatter_"}, {"source", "mask", "self"}, &as_many_as_masked},
      {{"_embedding_bag", "_embedding_bag_forward_only"}, {"weight", "indices"}, &by_rows},
      {{"embedding_renorm_"}, {"self", "indices"}, &by_rows},
      {{"nll_loss_forward", "nll_loss2d_forward"}, {"self", "target", "ignore_index"}, &by_classes},
      {{"nll_loss_forward", "nll_loss2d_forward", "nll_loss_backward", "nll_loss2d_backward"},
       {"weight", "target", "ignore_index"},
       &by_classes},
  };
  for (const Rule& rule : kRules) {
    const auto is_op = [&](std::string_view name) {
      return schema.name() == "aten::" + std::string(name);
    };
    std::vector<std::size_t> places;
    for (const std::string_view name : rule.arguments) {
      if (const auto place = schema.argumentIndexWithName(name)) places.push_back(*place);
    }
    if (std::ranges::any_of(rule.ops, is_op) && places.size() == rule.arguments.size())
      rules_.emplace_back(&rule, std::move(places));
  }
}

void IndexedBytes::refine(const torch::jit::Stack& arguments, std::vector<Access>& accesses) const {
  const at::DisableRecordFunctionGuard unobserved;
  const c10::InferenceMode plain;
  const DriverAccess indices_may_be_pinned;
  for (const auto& [rule, places] : rules_) {
    const c10::IValue& operand = arguments[places[0]];
    if (!operand.isTensor() || !operand.toTensor().defined()) continue;
    const auto begin = reinterpret_cast<Address>(operand.toTensor().const_data_ptr());
    const auto guess = std::ranges::find_if(accesses, [&](const Access& access) {
      return access.extent == Extent::guessed && access.footprint.range().begin == begin;
    });
    if (guess == accesses.end()) continue;
    Values given;
    for (const std::size_t place : std::span(places).subspan(1)) given.push_back(arguments[place]);
    std::optional<std::vector<Range>> ranges = ranges_of(rule->select(operand.toTensor(), given));
    if (!ranges) continue;
    Access measured = access_to(guess->mode, std::move(*ranges));
    measured.tensor = guess->tensor;
    *guess = std::move(measured);
    if (guess->footprint.range().empty()) accesses.erase(guess);
  }
}

}  // namespace streamsan::virtual_gpu
