"""The fused attention ops, by the CPU's flash attention."""

from typing import Any

import torch
from torch import Tensor

_forward = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
_backward = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward


def _no_random_state() -> Tensor:
    return torch.zeros((), dtype=torch.int64)


def efficient(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    _compute_log_sumexp: bool,
    dropout: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
) -> tuple[Tensor, ...]:
    results = _forward(query, key, value, dropout, is_causal, attn_mask=bias, scale=scale)
    return *results, _no_random_state(), _no_random_state()


def efficient_backward(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    output: Tensor,
    log_sumexp: Tensor,
    _seed: Tensor,
    _offset: Tensor,
    dropout: float,
    wanted: list[bool],
    is_causal: bool = False,
    *,
    scale: float | None = None,
) -> tuple[Tensor | None, ...]:
    if wanted[3]:
        raise NotImplementedError("streamsan: the virtual GPU has no gradient for this op's bias")
    saved = query, key, value, output, log_sumexp
    return *_backward(grad, *saved, dropout, is_causal, attn_mask=bias, scale=scale), None


def flash(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float = 0.0,
    is_causal: bool = False,
    _return_debug_mask: bool = False,
    *,
    scale: float | None = None,
) -> tuple[Any, ...]:
    results = _forward(query, key, value, dropout, is_causal, scale=scale)
    lengths = None, None, query.size(2), key.size(2)
    return *results, *lengths, _no_random_state(), _no_random_state(), query.new_empty(0)


def flash_backward(grad: Tensor, *arguments: Any, scale: float | None = None) -> tuple[Tensor, ...]:
    saved, (dropout, is_causal) = arguments[:5], arguments[9:11]
    return tuple(_backward(grad, *saved, dropout, is_causal, scale=scale))
