"""Where PyTorch's Python objects keep their C++ objects, which differs between releases."""

import ctypes
import functools
from typing import Any

from streamsan._errors import StreamsanError


@functools.cache
def object_layout() -> tuple[type, int, int]:
    """The arguments of an extension module's `set_object_layout`."""
    import torch

    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        tensor = torch.empty(0, device="cpu")
        return torch._C.TensorBase, _offset_in(tensor), _offset_in(tensor.untyped_storage())


def _offset_in(sample: Any) -> int:
    word = ctypes.sizeof(ctypes.c_size_t)
    for offset in range(0, type(sample).__basicsize__, word):
        if ctypes.c_size_t.from_address(id(sample) + offset).value == sample._cdata:
            return offset
    raise StreamsanError("this PyTorch lays out its objects in an unknown way")
