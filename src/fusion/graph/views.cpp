#include "fusion/graph/views.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

namespace streamsan::fusion {
namespace {

using Arguments = std::span<const Constant>;
using Views = std::vector<View>;

void require(bool condition) {
  if (!condition) throw Unfusible("the arguments of a view do not fit its tensor");
}

bool is_given(Arguments arguments, std::size_t place) {
  return place < arguments.size() && !std::holds_alternative<std::monostate>(arguments[place]);
}

std::int64_t integer(Arguments arguments, std::size_t place,
                     std::optional<std::int64_t> absent = {}) {
  if (!is_given(arguments, place) && absent) return *absent;
  require(is_given(arguments, place) && std::holds_alternative<std::int64_t>(arguments[place]));
  return std::get<std::int64_t>(arguments[place]);
}

const Sizes& integers(Arguments arguments, std::size_t place) {
  require(is_given(arguments, place) && std::holds_alternative<Sizes>(arguments[place]));
  return std::get<Sizes>(arguments[place]);
}

std::size_t dimension(const View& source, Arguments arguments, std::size_t place,
                      std::optional<std::int64_t> absent = {}) {
  return dimension_at(integer(arguments, place, absent), source.sizes.size());
}

Views only(View view) {
  Views views;
  views.push_back(std::move(view));
  return views;
}

Views same(View source, Arguments /*arguments*/) { return only(std::move(source)); }

Views with_shape(View source, Arguments arguments) {
  auto view = reshaped(source, resolved_sizes(integers(arguments, 0), element_count(source.sizes)));
  require(view.has_value());
  source = std::move(*view);
  return only(std::move(source));
}

Views swapped(View source, std::size_t a, std::size_t b) {
  std::swap(source.sizes[a], source.sizes[b]);
  std::swap(source.strides[a], source.strides[b]);
  return only(std::move(source));
}

Views transpose_matrix(View source, Arguments /*arguments*/) {
  require(source.sizes.size() <= 2);
  return source.sizes.size() < 2 ? only(std::move(source)) : swapped(std::move(source), 0, 1);
}

Views transpose(View source, Arguments arguments) {
  const std::size_t a = dimension(source, arguments, 0);
  const std::size_t b = dimension(source, arguments, 1);
  return swapped(std::move(source), a, b);
}

Views permute(View source, Arguments arguments) {
  View view{.offset = source.offset};
  require(integers(arguments, 0).size() == source.sizes.size());
  for (const std::int64_t index : integers(arguments, 0)) {
    const std::size_t d = dimension_at(index, source.sizes.size());
    require(source.sizes[d] >= 0);
    view.sizes.push_back(std::exchange(source.sizes[d], -1));  // each may be named once
    view.strides.push_back(source.strides[d]);
  }
  return only(std::move(view));
}

Views expand(View source, Arguments arguments) {
  source = expanded(source, integers(arguments, 0));
  return only(std::move(source));
}

Views slice(View source, Arguments arguments) {
  const std::size_t d = dimension(source, arguments, 0, 0);
  return only(sliced(std::move(source), d, integer(arguments, 1, 0),
                     integer(arguments, 2, INT64_MAX), integer(arguments, 3, 1)));
}

View narrowed(View source, std::size_t d, std::int64_t start, std::int64_t length) {
  if (start < 0) start += source.sizes[d];
  require(start >= 0 && length >= 0 && start <= source.sizes[d] - length);
  return sliced(std::move(source), d, start, start + length);
}

Views narrow(View source, Arguments arguments) {
  const std::size_t d = dimension(source, arguments, 0);
  return only(narrowed(std::move(source), d, integer(arguments, 1), integer(arguments, 2)));
}

Views select(View source, Arguments arguments) {
  const std::size_t d = dimension(source, arguments, 0);
  return only(without(narrowed(std::move(source), d, integer(arguments, 1), 1), {d}));
}

Views squeeze(View source, Arguments arguments) {
  Dimensions named;
  if (is_given(arguments, 0)) {
    const auto* list = std::get_if<Sizes>(arguments.data());
    for (const std::int64_t index : list != nullptr ? *list : Sizes{integer(arguments, 0)})
      named.push_back(dimension_at(index, source.sizes.size()));
  }
  Dimensions dropped;
  for (std::size_t d = 0; d < source.sizes.size(); ++d) {
    const auto mentions = is_given(arguments, 0) ? std::ranges::count(named, d) : 1;
    require(mentions <= 1);
    if (source.sizes[d] == 1 && mentions == 1) dropped.push_back(d);
  }
  return only(without(std::move(source), dropped));
}

Views unsqueeze(View source, Arguments arguments) {
  const std::size_t d = dimension_at(integer(arguments, 0), source.sizes.size() + 1);
  return only(unsqueezed(std::move(source), d));
}

Views in_pieces(const View& source, std::size_t d, std::int64_t length) {
  require(length > 0 && source.sizes[d] > 0);
  Views views;
  for (std::int64_t start = 0; start < source.sizes[d]; start += length)
    views.push_back(sliced(source, d, start, start + length));
  return views;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): it is a ViewFunction
Views split(View source, Arguments arguments) {
  const std::size_t d = dimension(source, arguments, 1, 0);
  if (!is_given(arguments, 0) || !std::holds_alternative<Sizes>(arguments[0]))
    return in_pieces(source, d, integer(arguments, 0));
  Views views;
  std::int64_t start = 0;
  for (const std::int64_t length : integers(arguments, 0))
    views.push_back(narrowed(source, d, std::exchange(start, start + length), length));
  require(start == source.sizes[d]);
  return views;
}

Views chunk(View source, Arguments arguments) {
  const std::size_t d = dimension(source, arguments, 1, 0);
  require(integer(arguments, 0) > 0);
  const std::array<Constant, 2> as_split{divided_up(source.sizes[d], integer(arguments, 0)),
                                         static_cast<std::int64_t>(d)};
  return split(std::move(source), as_split);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): it is a ViewFunction
Views unbind(View source, Arguments arguments) {
  const std::size_t d = dimension(source, arguments, 0, 0);
  Views views = in_pieces(source, d, 1);
  for (View& view : views) view = without(std::move(view), {d});
  return views;
}

const ViewOp kViewOps[] = {
    {"alias", "default", &same},
    {"detach", "default", &same},
    {"view", "default", &with_shape},
    {"_unsafe_view", "default", &with_shape},
    {"t", "default", &transpose_matrix},
    {"transpose", "int", &transpose},
    {"permute", "default", &permute},
    {"expand", "default", &expand},
    {"slice", "Tensor", &slice},
    {"narrow", "default", &narrow},
    {"select", "int", &select},
    {"squeeze", "default dim dims", &squeeze},
    {"unsqueeze", "default", &unsqueeze},
    {"split", "Tensor sizes", &split, true},
    {"split_with_sizes", "default", &split, true},
    {"chunk", "default", &chunk, true},
    {"unbind", "int", &unbind, true},
};

}  // namespace

std::span<const ViewOp> view_table() { return kViewOps; }

const ViewOp* find_view(std::string_view name) {
  const auto* found = std::ranges::find(kViewOps, name, &ViewOp::name);
  return found != std::end(kViewOps) ? found : nullptr;
}

Sizes resolved_sizes(Sizes sizes, std::int64_t count) {
  if (const auto open = std::ranges::find(sizes, -1); open != sizes.end()) {
    *open = 1;
    require(element_count(sizes) > 0);
    *open = count / element_count(sizes);
  }
  require(element_count(sizes) == count &&
          std::ranges::all_of(sizes, [](std::int64_t size) { return size >= 0; }));
  return sizes;
}

// Each run of dimensions that is contiguous in the source can be divided up anew.
std::optional<View> reshaped(const View& source, const Sizes& sizes) {
  View view{sizes, contiguous_strides(sizes), source.offset};
  if (source.sizes.empty()) return view;
  if (element_count(sizes) == 0) return sizes == source.sizes ? source : view;
  std::size_t unplaced = sizes.size();
  for (std::size_t end = source.sizes.size(); end > 0;) {
    const std::int64_t step = source.strides[--end];
    std::int64_t run = source.sizes[end];
    while (end > 0 && (source.sizes[end - 1] == 1 || source.strides[end - 1] == run * step))
      run *= source.sizes[--end];
    std::int64_t placed = 1;
    while (unplaced > 0 && (placed < run || sizes[unplaced - 1] == 1)) {
      view.strides[--unplaced] = placed * step;
      placed *= sizes[unplaced];
    }
    if (placed != run) return std::nullopt;
  }
  return view;
}

View sliced(View source, std::size_t dimension, std::int64_t start, std::int64_t end,
            std::int64_t step) {
  require(step > 0);
  std::int64_t& size = source.sizes[dimension];
  start = std::clamp<std::int64_t>(start < 0 ? start + size : start, 0, size);
  end = std::clamp(end < 0 ? end + size : end, start, size);
  size = end == start ? 0 : (end - start - 1) / step + 1;
  source.offset += start * source.strides[dimension];
  source.strides[dimension] *= step;
  return source;
}

View expanded(const View& source, const Sizes& sizes) {
  View view{sizes, Sizes(sizes.size()), source.offset};
  require(view.sizes.size() >= source.sizes.size());
  const std::size_t added = view.sizes.size() - source.sizes.size();
  for (std::size_t d = view.sizes.size(); d-- > 0;) {
    const bool is_new = d < added;
    const std::int64_t size = is_new ? 1 : source.sizes[d - added];
    if (view.sizes[d] == -1 && !is_new) view.sizes[d] = size;
    require(view.sizes[d] == size || (size == 1 && view.sizes[d] >= 0));
    if (view.sizes[d] != size || source.sizes.empty()) continue;
    view.strides[d] = is_new ? view.sizes[d + 1] * view.strides[d + 1] : source.strides[d - added];
  }
  return view;
}

View without(View source, const Dimensions& dimensions) {
  for (const std::size_t d : std::views::reverse(dimensions)) {
    source.sizes.erase(source.sizes.begin() + static_cast<std::ptrdiff_t>(d));
    source.strides.erase(source.strides.begin() + static_cast<std::ptrdiff_t>(d));
  }
  return source;
}

View unsqueezed(View source, std::size_t dimension) {
  const auto place = static_cast<std::ptrdiff_t>(dimension);
  const std::int64_t stride =
      dimension < source.sizes.size() ? source.sizes[dimension] * source.strides[dimension] : 1;
  source.sizes.insert(source.sizes.begin() + place, 1);
  source.strides.insert(source.strides.begin() + place, stride);
  return source;
}

}  // namespace streamsan::fusion
