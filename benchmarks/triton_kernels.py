"""Typical Triton kernels, each with a case that gives a call of it and PyTorch's result.

The bounds of loops are constants, since Triton 3.6's interpreter takes no others with NumPy 2.4.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
import triton
import triton.language as tl

Case = tuple[Callable[[], torch.Tensor], torch.Tensor]


@triton.jit
def add_kernel(x, y, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < count) + tl.load(y + at, at < count), at < count)


@triton.jit
def softmax_kernel(x, out, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + column
    row = tl.load(x + at, column < width, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(out + at, powers / tl.sum(powers), column < width)


@triton.jit
def layer_norm_kernel(x, weight, bias, out, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    inside, at = column < width, tl.program_id(0) * width + column
    row = tl.load(x + at, inside, 0.0)
    centred = tl.where(inside, row - tl.sum(row) / width, 0.0)
    normed = centred * tl.rsqrt(tl.sum(centred * centred) / width + 1e-5)
    scaled = normed * tl.load(weight + column, inside) + tl.load(bias + column, inside)
    tl.store(out + at, scaled, inside)


@triton.jit
def matmul_kernel(a, b, out, size: tl.constexpr, BLOCK: tl.constexpr, BLOCK_K: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for first in range(0, size, BLOCK_K):
        k = first + tl.arange(0, BLOCK_K)
        left, right = (
            tl.load(a + rows * size + k[None, :]),
            tl.load(b + k[:, None] * size + columns),
        )
        total = tl.dot(left, right, total)
    tl.store(out + rows * size + columns, total)


@triton.jit
def attention_kernel(
    q, k, v, out, length: tl.constexpr, scale, BLOCK: tl.constexpr, BLOCK_D: tl.constexpr
):
    """The softmax is computed as the keys go by."""
    rows, features = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, BLOCK_D)
    head = tl.program_id(1) * length * BLOCK_D + features[None, :]
    queries = tl.load(q + head + rows[:, None] * BLOCK_D)
    largest, weight = tl.full((BLOCK,), -float("inf"), tl.float32), tl.zeros((BLOCK,), tl.float32)
    total = tl.zeros((BLOCK, BLOCK_D), tl.float32)
    for first in range(0, length, BLOCK):
        columns = first + tl.arange(0, BLOCK)
        scores = tl.dot(queries, tl.trans(tl.load(k + head + columns[:, None] * BLOCK_D))) * scale
        new_largest = tl.maximum(largest, tl.max(scores, 1))
        powers, fade = tl.exp(scores - new_largest[:, None]), tl.exp(largest - new_largest)
        values = tl.load(v + head + columns[:, None] * BLOCK_D)
        total = tl.dot(powers.to(values.dtype), values, total * fade[:, None])
        largest, weight = new_largest, weight * fade + tl.sum(powers, 1)
    tl.store(out + head + rows[:, None] * BLOCK_D, total / weight[:, None])


@triton.jit(do_not_specialize=["token"])
def paged_attention_kernel(
    qkv, keys, values, table, out, token, pages, heads: tl.constexpr, BLOCK_D: tl.constexpr
):
    """Stores a new token in a request's last page, and attends to all its pages of 16."""
    request, features = tl.program_id(0), tl.program_id(1) * BLOCK_D + tl.arange(0, BLOCK_D)
    width = heads * BLOCK_D
    own = qkv + request * 3 * width + features
    slot = (tl.load(table + request * pages + pages - 1) * 16 + token) * width + features
    tl.store(keys + slot, tl.load(own + width))
    tl.store(values + slot, tl.load(own + 2 * width))
    tl.debug_barrier()
    query = tl.load(own).to(tl.float32) / 8
    largest, weight, total = -float("inf"), 0.0, tl.zeros((BLOCK_D,), tl.float32)
    for first in range(0, pages * 16, 64):
        tokens = first + tl.arange(0, 64)
        rows = tl.load(table + request * pages + tokens // 16) * 16 + tokens % 16
        at = rows[:, None] * width + features[None, :]
        scores = tl.sum(tl.load(keys + at) * query[None, :], 1)
        new_largest = tl.maximum(largest, tl.max(scores))
        powers, fade = tl.exp(scores - new_largest), tl.exp(largest - new_largest)
        total = total * fade + tl.sum(tl.load(values + at) * powers[:, None], 0)
        largest, weight = new_largest, weight * fade + tl.sum(powers)
    tl.store(out + request * width + features, total / weight)


@triton.jit(do_not_specialize=["rounds"])
def rereading_kernel(x, rounds, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for _ in range(rounds):
        total += tl.load(x + at, volatile=True)
    tl.store(x + at, total)


def _launch(kernel, grid, out: torch.Tensor, *arguments) -> torch.Tensor:
    kernel[grid](*arguments)
    return out


def add(device: str, count: int = 1 << 22) -> Case:
    x, y, out = torch.randn(3, count, device=device)
    return lambda: _launch(
        add_kernel, (triton.cdiv(count, 1024),), out, x, y, out, count, 1024
    ), x + y


def softmax(device: str, rows: int = 2048, width: int = 1024) -> Case:
    x, out = torch.randn(2, rows, width, device=device)
    block = triton.next_power_of_2(width)
    return lambda: _launch(softmax_kernel, (rows,), out, x, out, width, block), x.softmax(1)


def layer_norm(device: str, rows: int = 2048, width: int = 1024) -> Case:
    x, out = torch.randn(2, rows, width, device=device)
    weight, bias = torch.randn(2, width, device=device)
    arguments = x, weight, bias, out, width, triton.next_power_of_2(width)
    expected = F.layer_norm(x, [width], weight, bias)
    return lambda: _launch(layer_norm_kernel, (rows,), out, *arguments), expected


def matmul(device: str, size: int = 512, dtype: torch.dtype = torch.float16) -> Case:
    a, b = (torch.randn(2, size, size, device=device) / size**0.25).to(dtype)
    out = torch.empty(size, size, device=device)
    grid = (size // 64, size // 64)
    return lambda: _launch(matmul_kernel, grid, out, a, b, out, size, 64, 32), a.float() @ b.float()


def attention(device: str, length: int = 512, dtype: torch.dtype = torch.float16) -> Case:
    q, k, v, out = torch.randn(4, 4, length, 64, device=device, dtype=dtype)
    expected = F.scaled_dot_product_attention(q.float(), k.float(), v.float())
    arguments = q, k, v, out, length, 64**-0.5, 64, 64
    return lambda: _launch(attention_kernel, (length // 64, 4), out, *arguments), expected.to(dtype)
