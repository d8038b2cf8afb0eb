"""Replaces the groups of an FX graph of ATen ops by calls of the fuser."""

import collections
from typing import Any, NamedTuple

import torch
from torch.fx import Node

from streamsan import _fusion
from streamsan.fusion._nodes import is_item, replace_by_items
from streamsan.fusion._rewrites import hoist_sizes_and_constants, skip_aliases
from streamsan.fusion._translation import FUSIBLE_ROLES, Translation, device_of, role_of, stages_of

GROUP_KEY = "streamsan_group"  # in the meta of a node that calls one


class LikelyCall(NamedTuple):
    group: int
    sketches: list[Any]
    device: int


def fuse_graph(graph: torch.fx.Graph) -> list[LikelyCall]:
    skip_aliases(graph)
    hoist_sizes_and_constants(graph)
    nodes = list(graph.nodes)
    stages = stages_of(nodes)
    if not any(is_group for _, is_group in stages):
        return []
    counts = collections.Counter(node for members, _ in stages for node in members)
    outputs = [_outputs_of(members, counts) if is_group else [] for members, is_group in stages]
    end, gone, calls = nodes[-1], set(nodes), []
    replaced = {node for each in outputs for node in each}
    for (members, is_group), results in zip(stages, outputs, strict=True):
        if is_group and results:
            with graph.inserting_before(end):
                calls.append(_insert_group(members, results))
        elif not is_group and members[0] not in replaced:
            gone.remove(members[0])
            if members[0] is not end:
                end.prepend(members[0])
    for node in reversed(nodes):
        if node in gone:
            graph.erase_node(node)
    return calls


def _outputs_of(members: list[Node], stage_counts: dict[Node, int]) -> list[Node]:
    """The results of its ops that other stages use. Views of them are made outside."""
    inside = set(members)

    def is_outside(node: Node) -> bool:
        return stage_counts[node] > (node in inside)

    outputs: list[Node] = []
    for node in members:
        if role_of(node) not in FUSIBLE_ROLES:
            continue
        if isinstance(node.meta.get("val"), list | tuple):
            outputs += filter(is_outside, node.users)
        elif any(map(is_outside, node.users)):
            outputs.append(node)
    return outputs


def _insert_group(members: list[Node], outputs: list[Node]) -> LikelyCall:
    translation = Translation([*members, *filter(is_item, outputs)])
    group = translation.graph.register(*(translation.values[output] for output in outputs))
    caller = _fusion.caller_for_compiled_graph(group.id)
    call = members[0].graph.call_function(caller, tuple(translation.inputs))
    call.meta[GROUP_KEY] = group.id
    replace_by_items(outputs, call)
    return LikelyCall(group.id, translation.sketches(), device_of(outputs[0].meta["val"]).index)
