"""Chooses what the forward pass saves, and what the backward pass computes again.

A pointwise op costs nothing inside a kernel that waits for memory. So it is computed again wherever
its operands take fewer bytes than its result.
"""

import itertools

import torch
from torch.fx import Node

from streamsan.fusion._nodes import NUMBERS, bytes_of, is_item, is_random
from streamsan.fusion._translation import FUSIBLE_ROLES, Role, role_of, stages_of

aten = torch.ops.aten
_ALSO_CHEAP = (aten._to_copy.default, aten._softmax.default, aten._safe_softmax.default, aten._log_softmax.default)
# Saving a tensor that is stored anyway needs no write, which is worth a little more memory.
_COST_OF_STORING = 1.25


def recompute_in_backward(joint: torch.fx.Graph, results: list[Node]) -> None:
    """Copies forward nodes to their users in the backward pass. `results` are the forward pass's."""
    nodes = list(joint.nodes)
    forward = list(itertools.takewhile(_is_forward, nodes))
    backward = [
        node
        for node in nodes[len(forward) : -1]
        if not isinstance(node.meta.get("val"), NUMBERS)
        and node.meta.get("partitioner_tag") != "must_be_in_forward"
    ]
    choice = _Choice(forward, results)
    choice.choose(backward)
    copies: dict[Node, Node] = {}

    def in_backward(node: Node) -> Node:
        if node in choice.recomputed and node not in copies:
            for operand in node.all_input_nodes:
                in_backward(operand)
            copies[node] = joint.node_copy(node, in_backward)
            copies[node].meta["partitioner_tag"] = "is_backward"
        return copies.get(node, node)

    for node in backward:
        with joint.inserting_before(node):
            for operand in node.all_input_nodes:
                if operand in choice.recomputed:
                    node.replace_input_with(operand, in_backward(operand))


def _is_forward(node: Node) -> bool:
    is_backward = node.op == "call_function" and node.meta.get("partitioner_tag") == "is_backward"
    return node.op != "output" and not is_backward


def _is_view(node: Node) -> bool:
    return role_of(node) == Role.VIEW and (not is_item(node) or _is_view(node.args[0]))


def _base(node: Node) -> Node:
    return _base(node.args[0]) if _is_view(node) else node


def _maker(node: Node) -> Node:
    return node.args[0] if is_item(node) else node


def _is_written(node: Node) -> bool:
    """An input that needs a gradient is written after the graph, which works on a clone of it."""
    return any(
        user.args[:1] == (node,)
        and (
            role_of(user) == Role.BARRIER
            or (node.op == "placeholder" and user.target is aten.clone.default)
        )
        for user in node.users
    )


class _Choice:
    def __init__(self, forward: list[Node], results: list[Node]) -> None:
        self.forward = forward
        self.recomputed = set(filter(_is_view, forward))
        self.saved: set[Node] = set()
        self.stored = {_base(node) for node in results}
        for members, is_group in stages_of(forward):
            inside = set(members)
            operands = {
                each for node in members if not _is_view(node) for each in node.all_input_nodes
            }
            self.stored |= {_base(each) for each in operands if _maker(_base(each)) not in inside}
            if not is_group and not is_item(members[0]):
                self.stored |= inside
        self.changing = set(filter(_is_written, forward))

    def choose(self, backward: list[Node]) -> None:
        wanted: set[Node] = set()
        for node in backward:
            bases = {_base(each) for each in node.all_input_nodes}
            wanted |= bases
            if role_of(node) not in FUSIBLE_ROLES and not _is_view(node):
                self.saved |= bases
        for node in filter(wanted.__contains__, self.forward):
            sources, steps = self._cheapest(node, {})
            self.saved |= sources
            self.recomputed |= steps

    def _cost(self, nodes: frozenset[Node]) -> float:
        if nodes & self.changing:
            return float("inf")
        return sum(
            bytes_of(node.meta.get("val")) * (1 if node in self.stored else _COST_OF_STORING)
            for node in nodes
        )

    def _can_recompute(self, node: Node) -> bool:
        is_cheap = node.target in _ALSO_CHEAP or torch.Tag.pointwise in getattr(
            node.target, "tags", ()
        )
        is_free = node not in self.stored and "recompute" not in node.meta and not is_random(node)
        return is_cheap and is_free and role_of(node) in FUSIBLE_ROLES

    def _cheapest(
        self, node: Node, known: dict[Node, tuple[frozenset[Node], frozenset[Node]]]
    ) -> tuple[frozenset[Node], frozenset[Node]]:
        """The nodes to save as well, and those to compute again, to have it in the backward pass."""
        if node in self.saved or node in self.recomputed:
            return frozenset(), frozenset()
        if node not in known:
            known[node] = frozenset([node]), frozenset()
            if self._can_recompute(node):
                ways = [self._cheapest(_base(each), known) for each in node.all_input_nodes]
                sources = frozenset().union(*(way[0] for way in ways))
                if self._cost(sources) < self._cost(known[node][0]):
                    known[node] = sources, frozenset([node]).union(*(way[1] for way in ways))
        return known[node]
