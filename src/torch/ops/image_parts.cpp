#include "torch/ops/image_parts.h"

#include <cmath>

namespace streamsan::pytorch::part {
namespace {

// Positions along one dimension that are surely read.
struct Samples {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::int64_t step = 1;
  bool is_complete = true;  // no others are
};

// `samples_of(axis, size)` describes each of the last `axes` dimensions.
template <class SamplesOf>
void add_samples(TensorPart whole, std::int64_t axes, std::vector<TensorPart>& touched,
                 SamplesOf&& samples_of) {
  TensorPart sure = whole;
  bool is_complete = true;
  for (std::int64_t axis = 0; axis < axes; ++axis) {
    const std::int64_t dim = axis - axes;
    const Samples samples = samples_of(axis, whole.size(dim));
    if (samples.begin <= 0 && samples.end >= whole.size(dim) && samples.step == 1) continue;
    sure = sure.slice(dim, samples.begin, samples.end, samples.step);
    if (samples.is_complete) whole = whole.slice(dim, samples.begin, samples.end, samples.step);
    is_complete &= samples.is_complete;
  }
  touched.push_back(sure);
  if (!is_complete) {
    touched.push_back(whole.at_most(sure.is_empty() ? Extent::uncertain : Extent::guessed));
  }
}

// One number stands for all axes.
std::int64_t along(const c10::IValue& numbers, std::int64_t axis, std::int64_t otherwise) {
  if (!numbers.isList() || numbers.toListRef().empty()) return otherwise;
  const c10::ArrayRef<c10::IValue> list = numbers.toListRef();
  return list.at(list.size() == 1 ? 0 : axis).toInt();
}

Samples window_samples(const Parameters& given, std::int64_t axis, std::int64_t size,
                       std::int64_t kernel, bool rounds_up) {
  const std::int64_t stride = along(given[1], axis, kernel);
  const std::int64_t padding = along(given[2], axis, 0);
  const std::int64_t dilation = kernel == 1 ? 1 : along(given[3], axis, 1);
  const std::int64_t reach = (kernel - 1) * dilation + 1;
  const std::int64_t room = size + 2 * padding - reach + (rounds_up ? stride - 1 : 0);
  if (stride <= 0 || room < 0) return {0, size};
  std::int64_t windows = room / stride + 1;
  if (rounds_up && (windows - 1) * stride >= size + padding) --windows;
  const std::int64_t last_start = (windows - 1) * stride - padding;
  if (dilation == 1 && kernel >= stride) return {0, last_start + reach};
  if (kernel == 1 || (dilation % stride == 0 && windows * stride >= dilation)) {
    return {-padding, last_start + reach, stride};
  }
  // One tap's samples: the middle one's, which padding hides least, or the next that lands inside.
  for (std::int64_t i = 0; i < kernel; ++i) {
    const std::int64_t tap = (kernel / 2 + i) % kernel * dilation;
    const std::int64_t first = tap >= padding ? tap - padding : (last_start + tap) % stride;
    if (first >= 0 && first < size) return {first, last_start + tap + 1, stride, false};
  }
  return {0, 0};
}

void add_convolved(const Parameters& given, const TensorPart& whole,
                   std::vector<TensorPart>& touched) {
  const c10::IntArrayRef weight = given.tensor(0).sizes_default();
  add_samples(whole, std::ssize(weight) - 2, touched, [&](std::int64_t axis, std::int64_t size) {
    return window_samples(given, axis, size, weight[axis + 2], false);
  });
}

void add_pooled(const Parameters& given, const TensorPart& whole, std::int64_t axes,
                std::vector<TensorPart>& touched) {
  add_samples(whole, axes, touched, [&](std::int64_t axis, std::int64_t size) {
    return window_samples(given, axis, size, along(given[0], axis, 1), given.is_set(4));
  });
}

// Output i reads the pixels around (i + centre) * ratio - shift.
struct Filter {
  float centre = 0;
  float shift = 0;
  std::int64_t before = 0;
  std::int64_t after = 0;
};

// In float, to round as the kernels do.
Samples filter_samples(Filter filter, std::int64_t size, std::int64_t outputs, bool aligns_corners,
                       const c10::IValue& scale) {
  if (outputs == size || outputs <= 0 || size == 0) return {0, size};
  float ratio = static_cast<float>(size) / static_cast<float>(outputs);
  if (aligns_corners) {
    filter.centre = filter.shift = 0;
    ratio = outputs > 1 ? static_cast<float>(size - 1) / static_cast<float>(outputs - 1) : 0;
  } else if (scale.isDouble() && scale.toDouble() > 0) {
    ratio = static_cast<float>(std::min(1 / scale.toDouble(), 2.0 * static_cast<double>(size)));
  }
  const auto source = [&](std::int64_t output) {
    const float place = (static_cast<float>(output) + filter.centre) * ratio - filter.shift;
    return std::min(static_cast<std::int64_t>(std::floor(place)), size - 1);
  };
  const std::int64_t first = source(0);
  const std::int64_t last = source(outputs - 1);
  const std::int64_t taps = filter.before + 1 + filter.after;
  if (ratio <= static_cast<float>(taps) || outputs == 1) {
    return {first - filter.before, last + filter.after + 1};
  }
  const auto step = static_cast<std::int64_t>(ratio);
  if (static_cast<float>(step) != ratio) return {first, first + 1, 1, false};
  return {first, last + 1, step, taps == 1 && (last - first) % step == 0};
}

void add_resampled(const Parameters& given, const TensorPart& whole, Filter filter,
                   std::vector<TensorPart>& touched) {
  constexpr std::int64_t kEndOfScales = 5;
  const std::int64_t axes = given[0].isList() && whole.rank() <= 5 ? whole.rank() - 2 : 0;
  add_samples(whole, axes, touched, [&](std::int64_t axis, std::int64_t size) {
    return filter_samples(filter, size, along(given[0], axis, size), given.is_set(1),
                          given[kEndOfScales - axes + axis]);
  });
}

void add_padded(const Parameters& given, const TensorPart& whole, bool reflects,
                std::vector<TensorPart>& touched) {
  const c10::ArrayRef<c10::IValue> padding = given[0].toListRef();
  const auto axes = static_cast<std::int64_t>(padding.size() / 2);
  add_samples(whole, axes, touched, [&](std::int64_t axis, std::int64_t size) {
    const std::int64_t before = padding[2 * (axes - 1 - axis)].toInt();
    const std::int64_t after = padding[2 * (axes - 1 - axis) + 1].toInt();
    // One side's padding can repeat what the other side crops.
    Samples kept{-before, size + after};
    if (after > 0) kept.begin = std::min(kept.begin, size - 1 - (reflects ? after : 0));
    if (before > 0) kept.end = std::max(kept.end, 1 + (reflects ? before : 0));
    return kept;
  });
}

}  // namespace

void convolved(const Parameters& given, const TensorPart& whole, std::vector<TensorPart>& touched) {
  if (given.is_set(4)) return touched.push_back(whole);
  add_convolved(given, whole, touched);
}

// The backward of a transposed convolution convolves the gradient, and sums all of it for the bias.
void convolved_gradient(const Parameters& given, const TensorPart& whole,
                        std::vector<TensorPart>& touched) {
  if (!given.is_set(4) || given[5].toListRef().at(2).toBool()) return touched.push_back(whole);
  add_convolved(given, whole, touched);
}

void pooled_2d(const Parameters& given, const TensorPart& whole, std::vector<TensorPart>& touched) {
  add_pooled(given, whole, 2, touched);
}

void pooled_3d(const Parameters& given, const TensorPart& whole, std::vector<TensorPart>& touched) {
  add_pooled(given, whole, 3, touched);
}

// The last window is at the end, and the others are spread evenly before it.
void pooled_at_random(const Parameters& given, const TensorPart& whole,
                      std::vector<TensorPart>& touched) {
  const auto axes = static_cast<std::int64_t>(given[0].toListRef().size());
  add_samples(whole, axes, touched, [&](std::int64_t axis, std::int64_t size) {
    const std::int64_t kernel = along(given[0], axis, 1);
    const bool leaves_gaps = kernel * along(given[1], axis, 1) < size;
    return leaves_gaps ? Samples{size - kernel, size, 1, false} : Samples{0, size};
  });
}

void nearest(const Parameters& given, const TensorPart& whole, std::vector<TensorPart>& touched) {
  add_resampled(given, whole, {}, touched);
}

void nearest_exact(const Parameters& given, const TensorPart& whole,
                   std::vector<TensorPart>& touched) {
  add_resampled(given, whole, {.centre = 0.5}, touched);
}

void linear(const Parameters& given, const TensorPart& whole, std::vector<TensorPart>& touched) {
  add_resampled(given, whole, {.centre = 0.5, .shift = 0.5, .after = 1}, touched);
}

void cubic(const Parameters& given, const TensorPart& whole, std::vector<TensorPart>& touched) {
  add_resampled(given, whole, {.centre = 0.5, .shift = 0.5, .before = 1, .after = 2}, touched);
}

void reflected(const Parameters& given, const TensorPart& whole, std::vector<TensorPart>& touched) {
  add_padded(given, whole, true, touched);
}

void replicated(const Parameters& given, const TensorPart& whole,
                std::vector<TensorPart>& touched) {
  add_padded(given, whole, false, touched);
}

}  // namespace streamsan::pytorch::part
