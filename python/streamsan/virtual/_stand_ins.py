"""CPU versions of the ops that PyTorch runs only for CUDA tensors, or runs differently there."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from streamsan.virtual import _attention, _recurrent, _sync_batch_norm


def dropout(
    values: Tensor, p: float, train: bool | None, *, generator: torch.Generator | None = None
) -> tuple[Tensor, Tensor]:
    if train is False:
        return values.clone(), torch.ones_like(values, dtype=torch.bool)
    factors = torch.empty_like(values).bernoulli_(1 - p, generator=generator)
    kept = factors.bool()
    return factors.mul_(1 / (1 - p) if p < 1 else 0).mul_(values), kept


def _precise(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32))


def rms_norm(
    values: Tensor, shape: list[int], weight: Tensor | None, eps: float | None
) -> tuple[Tensor, Tensor]:
    precise = _precise(values).contiguous()  # as CUDA's results are
    mean_square = precise.square().mean(list(range(-len(shape), 0)), keepdim=True)
    scale = torch.rsqrt(mean_square + (torch.finfo(precise.dtype).eps if eps is None else eps))
    normed = precise * scale
    return (normed if weight is None else normed * weight).to(values.dtype), scale


def rms_norm_backward(
    grad: Tensor,
    values: Tensor,
    shape: list[int],
    scale: Tensor,
    weight: Tensor | None,
    wanted: list[bool],
) -> tuple[Tensor | None, Tensor | None]:
    grad = grad.contiguous()
    normed = _precise(values).contiguous() * scale
    weighted = _precise(grad) if weight is None else _precise(grad) * weight
    along = (weighted * normed).mean(list(range(-len(shape), 0)), keepdim=True)
    grad_values = ((weighted - normed * along) * scale).to(values.dtype) if wanted[0] else None
    if weight is None or not wanted[1]:
        return grad_values, None
    return grad_values, (grad * normed).sum_to_size(shape).to(weight.dtype)


def _with_result_type(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def product(*arguments: Any, **scales: Any) -> Tensor:
        *factors, dtype = arguments
        return op(*(factor.to(dtype) for factor in factors), **scales)

    return product


STAND_INS: dict[str, Callable[..., Any]] = {
    "aten::native_dropout": dropout,
    "aten::_fused_rms_norm": rms_norm,
    "aten::_fused_rms_norm_backward": rms_norm_backward,
    "aten::mm.dtype": _with_result_type(torch.mm),
    "aten::bmm.dtype": _with_result_type(torch.bmm),
    "aten::addmm.dtype": _with_result_type(torch.addmm),
    "aten::baddbmm.dtype": _with_result_type(torch.baddbmm),
    "aten::batch_norm_stats": _sync_batch_norm.stats,
    "aten::batch_norm_gather_stats_with_counts": _sync_batch_norm.gather_stats,
    "aten::batch_norm_elemt": _sync_batch_norm.normalize,
    "aten::batch_norm_backward_reduce": _sync_batch_norm.backward_sums,
    "aten::batch_norm_backward_elemt": _sync_batch_norm.backward,
    "aten::_thnn_fused_lstm_cell": _recurrent.lstm_cell,
    "aten::_thnn_fused_lstm_cell_backward_impl": _recurrent.lstm_cell_backward,
    "aten::_thnn_fused_gru_cell": _recurrent.gru_cell,
    "aten::_thnn_fused_gru_cell_backward": _recurrent.gru_cell_backward,
    "aten::_scaled_dot_product_efficient_attention": _attention.efficient,
    "aten::_scaled_dot_product_efficient_attention_backward": _attention.efficient_backward,
    "aten::_scaled_dot_product_flash_attention": _attention.flash,
    "aten::_scaled_dot_product_flash_attention_backward": _attention.flash_backward,
}
