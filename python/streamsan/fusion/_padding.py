"""Pads matrix products whose rows are not aligned, for which cuBLAS has only slow kernels."""

import functools
import math

import torch
from torch.fx import Node

from streamsan.fusion._nodes import hint, insert, replace
from streamsan.fusion._translation import device_of

aten = torch.ops.aten
# The copies pay off once each element takes part in this many multiplications.
_SHORTEST_SIDE = 256
_FEWEST_MULTIPLICATIONS = 1 << 28
_NEEDED_BYTES, _BEST_BYTES = 16, 128


def pad_products(graph: torch.fx.Graph) -> None:
    padder = _Padder()
    for node in list(graph.nodes):
        if node.target in (aten.mm.default, aten.addmm.default):
            padder.pad(node)


def _amounts(node: Node) -> list[int]:
    """What to add to m, k and n, for a product of [m, k] and [k, n]."""
    left, right = (each.meta["val"] for each in node.args[-2:])
    has_tensor_cores = left.dtype in (torch.float16, torch.bfloat16) or (
        left.dtype == torch.float32 and torch.backends.cuda.matmul.allow_tf32
    )
    is_dense = left.layout == right.layout == torch.strided
    if not has_tensor_cores or not is_dense or device_of(left).type != "cuda":
        return [0, 0, 0]
    sizes = [*left.shape, right.shape[1]]
    likely = [*map(hint, sizes)]
    if min(likely) < _SHORTEST_SIDE or math.prod(likely) < _FEWEST_MULTIPLICATIONS:
        return [0, 0, 0]
    is_row_length = [_is_transposed(left), not _is_transposed(left) or _is_transposed(right), True]
    needed, best = (each // left.dtype.itemsize for each in (_NEEDED_BYTES, _BEST_BYTES))
    return [
        -size % best if counts and isinstance(size, int) and size % needed else 0
        for size, counts in zip(sizes, is_row_length, strict=True)
    ]


def _is_transposed(matrix: torch.Tensor) -> bool:
    return bool(hint(matrix.stride(0)) == 1)


class _Padder:
    """The backward pass's products share their padded operands with the forward pass's."""

    def __init__(self) -> None:
        self.padded: dict[tuple[Node, int, int], Node] = {}

    def pad(self, product: Node) -> None:
        m, k, n = _amounts(product)
        if not (m or k or n):
            return
        add = functools.partial(insert, product)
        *bias, left, right = product.args
        if bias:
            # Its sizes of one broadcast.
            shape = [1, 1, *map(hint, bias[0].meta["val"].shape)]
            bias = [self._pad(product, bias[0], m * (shape[-2] > 1), n * (shape[-1] > 1))]
        operands = self._pad(product, left, m, k), self._pad(product, right, k, n)
        result = add(product.target, *bias, *operands, **product.kwargs)
        for dimension, amount in enumerate([m, n]):
            if amount:
                result = add(aten.slice.Tensor, result, dimension, 0, -amount)
        if n:
            result = add(aten.clone.default, result, memory_format=torch.contiguous_format)
        replace(product, result)

    def _pad(self, before: Node, node: Node, rows: int, columns: int) -> Node:
        if not (rows or columns):
            return node
        if node.target is aten.t.default and node.meta["val"].dim() == 2:
            return insert(before, aten.t.default, self._pad(before, node.args[0], columns, rows))
        key = node, rows, columns
        if key not in self.padded:
            amounts = [0, columns, 0, rows] if rows else [0, columns]
            self.padded[key] = insert(before, aten.constant_pad_nd.default, node, amounts)
            if not rows:
                _sum_padded_columns(node, self.padded[key], columns)
        return self.padded[key]


def _sum_padded_columns(matrix: Node, padded: Node, amount: int) -> None:
    """A bias's gradient then comes from the kernel that pads."""
    for user in list(matrix.users):
        sums_columns = user.target is aten.sum.dim_IntList and user.args[1:2] == ([0],)
        if sums_columns and matrix.meta["val"].dim() == 2 and padded < user:
            sums = insert(user, user.target, padded, *user.args[1:], **user.kwargs)
            replace(user, insert(user, aten.slice.Tensor, sums, -1, 0, -amount))
