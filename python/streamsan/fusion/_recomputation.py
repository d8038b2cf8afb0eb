"""Chooses what the forward pass saves, and what the backward pass computes again.

A pointwise op costs nothing inside a kernel that waits for memory. So it is computed again wherever
its operands take fewer bytes than its result.
"""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch.fx import Node

from streamsan.fusion._nodes import NUMBERS, bytes_of, is_item, is_random
from streamsan.fusion._translation import FUSIBLE_ROLES, Role, role_of, stages_of

aten = torch.ops.aten
_ALSO_CHEAP = (
    aten._to_copy.default,
    aten._softmax.default,
    aten._safe_softmax.default,
    aten._log_softmax.default,
)
# Saving a tensor that is stored anyway needs no write, which is worth a little more memory.
_COST_OF_STORING = 1.25
_MOST_READ_AGAIN = 1.4
_LONGEST_CHAIN = 64


def recompute_in_backward(joint: torch.fx.Graph, results: list[Node]) -> None:
    """Copies nodes to their users in the backward pass. `results` are the forward pass's."""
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
            operands = [*map(in_backward, _operands(node))]
            if dropout := _dropout_behind(node):
                scale = 1 / (1 - dropout.args[1])
                copies[node] = joint.call_function(
                    aten.native_dropout_backward.default, (*operands, scale)
                )
                copies[node].meta = node.meta.copy()
            else:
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


def _dropout_behind(node: Node) -> Node | None:
    """Of its result, which its input and its mask give again."""
    maker = _maker(node)
    is_result = maker.target is aten.native_dropout.default and node.args[1:] == (0,)
    has_mask = is_result and role_of(maker) == Role.FUSIBLE and len(maker.users) == 2
    is_plain = has_mask and isinstance(maker.args[1], float) and node.meta["val"].is_contiguous()
    return maker if is_plain else None


def _operands(node: Node) -> list[Node]:
    """What computing it again takes."""
    if dropout := _dropout_behind(node):
        return [dropout.args[0], *(user for user in dropout.users if user is not node)]
    return list(node.all_input_nodes)


def _is_cheap(node: Node) -> bool:
    is_pointwise = torch.Tag.pointwise in getattr(node.target, "tags", ()) and not is_random(node)
    if is_pointwise or node.target in _ALSO_CHEAP:
        return role_of(node) in FUSIBLE_ROLES
    return _dropout_behind(node) is not None


def _bytes(nodes: Iterable[Node]) -> int:
    return sum(bytes_of(node.meta.get("val")) for node in nodes)


class _Way(NamedTuple):
    """To have a value in the backward pass."""

    reads: frozenset[Node]
    computes: frozenset[Node] = frozenset()


class _Choice:
    def __init__(self, forward: list[Node], results: list[Node]) -> None:
        self.forward = forward
        self.changing = set(filter(_is_written, forward))
        self.recomputed = set(filter(_is_view, forward))
        self.saved: set[Node] = set()
        self.ways: dict[Node, _Way] = {}
        self.stored = {_base(node) for node in results}
        for members, is_group in stages_of(forward):
            inside = set(members)
            operands = {
                each for node in members if not _is_view(node) for each in node.all_input_nodes
            }
            self.stored |= {_base(each) for each in operands if _maker(_base(each)) not in inside}
            if not is_group and not is_item(members[0]):
                self.stored |= inside

    def choose(self, backward: list[Node]) -> None:
        wanted: set[Node] = set()
        for node in backward:
            bases = {_base(each) for each in node.all_input_nodes}
            wanted |= bases
            # Any other op needs its operands in memory.
            is_free = role_of(node) in FUSIBLE_ROLES or _is_view(node)
            self.saved |= {each for each in bases if not (is_free and _is_cheap(each))}
        for node in self.forward:
            if node not in self.saved and _is_cheap(node):
                self.ways[node] = self._cheapest_way(node)
            if node in wanted:
                self.saved |= self._way_to(node).reads
                self.recomputed |= self._way_to(node).computes
        self.recomputed -= self.saved

    def _way_to(self, node: Node) -> _Way:
        return (
            self.ways[node]
            if node in self.ways and node not in self.saved
            else _Way(frozenset([node]))
        )

    def _cost(self, reads: frozenset[Node]) -> float:
        new = reads - self.saved
        return _bytes(new & self.stored) + _bytes(new - self.stored) * _COST_OF_STORING

    def _cheapest_way(self, node: Node) -> _Way:
        saving = _Way(frozenset([node]))
        ways = [self._way_to(_base(each)) for each in _operands(node)]
        reads = frozenset().union(*(way.reads for way in ways))
        computes = frozenset([node]).union(*(way.computes for way in ways))
        if node in self.stored:
            # Else a residual stream would be added up again from its start, in each layer.
            is_better = (
                self._cost(reads) <= _bytes([node]) / 2
                and _bytes(reads) <= _bytes([node]) * _MOST_READ_AGAIN
            )
        else:
            is_better = self._cost(reads) < self._cost(saving.reads)
        is_possible = not reads & self.changing and len(computes) <= _LONGEST_CHAIN
        return _Way(reads, computes) if is_better and is_possible else saving
