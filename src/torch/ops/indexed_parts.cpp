#include "torch/ops/indexed_parts.h"

namespace streamsan::pytorch::part {
namespace {

TensorPart corner(TensorPart whole, c10::IntArrayRef shape, std::optional<std::int64_t> whole_dim) {
  for (std::int64_t dim = 0; dim < whole.rank(); ++dim) {
    if (dim == whole_dim) continue;
    // An index that is empty, or has no dimensions, need not have the tensor's rank.
    whole = whole.slice(dim, 0, dim < std::ssize(shape) ? shape[dim] : 1);
  }
  return whole;
}

}  // namespace

void index_shaped(const Parameters& given, const TensorPart& whole,
                  std::vector<TensorPart>& touched) {
  touched.push_back(corner(whole, given.tensor(0).sizes_default(), std::nullopt));
}

void indexed_along(const Parameters& given, const TensorPart& whole,
                   std::vector<TensorPart>& touched) {
  const std::int64_t dim = given[1].toInt() + (given[1].toInt() < 0 ? whole.rank() : 0);
  touched.push_back(corner(whole.at_most(Extent::guessed), given.tensor(0).sizes_default(), dim));
}

void prefix(const Parameters& /*given*/, const TensorPart& whole,
            std::vector<TensorPart>& touched) {
  touched.push_back(corner(whole, {}, std::nullopt));
  touched.push_back(whole.at_most(Extent::guessed));
}

void bisected(const Parameters& given, const TensorPart& whole, std::vector<TensorPart>& touched) {
  if (!given.is_set(0)) {
    const std::int64_t middle = whole.size(-1) / 2;
    touched.push_back(whole.slice(-1, middle, middle + 1));
  }
  touched.push_back(whole.at_most(Extent::guessed));
}

void attended(const Parameters& given, const TensorPart& whole, std::vector<TensorPart>& touched) {
  constexpr std::int64_t kCausalFromTopLeft = 1;
  // The ops with a mask type have their sequences before their heads.
  const bool has_mask_type = given[2].isInt();
  const bool is_causal = has_mask_type ? given[2].toInt() == kCausalFromTopLeft : given.is_set(1);
  if (!is_causal) return touched.push_back(whole);
  const std::int64_t dim = has_mask_type ? 1 : whole.rank() - 2;
  const std::int64_t queries = given.tensor(0).sizes_default().at(dim);
  touched.push_back(whole.slice(dim, 0, queries));
  // Kernels load whole tiles, and so some of the rest.
  touched.push_back(whole.slice(dim, queries, whole.size(dim)).at_most(Extent::uncertain));
}

}  // namespace streamsan::pytorch::part
