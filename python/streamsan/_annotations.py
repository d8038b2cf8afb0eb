"""What a program can tell streamsan. Both calls cost next to nothing when it is not checked."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from streamsan import _native

Stream = TypeVar("Stream")
Access = tuple[bool, int, int, str, list[tuple[int, int]]]


def name(stream: Stream, name: str) -> Stream:
    """Give a PyTorch or CuPy stream the name that reports call it by, and return the stream."""
    if not isinstance(name, str) or not name:
        raise ValueError(f"a stream's name must be a non-empty string, not {name!r}")
    _native.name_stream(*_handle_and_device(stream), name)
    return stream


def _handle_and_device(stream: Any) -> tuple[int, int]:
    if hasattr(stream, "ptr"):
        return stream.ptr, max(stream.device_id, 0)
    if getattr(getattr(stream, "device", None), "type", None) != "cuda":
        raise TypeError(f"expected a CUDA stream, not {stream!r}")
    import torch

    fields = {key: getattr(stream, key) for key in ("stream_id", "device_index", "device_type")}
    return torch.cuda.Stream(**fields).cuda_stream, stream.device_index


@contextlib.contextmanager
def declare(name: str, *, reads: Iterable[Any] = (), writes: Iterable[Any] = ()) -> Iterator[None]:
    """State the tensors or CuPy arrays that the kernels launched in this block touch."""
    opened = _native.session_is_active() and _native.open_declaration(
        name,
        [_access(array, False) for array in reads] + [_access(array, True) for array in writes],
    )
    try:
        yield
    finally:
        if opened:
            _native.close_declaration()


def _access(array: Any, written: bool) -> Access:
    if hasattr(array, "data_ptr"):
        address = array.data_ptr()
        strides = [stride * array.itemsize for stride in array.stride()]
    elif hasattr(getattr(array, "data", None), "ptr"):
        address, strides = array.data.ptr, array.strides
    else:
        raise TypeError(f"expected a tensor or a CuPy array, not {type(array).__name__}")
    shape = list(zip(array.shape, strides, strict=True))
    lowest = address + sum((size - 1) * stride for size, stride in shape if stride < 0)
    dtype = str(array.dtype).removeprefix("torch.")
    return written, lowest, array.itemsize, dtype, [(size, abs(stride)) for size, stride in shape]
