"""Small questions about the nodes of an FX graph of ATen ops, and ways to add some."""

import math
import operator
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch.fx import Node

NUMBERS = (bool, int, float, torch.SymBool, torch.SymInt, torch.SymFloat)
# For a size that depends on data.
_LIKELY_SIZE = 64
# What a new node takes over from the one that it helps to replace.
_INHERITED = ("partitioner_tag", "recompute", "ac_graph_id", "stack_trace", "custom")


def hint(number: Any) -> Any:
    """A dynamic number's value in the call that is being compiled. This adds no guard."""
    if isinstance(number, bool | int | float):
        return number
    return _LIKELY_SIZE if number.node.hint is None else number.node.hint


def bytes_of(value: Any) -> int:
    if isinstance(value, list | tuple):
        return sum(map(bytes_of, value))
    if not isinstance(value, torch.Tensor) or value.is_nested:
        return 0
    return int(math.prod(map(hint, value.shape)) * value.dtype.itemsize)


def is_item(node: Node) -> bool:
    return node.target is operator.getitem and isinstance(node.args[1], int) and node.args[1] >= 0


def is_random(node: Node) -> bool:
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def may_alias(node: Node) -> bool:
    """Whether its result can share memory with an operand."""
    if not isinstance(node.target, torch._ops.OpOverload):
        return bool(node.op == "call_function")
    returns = node.target._schema.returns
    return node.target is torch.ops.aten._unsafe_view.default or any(r.alias_info for r in returns)


def leaving_nodes(graph: torch.fx.Graph) -> set[Node]:
    """Those whose memory the graph returns."""
    leaving: set[Node] = set()
    for node in reversed(graph.nodes):
        if node.op == "output" or (node in leaving and may_alias(node)):
            leaving.update(node.all_input_nodes)
    return leaving


def insert(before: Node, op: Any, *arguments: Any, **keywords: Any) -> Node:
    with before.graph.inserting_before(before):
        node: Node = before.graph.call_function(op, arguments, keywords)
    with enable_python_dispatcher():
        value = op(*torch.fx.map_arg(arguments, lambda each: each.meta["val"]), **keywords)
    node.meta = {key: before.meta[key] for key in _INHERITED if key in before.meta}
    # PyTorch 2.8 tells a tensor by the second key.
    node.meta |= {"val": value, "tensor_meta": None}
    return node


def replace(node: Node, by: Node) -> None:
    node.replace_all_uses_with(by)
    node.graph.erase_node(node)


def replace_by_items(nodes: list[Node], call: Node) -> None:
    """Their users get the items of the call's result instead."""
    for index, node in enumerate(nodes):
        item = call.graph.call_function(operator.getitem, (call, index))
        item.meta["val"] = node.meta.get("val")
        node.replace_all_uses_with(item)
