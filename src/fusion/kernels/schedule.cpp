#include "fusion/kernels/schedule.h"

#include <map>
#include <span>

#include "fusion/graph/program_builder.h"
#include "fusion/kernels/inlining.h"

namespace streamsan::fusion {
namespace {

// A launch takes as long as moving this many.
constexpr std::int64_t kLaunchBytes = 4 << 20;
// A larger kernel needs more registers, which saving one byte in so many does not pay for.
constexpr std::int64_t kLeastSaving = 16;
// A row is reduced again for each repetition of it that a kernel visits.
constexpr std::int64_t kMostRepetitions = 8;

struct Kernel {
  Draft draft;
  KernelBody body;
};

std::int64_t count_of(std::span<const Axis> axes) {
  std::int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.size;
  return count;
}

Sizes extents_of(std::span<const Axis> axes) {
  Sizes extents;
  for (const Axis& axis : axes) extents.push_back(axis.size);
  return extents;
}

Draft draft_with_rows(Root root, const std::vector<Axis>& outer, const std::vector<Axis>& inner) {
  root.axes = outer;
  root.axes.insert(root.axes.end(), inner.begin(), inner.end());
  return {extents_of(outer), extents_of(inner), true, {std::move(root)}};
}

// Turns the draft of one root so that its rows are those of a reduction that it uses.
std::optional<Draft> with_rows_of(const Misfit& reduction, const Draft& flat) {
  const Sizes strides = contiguous_strides(flat.inner);
  std::vector<Axis> outer;
  std::vector<Axis> inner;
  for (std::size_t loop = flat.inner.size(); loop-- > 0;) {
    const bool is_inner = (reduction.loops >> loop & 1) == 0 && count_of(inner) < reduction.length;
    std::vector<Axis>& axes = is_inner ? inner : outer;
    axes.insert(axes.begin(), {flat.inner[loop], strides[loop]});
  }
  if (count_of(outer) > kMostRepetitions * reduction.rows) return std::nullopt;
  Draft draft = draft_with_rows(flat.roots[0], outer, inner);
  if (!inner.empty())
    return count_of(inner) == reduction.length ? std::optional(draft) : std::nullopt;
  draft.roots[0].span = Span::row;
  if (reduction.length > 1) draft.inner = {reduction.length};
  return draft;
}

std::set<StepId> loaded_by(const KernelBody& body) {
  std::set<StepId> sources;
  for (const Node& node : body.nodes) {
    if (node.kind == Node::Kind::load) sources.insert(node.source);
  }
  return sources;
}

class Scheduler {
 public:
  explicit Scheduler(const Program& program) : program_(program) {}

  void place(StepId root) {
    const Step& step = program_.steps[root];
    if (step.kind == Step::Kind::load || stored_.contains(root) ||
        element_count(step.type.sizes) == 0)
      return;
    Kernel alone = kernel_for(root);
    const std::int64_t own_bytes = bytes_of(alone.body);
    std::size_t chosen = kernels_.size();
    std::optional<Kernel> best;
    std::int64_t best_saving = 0;
    for (std::size_t i = 0; i < kernels_.size(); ++i) {
      const std::int64_t old_bytes = bytes_of(kernels_[i].body);
      // The second stages of a kernel's reductions share no bytes, but can share a launch.
      const bool are_short = alone.draft.has_rows && kernels_[i].draft.has_rows &&
                             std::max(own_bytes, old_bytes) < kLaunchBytes;
      if (!are_short && !share_a_tensor(kernels_[i].body, alone.body)) continue;
      const Draft& old = kernels_[i].draft;
      for (const auto& [first, second] :
           {std::pair(old, alone.draft), std::pair(old, in_logical_order(alone.draft)),
            std::pair(in_logical_order(old), alone.draft)}) {
        std::optional<Kernel> both = merged(i, first, second);
        if (!both) continue;
        const std::int64_t saving =
            old_bytes + own_bytes - bytes_of(both->body) + (are_short ? 1 : 0);
        const std::int64_t smaller = std::min(old_bytes, own_bytes);
        if (saving <= best_saving || (smaller > kLaunchBytes && kLeastSaving * saving < smaller))
          continue;
        std::tie(chosen, best, best_saving) = std::tuple(i, std::move(both), saving);
      }
    }
    if (best) {
      kernels_[chosen] = std::move(*best);
    } else {
      kernels_.push_back(std::move(alone));
    }
    stored_.insert(root);
    writers_[root] = chosen;
  }

  std::vector<Wave> waves() && {
    std::vector<Wave> waves;
    std::map<std::size_t, std::size_t> depths;
    for (std::size_t i = 0; i < kernels_.size(); ++i) depth_of(i, depths);
    for (const auto& [kernel, depth] : depths) {
      waves.resize(std::max(waves.size(), depth + 1));
      waves[depth].push_back(std::move(kernels_[kernel].body));
    }
    return waves;
  }

 private:
  [[nodiscard]] Draft first_draft(StepId root) const {
    const Step* partial = partial_behind(program_, root);
    const TensorType& type = program_.steps[partial != nullptr ? partial->operands[0] : root].type;
    std::vector<Axis> axes;
    for (const std::size_t d : memory_order(type)) {
      if (partial == nullptr || std::ranges::count(partial->dimensions, d) > 0)
        axes.push_back({type.sizes[d], type.strides[d]});
    }
    if (partial == nullptr)
      return {.inner = extents_of(axes), .roots = {{root, Span::element, axes}}};
    std::vector<Axis> kept;
    for (const std::size_t d : memory_order(partial->type)) {
      if (d > 0) kept.push_back({type.sizes[d - 1], type.strides[d - 1]});
    }
    return reduces_across_memory(type, partial->dimensions)
               ? draft_with_rows({root, Span::column}, axes, kept)
               : draft_with_rows({root, Span::row}, kept, axes);
  }

