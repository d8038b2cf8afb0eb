#include "fusion/kernels/schedule.h"

#include <algorithm>
#include <map>
#include <set>

namespace streamsan::fusion {
namespace {

// A step, and whether its dimensions line up with the kernel's without the last one.
using Use = std::pair<StepId, bool>;

// Where a tensor that goes to memory is computed.
struct Home {
  unsigned level = 0;  // it needs only tensors of lower levels
  Sizes sizes;
  bool is_shifted = false;
};

class Scheduler {
 public:
  explicit Scheduler(const Program& program) : steps_(program.steps) {}

  void place(StepId root) {
    if (steps_[root].kind == Step::Kind::load || homes_.contains(root)) return;
    Home home = shape_for(root);
    std::set<Use> seen;
    place_needs({root, home.is_shifted}, home, seen);
    homes_[root] = std::move(home);
  }

  std::vector<KernelBody> kernels() const {
    // Ordered by the first root, and not by the sizes, which would change the order from call to
    // call.
    std::vector<std::pair<const Home*, std::vector<StepId>>> sets;
    for (const auto& [root, home] : homes_) {
      auto same = std::ranges::find_if(sets, [&, &home = home](const auto& set) {
        return set.first->level == home.level && set.first->sizes == home.sizes;
      });
      (same != sets.end() ? *same : sets.emplace_back(&home, std::vector<StepId>{}))
          .second.push_back(root);
    }
    std::ranges::stable_sort(sets, {}, [](const auto& set) { return set.first->level; });
    std::vector<KernelBody> bodies;
    for (const auto& [home, roots] : sets) {
      KernelBody& body = bodies.emplace_back(KernelBody{home->sizes});
      std::map<Use, StepId> copies;
      for (const StepId root : roots) {
        const Use use{root, homes_.at(root).is_shifted};
        add_port(body, use, copy(use, body, copies), true);
      }
    }
    return bodies;
  }

 private:
  // The rows of the latest row op that the root can share a kernel with, else its own shape.
  Home shape_for(StepId root) const {
    const Sizes& own = steps_[root].type.sizes;
    for (std::set<StepId> pending{root}; !pending.empty();) {
      const Step& step = steps_[pending.extract(std::prev(pending.end())).value()];
      if (!step.rows) {
        pending.insert(step.operands.begin(), step.operands.end());
        continue;
      }
      Sizes one_per_row = *step.rows;
      step.drops_last_dimension ? one_per_row.pop_back() : void(one_per_row.back() = 1);
      if (own == one_per_row || (own == *step.rows && !step.drops_last_dimension)) {
        return {.sizes = *step.rows, .is_shifted = step.drops_last_dimension};
      }
    }
    return {.sizes = own};
  }

  bool comes_from_memory(Use use, const Sizes& sizes) const {
    const Step& step = steps_[use.first];
    return step.kind == Step::Kind::load ||
           (step.rows && (*step.rows != sizes || step.drops_last_dimension != use.second));
  }

  Use operand_use(Use use, StepId operand) const {
    return {operand, use.second && !steps_[use.first].rows};
  }

  void place_needs(Use use, Home& home, std::set<Use>& seen) {
    const Step& step = steps_[use.first];
    if (step.kind == Step::Kind::load || !seen.insert(use).second) return;
    if (comes_from_memory(use, home.sizes)) {
      place(use.first);
      home.level = std::max(home.level, homes_.at(use.first).level + 1);
      return;
    }
    for (const StepId operand : step.operands) place_needs(operand_use(use, operand), home, seen);
  }

  void add_port(KernelBody& body, Use use, StepId step, bool is_written) const {
    const TensorType& type = steps_[use.first].type;
    Sizes strides(body.sizes.size(), 0);
    const std::size_t first = body.sizes.size() - type.sizes.size() - (use.second ? 1 : 0);
    for (std::size_t i = 0; i < type.sizes.size(); ++i) {
      if (type.sizes[i] != 1) strides[first + i] = type.strides[i];
    }
    body.ports.push_back({use.first, step, is_written, std::move(strides)});
  }

  StepId copy(Use use, KernelBody& body, std::map<Use, StepId>& copies) const {
    if (const auto known = copies.find(use); known != copies.end()) return known->second;
    Step step = steps_[use.first];
    if (comes_from_memory(use, body.sizes)) {
      step = {.kind = Step::Kind::load,
              .type = step.type,
              .input = static_cast<std::uint32_t>(body.ports.size())};
      add_port(body, use, body.steps.size(), false);
    }
    for (StepId& operand : step.operands) operand = copy(operand_use(use, operand), body, copies);
    body.reduces |= step.kind == Step::Kind::reduce;
    body.steps.push_back(std::move(step));
    return copies[use] = body.steps.size() - 1;
  }

  const std::vector<Step>& steps_;
  std::map<StepId, Home> homes_;
};

}  // namespace

std::vector<KernelBody> schedule(const Program& program) {
  Scheduler scheduler(program);
  for (const StepId output : program.outputs) scheduler.place(output);
  return scheduler.kernels();
}

}  // namespace streamsan::fusion
