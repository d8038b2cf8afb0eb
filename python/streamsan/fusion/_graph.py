from typing import Any, NamedTuple

import torch

from streamsan import _fusion

# As ScalarType numbers them.
DTYPES = {
    torch.int32: 3,
    torch.int64: 4,
    torch.float16: 5,
    torch.float32: 6,
    torch.float64: 7,
    torch.bool: 11,
    torch.bfloat16: 15,
}
ENUMERATIONS = DTYPES | {
    torch.strided: 0,
    torch.contiguous_format: 0,
    torch.preserve_format: 1,
    torch.channels_last: 2,
    torch.channels_last_3d: 3,
}


class TensorType(NamedTuple):
    dtype: torch.dtype
    sizes: tuple[int, ...]
    strides: tuple[int, ...]


class Explanation(NamedTuple):
    outputs: list[TensorType]
    kernels: list[str]


class Group:
    """A registered graph. Calling it gives a tuple of tensors. Equal graphs have one `id`."""

    def __init__(self, group: int) -> None:
        self.id = group
        self._function = _fusion.caller_of(group)

    def __call__(self, *inputs: Any) -> tuple[torch.Tensor, ...]:
        return self._function(*inputs)

    def explain(self, *inputs: Any, architecture: int = 90, compile: bool = False) -> Explanation:
        """What a call would make and launch. CPU tensors with dimensions stand for CUDA ones.

        `compile` also puts the kernels in the caches. Neither needs a GPU. Raises Unfusible.
        """
        outputs, kernels = _fusion.explain(self.id, list(inputs), architecture, bool(compile))
        dtypes = {number: dtype for dtype, number in DTYPES.items()}
        return Explanation(
            [TensorType(dtypes[n], tuple(a), tuple(b)) for n, a, b in outputs], kernels
        )


class Graph:
    """ATen ops on inputs whose types and shapes come with each call."""

    def __init__(self) -> None:
        self.native = _fusion.Graph()

    def input(self) -> _fusion.Value:
        return self.native.input()

    def call(self, op: str, *arguments: Any) -> _fusion.Value:
        """Add an op, with its arguments in the order of its schema. Raises Unfusible."""
        return self.native.call(op, [self._argument(each) for each in arguments])

    def _argument(self, value: Any) -> Any:
        if not isinstance(value, list | tuple):
            is_value = isinstance(value, _fusion.Value)
            return value if is_value else native_constant(value, ENUMERATIONS)
        if all(isinstance(item, int) for item in value):
            return [int(native_constant(item, {})) for item in value]
        return self.call("list", *value)

    def register(self, *outputs: _fusion.Value) -> Group:
        for output in outputs:
            self.native.output(output)
        return Group(_fusion.register_graph(self.native))


def native_constant(value: Any, enumerations: dict[Any, int]) -> Any:
    """Raises Unfusible for a value that C++ has no counterpart of."""
    if (
        isinstance(value, torch.dtype | torch.layout | torch.memory_format)
        and value in enumerations
    ):
        return enumerations[value]
    if type(value) is int and not -(2**63) <= value < 2**63:
        raise _fusion.Unfusible(f"{value} is too large for an argument")
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise _fusion.Unfusible(f"the fuser takes no argument like {value!r}")
