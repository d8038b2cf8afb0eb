#include "ptx/pointer_flow.h"

#include <algorithm>
#include <array>
#include <span>

#include "ptx/address_terms.h"

namespace streamsan::cuda {
namespace {

// What is known of one parameter, the weakest first.
enum class Evidence : std::uint8_t { unused, perhaps_read, read, perhaps_written, written };

Evidence evidence_from(PointerUse use, AddressTerms::Role role) {
  using enum AddressTerms::Role;
  if (role == offset) return Evidence::unused;
  if (use == PointerUse::read) return role == unclear ? Evidence::perhaps_read : Evidence::read;
  return use == PointerUse::write && role == base ? Evidence::written : Evidence::perhaps_written;
}

PointerUse use_shown_by(Evidence evidence) {
  if (evidence == Evidence::unused) return PointerUse::none;
  if (evidence == Evidence::read) return PointerUse::read;
  return evidence == Evidence::written ? PointerUse::write : PointerUse::unknown;
}

}  // namespace

// Finds one origin's term in each value, and touches only the values that depend on it.
class PointerFlow::Propagation {
 public:
  Propagation(const std::vector<Node>& nodes, const std::vector<Site>& sites)
      : nodes_(nodes), states_(nodes.size()) {
    for (Value value = 0; value < nodes.size(); ++value) {
      for (const Value operand : {nodes[value].left, nodes[value].right}) {
        if (operand != kInteger) states_[operand].users.push_back(value);
      }
    }
    for (std::size_t i = 0; i < sites.size(); ++i) states_[sites[i].value].sites.push_back(i);
  }

  // Gives `on_site` the index of each site that the sources reach, and their term there.
  template <class OnSite>
  void run(std::span<const Value> sources, const PointerTerm& start, OnSite on_site) {
    const std::vector<Value> reached = reach(sources);
    for (const Value source : sources) states_[source].term = start;
    for (std::vector<Value> changed(reached.rbegin(), reached.rend()); !changed.empty();) {
      const Value operand = changed.back();
      changed.pop_back();
      for (const Value user : states_[operand].users) {
        PointerTerm& term = states_[user].term;
        const PointerTerm grown = term.joined(evaluate(nodes_[user]));
        if (grown != term) changed.push_back(user);
        term = grown;
      }
    }
    for (const Value value : reached) {
      State& state = states_[value];
      // Only a register that is read before it is set stays at the bottom.
      const PointerTerm term = state.term.is_bottom() ? PointerTerm::any_multiple() : state.term;
      for (const std::size_t site : state.sites) on_site(site, term);
      state.is_reached = false;
      state.term = PointerTerm::absent();
    }
  }

 private:
  struct State {
    PointerTerm term = PointerTerm::absent();
    bool is_reached = false;
    std::vector<Value> users;
    std::vector<std::size_t> sites;
  };

  std::vector<Value> reach(std::span<const Value> sources) {
    std::vector<Value> reached(sources.begin(), sources.end());
    for (std::size_t i = 0; i < reached.size(); ++i) {
      for (const Value user : states_[reached[i]].users) {
        if (states_[user].is_reached) continue;
        states_[user].is_reached = true;
        states_[user].term = {};
        reached.push_back(user);
      }
    }
    return reached;
  }

  [[nodiscard]] PointerTerm alternative(Value value) const {
    return value == kNull ? PointerTerm::null() : states_[value].term;
  }

  [[nodiscard]] PointerTerm evaluate(const Node& node) const {
    const PointerTerm& left = states_[node.left].term;
    const PointerTerm& right = states_[node.right].term;
    if (node.op == Op::copy) return left;
    if (node.op == Op::choice) return alternative(node.left).joined(alternative(node.right));
    if (node.op == Op::sum) return left.plus(right);
    if (node.op == Op::difference) return left.plus(right.negated());
    PointerTerm index = PointerTerm::absent();
    index.residue = std::max(left.bits(), right.bits());
    if (node.op == Op::truncate)
      index.residue = std::min(index.residue, PointerTerm::Residue::low_bits);
    return index;
  }

