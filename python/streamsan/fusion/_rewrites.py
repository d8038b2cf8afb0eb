"""Rewrites of an FX graph that leave more to fuse, and less to copy."""

import collections
import itertools
from typing import Any

import torch
from torch.fx import Node

from streamsan.fusion._nodes import (
    NUMBERS,
    hint,
    insert,
    is_random,
    leaving_nodes,
    may_alias,
    replace,
)
from streamsan.fusion._translation import Role, role_of

aten = torch.ops.aten
_ALIASES = (aten.alias.default, aten.detach.default)
_CONSTANTS = (aten.scalar_tensor.default, aten.arange.default)
_IN_PLACE = {
    aten.index_copy.default: aten.index_copy_.default,
    aten.index_put.default: aten.index_put_.default,
    aten.scatter.src: aten.scatter_.src,
}
# A shorter row is simply reduced again in the backward pass.
_LONGEST_PLAIN_LOG_SOFTMAX = 1024


def skip_aliases(graph: torch.fx.Graph) -> None:
    """Autograd leaves them around saved tensors."""
    for node in reversed(graph.nodes):
        if node.target in _ALIASES and all(user.op != "output" for user in node.users):
            replace(node, node.args[0])


def hoist_sizes_and_constants(graph: torch.fx.Graph) -> None:
    """Python computes them first, so that they split no group and no call of C++."""
    early: set[Node] = set()
    known: dict[Any, Node] = {}
    last = None
    for node in list(graph.nodes):
        value = node.meta.get("val")
        expression = value.node.expr if isinstance(value, torch.SymInt) else None
        if node.target is aten.sym_size.int and expression in known:
            replace(node, known[expression])
            continue
        is_size = (
            node.op == "call_function"
            and isinstance(value, NUMBERS)
            and not isinstance(node.target, torch._ops.OperatorBase)
            and early.issuperset(node.all_input_nodes)
        )
        if node.op in ("placeholder", "get_attr") or is_size:
            if last is not None:
                last.append(node)
            early.add(last := node)
        if expression is not None:
            known.setdefault(expression, node)


def share_equal_nodes(graph: torch.fx.Graph) -> None:
    """Autocast, for one, casts an activation again for each op that takes it."""
    leaving = leaving_nodes(graph)
    written = {
        each
        for node in graph.nodes
        if role_of(node) == Role.BARRIER
        for each in node.all_input_nodes
    }
    seen: dict[Any, Node] = {}
    for node in list(graph.nodes):
        role = role_of(node)
        if role == Role.BARRIER:
            seen.clear()
        is_pure = role not in (Role.OPAQUE, Role.BARRIER) or node.target in _CONSTANTS
        if not is_pure or is_random(node) or node in leaving or node in written:
            continue
        # The text tells 0 from 0.0 and -0.0.
        key = node.target, repr(node.args), repr(node.kwargs), node.meta.get("partitioner_tag")
        if (first := seen.setdefault(key, node)) is not node:
            replace(node, first)


def expose_softmax_statistics(graph: torch.fx.Graph) -> None:
    """The backward pass can then save two numbers for each row in place of the result."""
    for node in graph.find_nodes(op="call_function", target=aten._log_softmax.default):
        x, dim, _ = node.args
        given, dtype = x.meta["val"], node.meta["val"].dtype
        is_long = (
            role_of(node) == Role.FUSIBLE and hint(given.shape[dim]) > _LONGEST_PLAIN_LOG_SOFTMAX
        )
        if not is_long or not given.is_contiguous():
            continue
        if given.dtype.itemsize < 4:
            x = insert(node, aten._to_copy.default, x, dtype=torch.float32)
        shifted = insert(node, aten.sub.Tensor, x, insert(node, aten.amax.default, x, [dim], True))
        total = insert(
            node, aten.sum.dim_IntList, insert(node, aten.exp.default, shifted), [dim], True
        )
        result = insert(node, aten.sub.Tensor, shifted, insert(node, aten.log.default, total))
        if dtype.itemsize < 4:
            result = insert(node, aten._to_copy.default, result, dtype=dtype)
        replace(node, result)


def write_inputs_in_place(graph: torch.fx.Graph) -> None:
    """AOTAutograd turns an update of an input, such as a cache, into a new tensor and a copy."""
    places = {node: place for place, node in enumerate(graph.nodes)}
    leaving = leaving_nodes(graph)
    for copy in graph.find_nodes(op="call_function", target=aten.copy_.default):
        target, update = copy.args[:2]
        if not isinstance(update, Node) or update.target not in _IN_PLACE or update in leaving:
            continue
        others = [user for user in target.users if user not in (copy, update)]
        is_last_reader = all(
            places[each] < places[update] and not may_alias(each) for each in others
        )
        read = torch.utils._pytree.tree_leaves(update.args[1:])
        if (
            target.op == "placeholder"
            and update.args[0] is target
            and target not in read
            and is_last_reader
        ):
            with graph.inserting_before(update):
                in_place = graph.call_function(_IN_PLACE[update.target], update.args, update.kwargs)
            in_place.meta["val"] = update.meta["val"]
            replace(copy, in_place)
            replace(update, in_place)


def batch_copies_to_inputs(graph: torch.fx.Graph) -> None:
    """A network with batch norms ends with three for each."""

    def is_final_copy(node: Node) -> bool:
        if node.target is not aten.copy_.default or node.users or len(node.args) != 2:
            return False
        target, source = node.args
        # A source that is new shares no memory with another copy's target.
        is_new = (
            isinstance(source, Node)
            and role_of(source) != Role.OPAQUE
            and not _aliases_input(source)
        )
        return is_new and target.op == "placeholder"

    for is_run, run in itertools.groupby(list(graph.nodes), is_final_copy):
        by_type = collections.defaultdict(list)
        for node in run if is_run else []:
            by_type[
                tuple((each.meta["val"].dtype, each.meta["val"].device) for each in node.args)
            ].append(node)
        for copies in by_type.values():
            if len(copies) == 1:
                continue
            targets, sources = zip(*(node.args for node in copies), strict=True)
            with graph.inserting_before(copies[0]):
                graph.call_function(aten._foreach_copy_.default, (list(targets), list(sources)))
            for node in copies:
                graph.erase_node(node)


def _aliases_input(node: Node) -> bool:
    return node.op == "placeholder" or (role_of(node) == Role.VIEW and _aliases_input(node.args[0]))
