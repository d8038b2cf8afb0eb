#include "fusion/kernels/inlining.h"

#include <map>
#include <ranges>
#include <utility>

#include "fusion/graph/dtypes.h"

namespace streamsan::fusion {
namespace {

// Larger kernels take long to compile, and run out of registers and parameters.
constexpr std::size_t kMostNodes = 400;
constexpr std::size_t kMostAccesses = 36;
constexpr std::size_t kMostAccumulators = 8;

// The loop must become two, of which the faster has this extent.
struct LoopSplit {
  NodeId loop = 0;
  std::int64_t extent = 0;
};

class Inliner {
 public:
  Inliner(const Program& program, const Draft& draft, const std::set<StepId>& stored)
      : program_(program), steps_(program.steps), draft_(draft), stored_(stored) {
    body_.has_rows = draft.has_rows;
    row_ = add_loops(draft.outer, body_.outer);
    column_ = add_loops(draft.inner, body_.inner);
    point_ = column_;
    point_.add(row_, body_.length());
  }

  KernelBody body() && {
    for (const Root& root : draft_.roots) {
      if (const Step* partial = partial_behind(program_, root.tensor)) {
        store_partial(root, *partial);
        continue;
      }
      const Affine address = spread(root.span == Span::row ? row_ : point_, root.axes, root.tensor);
      store(root, address, value_of(root.tensor, address));
    }
    const bool has_room = body_.split == KernelBody::Split::columns
                              ? body_.length() <= kLongestRowBesideColumns
                              : body_.split == KernelBody::Split::none;
    if (reduced_ && !has_room) throw Misfit{*reduced_};
    return std::move(body_);
  }

 private:
  using Kind = Node::Kind;

  Affine add_loops(const Sizes& extents, std::vector<NodeId>& loops) {
    Affine position;
    std::int64_t stride = element_count(extents);
    for (const std::int64_t extent : extents) {
      loops.push_back(body_.nodes.size());
      body_.nodes.push_back(
          {.kind = Kind::loop, .extent = extent, .loops = std::uint64_t{1} << loops.back()});
      position.add(loops.back(), stride /= extent);
    }
    return position;
  }

  NodeId add(Node node) {
    accesses_ += node.accesses_memory() ? 1 : 0;
    if (body_.nodes.size() >= kMostNodes || accesses_ > kMostAccesses) throw Misfit{middle_step()};
    node.loops = loops_of(node.index);
    for (const NodeId operand : node.operands) {
      node.loops |= body_.nodes[operand].loops;
      node.pass = std::max(node.pass, body_.nodes[operand].pass);
    }
    if (node.kind == Kind::reduce) {
      node.loops &= KernelBody::bits_of(body_.outer);
      ++node.pass;
    }
    body_.nodes.push_back(std::move(node));
    return body_.nodes.size() - 1;
  }

  // Storing it halves a kernel that has grown too large.
  [[nodiscard]] StepId middle_step() const {
    std::set<StepId> computed;
    for (const auto& [key, node] : values_) {
      const Step& step = steps_[key.first];
      if (!step.operands.empty() && !step.accumulates() && !stored_.contains(key.first) &&
          !is_root(key.first))
        computed.insert(key.first);
    }
    if (computed.empty()) return draft_.roots.back().tensor;
    return *std::next(computed.begin(), static_cast<std::ptrdiff_t>(computed.size() / 2));
  }

  [[nodiscard]] bool is_root(StepId id) const {
    return std::ranges::count(draft_.roots, id, &Root::tensor) > 0;
  }

  [[nodiscard]] std::uint64_t loops_of(const Affine& index) const {
    std::uint64_t loops = 0;
    for (const Affine::Term& term : index.terms) loops |= body_.nodes[term.node].loops;
    return loops;
  }

  // Leaves the quotient in `index`, and returns the remainder.
  Affine divide(Affine& index, std::int64_t divisor, StepId needed_by) const {
    Affine quotient{index.constant / divisor};
    Affine remainder{index.constant % divisor};
    for (const auto& [node, factor] : index.terms) {
      quotient.add(node, factor / divisor);
      remainder.add(node, factor % divisor);
    }
    if (body_.highest(remainder) < divisor) {
      index = std::move(quotient);
      return remainder;
    }
    for (const auto& [id, factor] : remainder.terms) {
      const Node& node = body_.nodes[id];
      const std::int64_t within = divisor / factor;
      if (node.kind == Kind::loop && divisor % factor == 0 && node.extent > within &&
          node.extent % within == 0)
        throw LoopSplit{id, within};
    }
    throw Misfit{needed_by};
  }

  // The address of the element that comes at `position` when counting through the axes.
  [[nodiscard]] Affine spread(Affine position, const std::vector<Axis>& axes,
                              StepId needed_by) const {
    std::vector<Axis> merged;
    for (const Axis& axis : std::views::reverse(axes)) {
      if (!merged.empty() && axis.stride == merged.back().stride * merged.back().size) {
        merged.back().size *= axis.size;
      } else {
        merged.push_back(axis);
      }
    }
    Affine address;
    for (const Axis& axis : merged) {
      address.add(&axis == &merged.back() ? position : divide(position, axis.size, needed_by),
                  axis.stride);
    }
    return address;
  }

