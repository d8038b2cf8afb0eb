"""The fused attention ops, by the CPU's flash attention as far as that goes."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

_aten = torch.ops.aten


@dataclasses.dataclass
class _Attention:
    query: Tensor
    key: Tensor
    value: Tensor
    bias: Tensor | None
    dropout: float
    is_causal: bool
    scale: float | None
    seed: Tensor

    def forward(self) -> tuple[Tensor, Tensor]:
        """The output, and the logarithm of each softmax's sum."""
        if self._is_plain():
            forward = _aten._scaled_dot_product_flash_attention_for_cpu
            results = forward(self.query, self.key, self.value, **self._plain_options())
            return results[0], results[1]
        scores = self._scores()
        weights = _aten._safe_softmax(scores, -1) * self._kept(scores)
        return weights @ self._for_each_head(self.value), scores.logsumexp(-1)

    def backward(
        self, grad: Tensor, output: Tensor, log_sums: Tensor, wants_bias: bool = False
    ) -> list[Tensor]:
        if self._is_plain() and not wants_bias:
            backward = _aten._scaled_dot_product_flash_attention_for_cpu_backward
            saved = self.query, self.key, self.value, output, log_sums[..., : self.query.size(2)]
            return list(backward(grad, *saved, **self._plain_options()))
        grad, weights = grad.float(), _aten._safe_softmax(self._scores(), -1)
        kept = self._kept(weights)
        of_weights = grad @ self._for_each_head(self.value).mT * kept
        of_scores = weights * (of_weights - (of_weights * weights).sum(-1, keepdim=True))
        of_query = of_scores @ self._for_each_head(self.key) * self._scale()
        of_key = of_scores.mT @ self.query.float() * self._scale()
        of_value = (weights * kept).mT @ grad
        shared = [each.unflatten(1, (self.key.size(1), -1)).sum(2) for each in (of_key, of_value)]
        if self.bias is None:
            return [of_query, *shared]
        return [of_query, *shared, of_scores.sum_to_size(self.bias.shape)]

    def _is_plain(self) -> bool:
        return self.dropout == 0 and self.query.shape[1::2] == self.value.shape[1::2]

    def _plain_options(self) -> dict[str, Any]:
        options = {"is_causal": self.is_causal, "attn_mask": self.bias, "scale": self.scale}
        return options | {"dropout_p": 0.0}

    def _scale(self) -> float:
        return float(self.query.size(3) ** -0.5 if self.scale is None else self.scale)

    def _for_each_head(self, shared: Tensor) -> Tensor:
        return shared.float().repeat_interleave(self.query.size(1) // shared.size(1), 1)

    def _scores(self) -> Tensor:
        scores = self.query.float() @ self._for_each_head(self.key).mT * self._scale()
        if self.is_causal:
            scores += torch.full(scores.shape[2:], -torch.inf).triu(1)
        return scores if self.bias is None else scores + self.bias

    def _kept(self, like: Tensor) -> Tensor | float:
        """The seed gives the backward pass the same dropout."""
        if self.dropout in (0, 1):
            return 1 - self.dropout
        generator = torch.Generator().manual_seed(int(self.seed.flatten()[0].long()))
        kept = torch.empty(like.shape).bernoulli_(1 - self.dropout, generator=generator)
        return kept / (1 - self.dropout)


def _new_seed(generator: torch.Generator | None) -> Tensor:
    return torch.randint(1 << 62, (), generator=generator)


def _laid_out(op: Any, arguments: Sequence[Any], results: Sequence[Any]) -> tuple[Any, ...]:
    """Compiled code counts on the sizes and strides of a GPU's results, which are padded."""

    def on_meta(given: Any) -> Any:
        if not isinstance(given, Tensor):
            return given
        return torch.empty_strided(given.shape, given.stride(), dtype=given.dtype, device="meta")

    def like(model: Any, result: Any) -> Any:
        if not isinstance(model, Tensor):
            return model
        own = torch.empty_strided(model.shape, model.stride(), dtype=model.dtype)
        if result is None or own.numel() == 0:
            return own.zero_()
        own[tuple(map(slice, result.shape))] = result
        return own

    models = op(*map(on_meta, arguments))
    return tuple(map(like, models, [*results, *[None] * len(models)]))


def efficient(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    compute_log_sums: bool,
    dropout: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    generator: torch.Generator | None = None,
) -> tuple[Any, ...]:
    seed = _new_seed(generator)
    results = _Attention(query, key, value, bias, dropout, is_causal, scale, seed).forward()
    arguments = query, key, value, bias, compute_log_sums
    return _laid_out(_aten._scaled_dot_product_efficient_attention, arguments, [*results, seed])


def efficient_backward(*arguments: Any, scale: float | None = None) -> tuple[Any, ...]:
    grad, query, key, value, bias, output, log_sums, seed, _, dropout, wanted = arguments[:11]
    attention = _Attention(query, key, value, bias, dropout, any(arguments[11:]), scale, seed)
    results = attention.backward(grad, output, log_sums, wanted[3])
    return _laid_out(_aten._scaled_dot_product_efficient_attention_backward, arguments, results)


def flash(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float = 0.0,
    is_causal: bool = False,
    _return_debug_mask: bool = False,
    *,
    scale: float | None = None,
    generator: torch.Generator | None = None,
) -> tuple[Any, ...]:
    seed = _new_seed(generator)
    results = _Attention(query, key, value, None, dropout, is_causal, scale, seed).forward()
    op = _aten._scaled_dot_product_flash_attention
    return _laid_out(op, (query, key, value), [*results, *[None] * 4, seed])


def flash_backward(*arguments: Any, scale: float | None = None) -> tuple[Any, ...]:
    grad, query, key, value, output, log_sums = arguments[:6]
    dropout, is_causal, seed = arguments[10:13]
    attention = _Attention(query, key, value, None, dropout, is_causal, scale, seed)
    results = attention.backward(grad, output, log_sums)
    return _laid_out(_aten._scaled_dot_product_flash_attention_backward, arguments, results)