  Kernel kernel_for(StepId root) {
    for (Draft draft = first_draft(root);;) {
      try {
        KernelBody body = inline_roots(program_, draft, stored_);
        return {std::move(draft), std::move(body)};
      } catch (const Misfit& misfit) {
        const std::optional<Draft> turned =
            misfit.rows > 0 ? with_rows_of(misfit, draft) : std::nullopt;
        if (!turned && misfit.step == root) throw Unfusible("an op needs too large a kernel");
        if (!turned) place(misfit.step);
        draft = turned ? *turned : first_draft(root);
      }
    }
  }

  // Tensors of one shape can have different strides, and still be computed from the same elements.
  [[nodiscard]] Draft in_logical_order(Draft draft) const {
    Root& root = draft.roots[0];
    const Step* partial = partial_behind(program_, root.tensor);
    if (draft.roots.size() > 1 || (partial != nullptr && root.span == Span::row)) return draft;
    const TensorType& type =
        program_.steps[partial != nullptr ? partial->operands[0] : root.tensor].type;
    const Dimensions order = memory_order(type);
    const auto dimension_of = [&](const Axis& axis) {
      return *std::ranges::find_if(order,
                                   [&](std::size_t d) { return type.strides[d] <= axis.stride; });
    };
    std::size_t movable = 0;
    const std::int64_t count = element_count(draft.has_rows ? draft.outer : draft.inner);
    while (count_of({root.axes.data(), movable}) < count) ++movable;
    const std::span moving(root.axes.data(), movable);
    std::ranges::stable_sort(moving, {}, dimension_of);
    (draft.has_rows ? draft.outer : draft.inner) = extents_of(moving);
    return draft;
  }

  std::optional<Kernel> merged(std::size_t kernel, const Draft& old, const Draft& added) {
    const bool added_leads = added.has_rows && !old.has_rows;
    Draft draft = added_leads ? added : old;
    draft.roots.clear();
    const std::int64_t rows = element_count(draft.outer);
    const std::int64_t length = element_count(draft.inner);
    for (const Draft* part : {&old, &added}) {
      const std::int64_t count = element_count(part->outer) * element_count(part->inner);
      const bool is_per_row = !part->has_rows && draft.has_rows && count == rows;
      if (!is_per_row &&
          (count != rows * length || (part->has_rows && element_count(part->outer) != rows)))
        return std::nullopt;
      for (const Root& root : part->roots)
        draft.roots.push_back({root.tensor, is_per_row ? Span::row : root.span, root.axes});
    }
    try {
      KernelBody body = inline_roots(program_, draft, stored_);
      std::set<std::size_t> seen;
      if (needs(body, kernel, seen)) return std::nullopt;
      return Kernel{std::move(draft), std::move(body)};
    } catch (const Misfit&) {
      return std::nullopt;
    }
  }

  [[nodiscard]] std::set<std::size_t> writers_for(const KernelBody& body) const {
    std::set<std::size_t> writers;
    for (const StepId source : loaded_by(body)) {
      if (writers_.contains(source)) writers.insert(writers_.at(source));
    }
    return writers;
  }

  bool needs(const KernelBody& body, std::size_t kernel, std::set<std::size_t>& seen) const {
    return std::ranges::any_of(writers_for(body), [&](std::size_t writer) {
      return writer == kernel ||
             (seen.insert(writer).second && needs(kernels_[writer].body, kernel, seen));
    });
  }

  std::size_t depth_of(std::size_t kernel, std::map<std::size_t, std::size_t>& depths) const {
    if (depths.contains(kernel)) return depths[kernel];
    std::size_t depth = 0;
    for (const std::size_t writer : writers_for(kernels_[kernel].body))
      depth = std::max(depth, depth_of(writer, depths) + 1);
    return depths[kernel] = depth;
  }

  static bool share_a_tensor(const KernelBody& earlier, const KernelBody& later) {
    const std::set<StepId> read = loaded_by(later);
    return std::ranges::any_of(earlier.nodes, [&](const Node& node) {
      return node.accesses_memory() && read.contains(node.source);
    });
  }

  // The bytes that it loads; a random number counts as one. What is stored does not change.
  static std::int64_t bytes_of(const KernelBody& body) {
    std::int64_t bytes = 0;
    for (const Node& node : body.nodes) {
      if (node.kind != Node::Kind::load && node.kind != Node::Kind::random) continue;
      std::int64_t own = fusion::bytes_of(node.dtype);
      for (NodeId loop = 0; loop < body.outer.size() + body.inner.size(); ++loop)
        own *= (node.loops >> loop & 1) != 0 ? body.nodes[loop].extent : 1;
      bytes += own;
    }
    return bytes;
  }

  const Program& program_;
  std::vector<Kernel> kernels_;
  std::set<StepId> stored_;
  std::map<StepId, std::size_t> writers_;
};

}  // namespace

std::vector<Wave> schedule(const Program& program) {
  std::set<StepId> roots;
  for (const StepId output : program.outputs) roots.insert(program.base_of(output));
  Scheduler scheduler(program);
  for (const StepId root : roots) scheduler.place(root);
  return std::move(scheduler).waves();
}

}  // namespace streamsan::fusion