  // From the address of a step's element to that of the same coordinates under other strides.
  [[nodiscard]] Affine restride(StepId id, const Affine& address, const Sizes& strides) const {
    std::vector<Axis> axes;
    for (const std::size_t d : memory_order(steps_[id].type))
      axes.push_back({steps_[id].type.sizes[d], strides[d]});
    return spread(address, axes, id);
  }

  // The operand's strides along the last `rank` dimensions, as broadcasting lines them up.
  [[nodiscard]] Sizes strides_of(StepId operand, std::size_t rank) const {
    const TensorType& type = steps_[operand].type;
    Sizes strides(rank, 0);
    for (std::size_t i = 1; i <= std::min(rank, type.sizes.size()); ++i) {
      if (type.sizes[type.sizes.size() - i] != 1)
        strides[rank - i] = type.strides[type.sizes.size() - i];
    }
    return strides;
  }

  [[nodiscard]] Affine address_in(StepId operand, StepId id, const Affine& address) const {
    return restride(id, address, strides_of(operand, steps_[id].type.sizes.size()));
  }

  [[nodiscard]] Affine coordinate_in(StepId id, const Affine& address) const {
    Sizes strides(steps_[id].type.sizes.size(), 0);
    strides[steps_[id].dimensions[0]] = 1;
    return restride(id, address, strides);
  }

  NodeId value_of(StepId id, Affine address) {
    if (steps_[id].kind == Step::Kind::view) {
      address.constant += steps_[id].offset;
      id = steps_[id].operands[0];
    }
    auto key = std::pair(id, std::move(address));
    if (const auto known = values_.find(key); known != values_.end()) return known->second;
    const NodeId node = new_value(id, key.second);
    return values_[std::move(key)] = node;
  }

  NodeId new_value(StepId id, const Affine& address) {
    const Step& step = steps_[id];
    const DType dtype = step.type.dtype;
    if (step.kind == Step::Kind::load || (stored_.contains(id) && !is_root(id)))
      return add({Kind::load, dtype, {}, {}, address, 0, id, step.alignment});
    switch (step.kind) {
      case Step::Kind::scalar:
        return add({.kind = Kind::scalar, .dtype = dtype, .source = id});
      case Step::Kind::random:
        return add({.kind = Kind::random, .dtype = dtype, .index = address, .source = id});
      case Step::Kind::coordinate:
        return add({.kind = Kind::index, .index = coordinate_in(id, address)});
      case Step::Kind::pad:
        return padded(id, address);
      case Step::Kind::gather:
        return gathered(id, address);
      default:
        return steps_[step.operands[0]].accumulates() ? field_of_row(id, address)
                                                      : computed(id, address);
    }
  }

  NodeId computed(StepId id, const Affine& address) {
    const Step& step = steps_[id];
    Node node{.dtype = step.type.dtype, .code = step.code, .rounds = true};
    for (const StepId operand : step.operands)
      node.operands.push_back(value_of(operand, address_in(operand, id, address)));
    // A half is a float already, in its register.
    const DType given = body_.nodes[node.operands[0]].dtype;
    const bool is_copy = step.code == "$0" && (given == node.dtype || widened(given) == node.dtype);
    return is_copy ? node.operands[0] : add(std::move(node));
  }

  NodeId position_node(Kind kind, const Affine& index, std::int64_t extent) {
    const auto key = std::tuple(kind, index, extent);
    if (!positions_.contains(key)) {
      const DType dtype = kind == Kind::inside ? DType::boolean : DType::int64;
      positions_[key] = add({.kind = kind, .dtype = dtype, .index = index, .extent = extent});
    }
    return positions_[key];
  }

  // Outside the piece, the nearest of its elements is computed and dropped. So no load needs a
  // test.
  NodeId padded(StepId id, const Affine& address) {
    const Step& step = steps_[id];
    const StepId piece = step.operands[0];
    const std::size_t d = step.dimensions[0];
    const std::int64_t extent = steps_[piece].type.sizes[d];
    Affine place = coordinate_in(id, address);
    place.constant -= step.offset;
    const auto elsewhere = [&] {
      return value_of(step.operands[1], address_in(step.operands[1], id, address));
    };
    if (extent == 0 || place.constant >= extent || body_.highest(place) < 0) return elsewhere();
    Sizes strides = strides_of(piece, step.type.sizes.size());
    const std::int64_t stride = std::exchange(strides[d], 0);
    Affine within = restride(id, address, strides);
    if (place.constant >= 0 && body_.highest(place) < extent) {
      within.add(place, stride);
      return value_of(piece, within);
    }
    within.add(position_node(Kind::window, place, extent), stride);
    return add({.dtype = step.type.dtype,
                .code = "$0 ? $1 : $2",
                .operands = {position_node(Kind::inside, place, extent), value_of(piece, within),
                             elsewhere()}});
  }

