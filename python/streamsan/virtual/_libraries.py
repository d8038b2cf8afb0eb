"""Loads the stand-ins for NCCL and NVRTC, which then answer to the real libraries' names."""

import ctypes
import functools
import os
from pathlib import Path
from typing import Any

from streamsan import _adapter
from streamsan._adapter import layout, pytorch


@functools.cache
def load() -> None:
    load_nccl()
    torch = pytorch.find()
    if torch is not None and torch.cuda:
        _load_nvrtc(torch.cuda_major)


def _beside_pytorch(soname: str) -> Path | None:
    torch = pytorch.find()
    return next(torch.folder.parent.glob(f"nvidia/*/lib/{soname}"), None) if torch else None


@functools.cache
def load_nccl() -> ctypes.CDLL:
    stand_in = _adapter.load(layout.PACKAGE, "virtual_nccl", os.RTLD_GLOBAL)
    # Behind it, the real one gives its version, and any newer function that PyTorch links.
    if real := _beside_pytorch("libnccl.so.2"):
        ctypes.CDLL(str(real), os.RTLD_GLOBAL)
    _redirect_paths("libnccl.so", "libnccl.so.2")
    return stand_in


def _load_nvrtc(major: str) -> None:
    soname = f"libnvrtc.so.{major}"
    if real := _beside_pytorch(soname):
        stand_in = _adapter.load(layout.PACKAGE, f"virtual_nvrtc{major}", os.RTLD_GLOBAL)
        stand_in.streamsan_use_nvrtc(os.fsencode(real))
        _redirect_paths(soname, soname)
    # PyTorch would keep our PTX where a GPU looks for machine code, and the other way round.
    os.environ["USE_PYTORCH_KERNEL_CACHE"] = "0"


def _redirect_paths(prefix: str, soname: str) -> None:
    """A program that loads the library by its path would get the real one."""
    open_library = vars(ctypes)["_dlopen"]

    def open_stand_in(name: Any, *mode: int) -> Any:
        is_real = name and os.path.basename(os.fsdecode(name)).startswith(prefix)
        return open_library(soname if is_real else name, *mode)

    vars(ctypes)["_dlopen"] = open_stand_in
