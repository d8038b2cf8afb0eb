"""The steps of SyncBatchNorm. Statistics have one value per channel, which is dimension 1."""

import torch
from torch import Tensor


def _per_channel(statistic: Tensor, values: Tensor) -> Tensor:
    return statistic.view(-1, *[1] * (values.dim() - 2))


def _channel_sums(values: Tensor) -> Tensor:
    return values.transpose(0, 1).flatten(1).sum(1)


def stats(values: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    rows = values.transpose(0, 1).flatten(1).to(torch.promote_types(values.dtype, torch.float32))
    variance, mean = torch.var_mean(rows, 1, correction=0)
    return mean, torch.rsqrt(variance + eps)


def gather_stats(
    _values: Tensor,
    means: Tensor,
    scales: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor,
) -> tuple[Tensor, Tensor]:
    total = counts.sum()
    shares = (counts / total).view(-1, 1)
    mean = (means * shares).sum(0)
    variance = ((scales**-2 - eps + (means - mean) ** 2) * shares).sum(0)
    for running, value in ((running_mean, mean), (running_var, variance * total / (total - 1))):
        if running is not None:
            running.lerp_(value.to(running.dtype), momentum)
    return mean, torch.rsqrt(variance + eps)


def normalize(
    values: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    scale: Tensor,
    _eps: float,
) -> Tensor:
    factor = scale if weight is None else scale * weight
    shift = -mean * factor + (0 if bias is None else bias)
    return (values * _per_channel(factor, values) + _per_channel(shift, values)).to(values.dtype)


def backward_sums(
    grad: Tensor, values: Tensor, mean: Tensor, scale: Tensor, weight: Tensor | None, *_wanted: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    plain = _channel_sums(grad.to(mean.dtype))
    centred = _channel_sums(grad * (values - _per_channel(mean, values)))
    dtype = mean.dtype if weight is None else weight.dtype
    return plain, centred, (centred * scale).to(dtype), plain.to(dtype, copy=True)


def backward(
    grad: Tensor,
    values: Tensor,
    mean: Tensor,
    scale: Tensor,
    weight: Tensor | None,
    plain_sum: Tensor,
    centred_sum: Tensor,
    counts: Tensor,
) -> Tensor:
    total = counts.sum()
    slope = _per_channel(centred_sum * scale**2 / total, values)
    along = _per_channel(plain_sum / total, values) + (values - _per_channel(mean, values)) * slope
    factor = scale if weight is None else scale * weight
    return ((grad - along) * _per_channel(factor, values)).to(values.dtype)