  NodeId gathered(StepId id, const Affine& address) {
    const Step& step = steps_[id];
    Affine source = address_in(step.operands[0], id, address);
    for (std::size_t i = 0; i < step.lookups.size(); ++i) {
      const StepId indices = step.operands[i + 1];
      const NodeId index = value_of(indices, address_in(indices, id, address));
      // Every load can then be issued before the first reduction.
      if (body_.nodes[index].pass > 0) throw Misfit{indices};
      body_.nodes[index].extent = step.lookups[i].extent;
      source.add(index, step.lookups[i].stride);
    }
    return value_of(step.operands[0], source);
  }

  NodeId field_of_row(StepId id, const Affine& address) {
    const StepId accumulator = steps_[id].operands[0];
    const Step& reduction = steps_[accumulator];
    if (reduction.kind == Step::Kind::partial) throw Misfit{id};
    const TensorType& operand = steps_[reduction.operands[0]].type;
    const std::int64_t length = element_count(operand.sizes, reduction.dimensions);
    if (!body_.has_rows)
      throw Misfit{id, element_count(reduction.type.sizes), length, loops_of(address)};
    if (length != body_.length() || (loops_of(address) & KernelBody::bits_of(body_.inner)) != 0)
      throw Misfit{id};
    reduced_ = id;
    if (!values_.contains({accumulator, address})) {
      std::vector<Axis> axes;
      for (const std::size_t d : memory_order(operand)) {
        if (std::ranges::count(reduction.dimensions, d) > 0)
          axes.push_back({operand.sizes[d], operand.strides[d]});
      }
      Affine element = address_in(reduction.operands[0], id, address);
      element.add(spread(column_, axes, id));
      add_accumulator(Kind::reduce, accumulator, address, element, id);
    }
    return add({.dtype = reduction.type.dtype,
                .code = steps_[id].code,
                .operands = {values_[{accumulator, address}]}});
  }

  void add_accumulator(Kind kind, StepId id, const Affine& key, const Affine& element,
                       StepId needed_by) {
    if (++accumulators_ > kMostAccumulators) throw Misfit{needed_by};
    const Step& step = steps_[id];
    Node node{.kind = kind, .dtype = step.type.dtype, .code = step.code, .merges = step.merges};
    for (const StepId operand : step.operands) node.operands.push_back(value_of(operand, element));
    values_[{id, key}] = add(std::move(node));
  }

  void store_partial(const Root& root, const Step& partial) {
    const Step& field = steps_[root.tensor];
    const bool has_columns = root.span == Span::column;
    const auto split = has_columns ? KernelBody::Split::columns : KernelBody::Split::segments;
    if (body_.split != split && body_.split != KernelBody::Split::none) throw Misfit{root.tensor};
    if (body_.split == split && body_.parts != partial.type.sizes[0]) throw Misfit{root.tensor};
    body_.split = split;
    body_.parts = partial.type.sizes[0];
    const Affine element = spread(point_, root.axes, root.tensor);
    if (!values_.contains({field.operands[0], element})) {
      add_accumulator(has_columns ? Kind::accumulate : Kind::reduce, field.operands[0], element,
                      element, root.tensor);
    }
    Affine address;
    address.add(has_columns ? column_ : row_, has_columns ? 1 : body_.parts);
    address.add(position_node(Kind::part, {}, body_.parts), partial.type.strides[0]);
    store(root, address, values_[{field.operands[0], element}], field.code.substr(2));
  }

  void store(const Root& root, const Affine& address, NodeId value, std::string field = {}) {
    add({.kind = Kind::store,
         .dtype = steps_[root.tensor].type.dtype,
         .code = std::move(field),
         .operands = {value},
         .index = address,
         .source = root.tensor,
         .span = root.span});
  }

  const Program& program_;
  const std::vector<Step>& steps_;
  const Draft& draft_;
  const std::set<StepId>& stored_;
  KernelBody body_;
  Affine row_;
  Affine column_;
  Affine point_;
  std::map<std::pair<StepId, Affine>, NodeId> values_;
  std::map<std::tuple<Kind, Affine, std::int64_t>, NodeId> positions_;
  std::optional<StepId> reduced_;  // a field of a row that it reduces
  std::size_t accesses_ = 0;
  std::size_t accumulators_ = 0;
};

}  // namespace

const Step* partial_behind(const Program& program, StepId id) {
  const std::vector<StepId>& operands = program.steps[id].operands;
  const Step* operand = operands.empty() ? nullptr : &program.steps[operands[0]];
  return operand != nullptr && operand->kind == Step::Kind::partial ? operand : nullptr;
}

KernelBody inline_roots(const Program& program, Draft& draft, const std::set<StepId>& stored) {
  while (true) {
    try {
      return Inliner(program, draft, stored).body();
    } catch (const LoopSplit& split) {
      const bool is_outer = split.loop < draft.outer.size();
      Sizes& extents = is_outer ? draft.outer : draft.inner;
      const std::size_t place = split.loop - (is_outer ? 0 : draft.outer.size());
      extents[place] /= split.extent;
      extents.insert(extents.begin() + static_cast<std::ptrdiff_t>(place) + 1, split.extent);
    }
  }
}

}  // namespace streamsan::fusion
