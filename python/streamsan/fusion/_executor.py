"""Replaces each stretch of an FX graph's ops and groups by one call of C++."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Node

from streamsan import _fusion
from streamsan.fusion._fx import GROUP_KEY
from streamsan.fusion._graph import ENUMERATIONS, native_constant
from streamsan.fusion._nodes import NUMBERS, is_item, replace_by_items
from streamsan.fusion._rewrites import hoist_sizes_and_constants

_ENUMERATIONS = ENUMERATIONS | {torch.uint8: 0, torch.int8: 1, torch.int16: 2}


def hand_to_executors(graph: torch.fx.Graph) -> None:
    """Nodes that only Python can run, such as a branch or a Triton kernel, stay between them."""
    hoist_sizes_and_constants(graph)
    native = {node for node in graph.nodes if _is_native(node)}
    nodes = [node for node in graph.nodes if not (is_item(node) and node.args[0] in native)]
    for is_native, members in itertools.groupby(nodes, native.__contains__):
        if is_native:
            _replace(graph, list(members))


def _has_items(node: Node) -> bool:
    return GROUP_KEY in node.meta or isinstance(node.meta.get("val"), list | tuple)


def _is_native(node: Node) -> bool:
    if GROUP_KEY not in node.meta and not isinstance(node.target, torch._ops.OpOverload):
        return False
    values = [each.meta.get("val") for each in node.all_input_nodes]
    if not all(isinstance(value, (torch.Tensor, *NUMBERS)) for value in values):
        return False
    if _has_items(node) and not all(map(is_item, node.users)):
        return False
    if GROUP_KEY not in node.meta and "val" not in node.meta and node.users:
        return False
    try:
        _Builder([node])
    except _fusion.Unfusible:
        return False
    return True


def _results(node: Node) -> list[Node]:
    return list(node.users) if _has_items(node) else [node] * bool(node.users)


class _Builder:
    def __init__(self, members: list[Node]) -> None:
        self.results = [result for node in members for result in _results(node)]
        made = set(self.results)
        used = (each for node in members for each in node.all_input_nodes)
        self.inputs = list(dict.fromkeys(each for each in used if each not in made))
        self.executor = _fusion.Executor(len(self.inputs))
        self.slots = {node: slot for slot, node in enumerate(self.inputs)}
        for node in members:
            self._add(node)

    def _add(self, node: Node) -> None:
        slots: dict[int, int] = {}
        for result in _results(node):
            place = 0 if result is node else result.args[1]
            self.slots[result] = slots.setdefault(place, self.executor.add_slot())
        results = [slots.get(place) for place in range(max(slots, default=-1) + 1)]
        if GROUP_KEY in node.meta:
            self.executor.add_group(node.meta[GROUP_KEY], [*map(self._slot, node.args)], results)
            return
        schema = node.target._schema
        given = dict(zip((each.name for each in schema.arguments), node.args, strict=False))
        given |= node.kwargs
        arguments = [
            self._argument(given[each.name]) if each.name in given else None
            for each in schema.arguments
        ]
        self.executor.add_op(schema.name, schema.overload_name, arguments, results)

    def _argument(self, value: Any) -> int | list[int]:
        return [*map(self._slot, value)] if isinstance(value, list | tuple) else self._slot(value)

    def _slot(self, value: Any) -> int:
        if isinstance(value, Node):
            return self.slots[value]
        if isinstance(value, torch.device):
            value = str(value)
        return self.executor.add_constant(native_constant(value, _ENUMERATIONS))


def _boxed(*values: Any) -> list[Any]:
    return list(values)


def _runner(executor: _fusion.Executor) -> Callable[[list[Any]], Any]:
    def run_in_cpp(inputs: list[Any]) -> Any:
        return executor.run(inputs)

    return run_in_cpp


def _replace(graph: torch.fx.Graph, members: list[Node]) -> None:
    builder = _Builder(members)
    inside = set(members)
    outputs = [result for result in builder.results if not inside.issuperset(result.users)]
    builder.executor.finish([builder.slots[output] for output in outputs])
    with graph.inserting_before(members[0]):
        # In a statement of its own, after which the graph's variables let go of the inputs.
        inputs = graph.call_function(_boxed, tuple(builder.inputs))
        replace_by_items(outputs, graph.call_function(_runner(builder.executor), (inputs,)))
    for node in reversed(members):
        for item in list(node.users):
            graph.erase_node(item)
        graph.erase_node(node)
