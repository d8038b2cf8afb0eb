"""From FX nodes to the fuser's graphs, and what the fuser can do with each node."""

import enum
import math
from typing import Any

import torch
from torch.fx import Node

from streamsan import _fusion
from streamsan.fusion._graph import DTYPES, Graph
from streamsan.fusion._nodes import NUMBERS, bytes_of, hint, is_item, is_random

aten = torch.ops.aten
_COPIES = (aten._to_copy.default, aten.clone.default, aten.constant_pad_nd.default)
# Keys in a node's meta, which the forward and backward graphs inherit from the joint one.
_ROLE_KEY = "streamsan_role"
_SKETCH_KEY = "streamsan_sketch"


class Role(enum.IntEnum):
    """As in partition.h."""

    FUSIBLE = 0
    OPAQUE = 1
    BARRIER = 2
    VIEW = 3
    COPY = 5


FUSIBLE_ROLES = (Role.FUSIBLE, Role.COPY)


def stages_of(nodes: list[Node]) -> list[tuple[list[Node], bool]]:
    """Each is its nodes, and whether they are a group. Operands that are not listed are ignored."""
    places = {node: place for place, node in enumerate(nodes)}
    candidates = [
        (
            role_of(node),
            [places[each] for each in node.all_input_nodes if each in places],
            bytes_of(node.meta.get("val")),
            is_random(node),
        )
        for node in nodes
    ]
    stages = _fusion.partition(candidates)
    return [([nodes[place] for place in members], is_group) for members, is_group in stages]


def role_of(node: Node) -> Role:
    if is_item(node):
        maker = node.args[0]
        is_free = isinstance(maker.target, torch._ops.OpOverload)
        return (
            Role.VIEW if is_free and role_of(maker) in (*FUSIBLE_ROLES, Role.VIEW) else Role.OPAQUE
        )
    if not isinstance(node.target, torch._ops.OpOverload):
        module = getattr(node.target, "__module__", "")
        is_plain = node.op != "call_function" or module in ("_operator", "torch")
        return Role.OPAQUE if is_plain else Role.BARRIER
    if _ROLE_KEY not in node.meta:
        node.meta[_ROLE_KEY] = _role_of_op(node)
    return Role(node.meta[_ROLE_KEY])


def _role_of_op(node: Node) -> int:
    if node.target._schema.is_mutable or not node.target._schema.returns:
        return int(Role.BARRIER)
    try:
        is_tuple = isinstance(node.meta.get("val"), list | tuple)
        if is_tuple and not all(map(is_item, node.users)):
            return int(Role.OPAQUE)
        translation = Translation([node, *node.users] if is_tuple else [node])
        for result in node.users if is_tuple else [node]:
            if result.users:
                translation.graph.native.output(translation.values[result])
        if not _fusion.looks_fusible(translation.graph.native, translation.sketches()):
            return int(Role.OPAQUE)
    except _fusion.Unfusible:
        return int(Role.OPAQUE)
    if _fusion.is_view(_name_of(node)):
        return int(Role.VIEW)
    return int(Role.COPY if node.target in _COPIES else Role.FUSIBLE)


def device_of(tensor: torch.Tensor) -> torch.device:
    """A fake tensor's `device` takes a round through the dispatcher."""
    return getattr(tensor, "fake_device", None) or tensor.device


def _sketch(value: Any) -> Any:
    """What a call is likely to give for it."""
    if isinstance(value, NUMBERS):
        return hint(value)
    if isinstance(value, torch.Tensor):
        kind = device_of(value).type
        is_reachable = kind == "cuda" or (kind == "cpu" and value.dim() == 0)
        is_plain = value.layout == torch.strided and not value.is_neg() and not value.is_nested
        if is_reachable and is_plain and value.dtype in DTYPES:
            alignment = math.gcd(hint(value.storage_offset()) * value.dtype.itemsize, 16)
            sizes, strides = [*map(hint, value.shape)], [*map(hint, value.stride())]
            return DTYPES[value.dtype], sizes, strides, alignment, kind == "cuda"
    raise _fusion.Unfusible("it takes a value that no kernel can")


def _name_of(node: Node) -> str:
    return f"{node.target._schema.name}.{node.target._overloadname}"


class Translation:
    def __init__(self, members: list[Node]) -> None:
        self.graph = Graph()
        self.inputs: list[Node] = []
        self.values: dict[Node, _fusion.Value] = {}
        for node in members:
            if is_item(node):
                self.values[node] = self.values[node.args[0]].result(node.args[1])
            else:
                arguments = map(self._argument, _arguments_of(node))
                self.values[node] = self.graph.call(_name_of(node), *arguments)

    def sketches(self) -> list[Any]:
        for node in self.inputs:
            if _SKETCH_KEY not in node.meta:
                node.meta[_SKETCH_KEY] = _sketch(node.meta.get("val"))
        return [node.meta[_SKETCH_KEY] for node in self.inputs]

    def _argument(self, given: Any) -> Any:
        if isinstance(given, list | tuple):
            return [*map(self._argument, given)]
        if not isinstance(given, Node):
            return given
        if given not in self.values:
            self.inputs.append(given)
            self.values[given] = self.graph.input()
        return self.values[given]


def _arguments_of(node: Node) -> list[Any]:
    parameters = node.target._schema.arguments[len(node.args) :]
    named = dict(node.kwargs)
    first = node.args[0].meta.get("val") if node.args and isinstance(node.args[0], Node) else None
    if (
        "device" in named
        and isinstance(first, torch.Tensor)
        and named["device"] == device_of(first)
    ):
        del named["device"]
    return [*node.args, *(named.get(each.name, each.default_value) for each in parameters)]
