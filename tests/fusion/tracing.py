"""A function of `(ops, *inputs)` calls `ops.add(x, y)` and so on, and runs eagerly or fused."""

import functools

import torch

from streamsan import fusion

# The first parameter that has only a name, and its place.
KEYWORDS = dict.fromkeys(["add", "sub"], (2, "alpha")) | {
    "div": (2, "rounding_mode"),
    "_to_copy": (1, "dtype"),
    "clone": (1, "memory_format"),
    "gelu": (1, "approximate"),
    "gelu_backward": (2, "approximate"),
}


class EagerOps:
    def __getattr__(self, name):
        place, keyword = KEYWORDS.get(name, (99, None))

        def call(*arguments):
            if name == "rsub" and len(arguments) > 2:
                return torch.rsub(*arguments[:2], alpha=arguments[2])
            named = {keyword: arguments[place]} if len(arguments) > place else {}
            return getattr(torch.ops.aten, name)(*arguments[:place], **named)

        return call

    def result(self, results, index):
        return results[index]


class GraphOps:
    def __init__(self):
        self.graph = fusion.Graph()

    def __getattr__(self, name):
        return functools.partial(self.graph.call, name)

    def result(self, value, index):
        return value.result(index)


def listed(outputs):
    return list(outputs) if isinstance(outputs, list | tuple) else [outputs]


def eager(function, *inputs):
    return listed(function(EagerOps(), *inputs))


def group_of(function, count):
    ops = GraphOps()
    return ops.graph.register(*listed(function(ops, *(ops.graph.input() for _ in range(count)))))


def fused(function, *inputs):
    before = fusion.counters()["fused_calls"]
    outputs = group_of(function, len(inputs))(*inputs)
    assert fusion.counters()["fused_calls"] == before + 1
    return list(outputs)


def type_of(tensor):
    return tensor.dtype, tuple(tensor.shape), tensor.stride()


def used_strides(tensor):
    return [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]


def ulps(got, expected):
    """The largest distance in units of the last place. NaN equals NaN, and -0 is 1 from 0."""
    if not expected.is_floating_point():
        return int((got != expected).any())
    if not torch.equal(got.isnan(), expected.isnan()):
        return float("inf")
    integer = {2: torch.int16, 4: torch.int32, 8: torch.int64}[got.itemsize]

    def ordinal(tensor):
        bits = tensor[~expected.isnan()].view(integer).long()
        return torch.where(bits < 0, torch.iinfo(integer).min - bits - 1, bits)

    distances = (ordinal(got) - ordinal(expected)).abs()
    return int(distances.max()) if distances.numel() else 0
