"""Loads the stand-in for NCCL, which then answers to the real library's name."""

import ctypes
import functools
import os
from typing import Any

from streamsan import _adapter
from streamsan._adapter import layout, pytorch

_SONAME = "libnccl.so.2"


@functools.cache
def load() -> ctypes.CDLL:
    stand_in = _adapter.load(layout.PACKAGE, "virtual_nccl", os.RTLD_GLOBAL)
    # Behind it, the real one gives its version, and any newer function that PyTorch links.
    torch = pytorch.find()
    real = next(torch.folder.parent.glob(f"nvidia/*/lib/{_SONAME}"), None) if torch else None
    if real is not None:
        ctypes.CDLL(str(real), os.RTLD_GLOBAL)
    _redirect_paths()
    return stand_in


def _redirect_paths() -> None:
    """A program that loads NCCL by its path would get the real one."""
    open_library = vars(ctypes)["_dlopen"]

    def open_stand_in(name: Any, *mode: int) -> Any:
        is_nccl = name and os.path.basename(os.fsdecode(name)).startswith("libnccl.so")
        return open_library(_SONAME if is_nccl else name, *mode)

    vars(ctypes)["_dlopen"] = open_stand_in