  const std::vector<Node>& nodes_;
  std::vector<State> states_;
};

PointerFlow::PointerFlow() : nodes_(kLoadedFromScratch + 1) {
  memory_ = add(Op::copy, kInteger);
  earlier_contents_ = add(Op::none);
  const Value stored = add(Op::scramble, memory_);
  nodes_[kLoaded] = {Op::sum, stored, earlier_contents_};
  scratch_contents_ = add(Op::none);
  nodes_[kLoadedFromScratch] = {Op::sum, stored, scratch_contents_};
}

PointerFlow::Value PointerFlow::add(Op op, Value left, Value right) {
  nodes_.push_back({op, left, right});
  return nodes_.size() - 1;
}

PointerFlow::Value PointerFlow::add_origin(std::size_t parameter) {
  return origins_.emplace_back(Origin{add(Op::none), parameter}).value;
}

void PointerFlow::assign(Value target, Value value) {
  const Node before = nodes_[target];
  if (before.op == Op::none) {
    nodes_[target] = {Op::copy, value};
    return;
  }
  const Value earlier =
      before.op == Op::copy ? before.left : add(before.op, before.left, before.right);
  nodes_[target] = {Op::choice, earlier, value};
}

void PointerFlow::store(Value value) {
  remember(value);
  sites_.push_back({value, PointerUse::none});
}

void PointerFlow::mark_pointers() {
  std::vector<bool> is_declared(nodes_.size());
  for (Value value : declared_) {
    for (; !is_declared[value]; value = nodes_[value].left) {
      is_declared[value] = true;
      if (nodes_[value].op != Op::copy) break;
    }
  }
  for (Origin& origin : origins_) origin.is_pointer = is_declared[origin.value];
}

PtxKernel PointerFlow::solve(std::size_t parameters) {
  if (origins_.size() > kMaxOrigins) return {std::vector(parameters, PointerUse::unknown), true};
  mark_pointers();
  Propagation propagation(nodes_, sites_);
  std::vector<AddressTerms> addresses(sites_.size());
  const auto follow = [&](const Origin& origin, auto on_site) {
    propagation.run({&origin.value, 1}, PointerTerm::whole(), on_site);
  };

  std::vector<Value> pointers{kVariable};
  bool stores_own_pointer = false;
  for (const Origin& origin : origins_) {
    if (origin.is_pointer) pointers.push_back(origin.value);
    follow(origin, [&](std::size_t site, const PointerTerm& term) {
      addresses[site].add(term, origin.is_pointer);
      stores_own_pointer |=
          sites_[site].use == PointerUse::none && origin.is_pointer && term.is_base();
    });
  }
  propagation.run(pointers, PointerTerm::whole(), [&](std::size_t site, const PointerTerm& term) {
    addresses[site].set_pointers(term);
  });

  PtxKernel kernel{std::vector(parameters, PointerUse::none)};
  // Loads share one origin, so their difference must not cancel out.
  const std::array contents{earlier_contents_, scratch_contents_};
  propagation.run(
      contents, PointerTerm::any_multiple(),
      [&](std::size_t site, const PointerTerm& term) { addresses[site].set_loaded(term); });
  // If the kernel parks its own pointers, those that come back are taken to be them.
  propagation.run(
      std::span(contents).first(stores_own_pointer ? 1 : 2), PointerTerm::any_multiple(),
      [&](std::size_t site, const PointerTerm& term) {
        if (sites_[site].use == PointerUse::none || (stores_own_pointer && !term.may_be_added()))
          return;
        kernel.reaches_other_memory |= addresses[site].may_have_loaded_base(pointers.size() > 1);
      });

  // Following each origin again costs less than keeping all terms of all sites.
  std::vector<Evidence> evidence(parameters, Evidence::unused);
  for (const Origin& origin : origins_) {
    if (origin.parameter == kNoParameter) continue;
    Evidence& known = evidence[origin.parameter];
    follow(origin, [&](std::size_t site, const PointerTerm& term) {
      if (const PointerUse use = sites_[site].use; use != PointerUse::none) {
        known =
            std::max(known, evidence_from(use, addresses[site].role_of(term, origin.is_pointer)));
      } else if (origin.is_pointer && term.may_be_added()) {
        known = std::max(known, Evidence::perhaps_written);
      }
    });
  }
  std::ranges::transform(evidence, kernel.parameters.begin(), use_shown_by);
  return kernel;
}

}  // namespace streamsan::cuda
