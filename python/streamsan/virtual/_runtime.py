"""Loads the stand-in runtime, which must happen before PyTorch is imported."""

import ctypes
import os
from pathlib import Path
from types import ModuleType

from streamsan import _adapter, _native
from streamsan._adapter import layout
from streamsan._import_hooks import after_import
from streamsan.virtual import _libraries, _triton

_loaded: list[ctypes.CDLL] = []


def is_active() -> bool:
    """Whether this process runs on the virtual GPU."""
    return bool(_loaded)


def load(adapter: Path | None = None) -> None:
    adapter = adapter or _adapter.provide(_adapter.CHECKER)
    _adapter.load(layout.PACKAGE, "executor")
    for name in ("virtual_cuda", "virtual_nvml"):
        _loaded.append(_adapter.load(adapter, name, os.RTLD_GLOBAL))
    _libraries.load()
    # TorchScript would compile fused GPU kernels.
    os.environ["PYTORCH_TENSOREXPR"] = "0"
    _triton.prepare(adapter)
    after_import("cupy", _refuse_cupy)


def _refuse_cupy(_cupy: ModuleType) -> None:
    _native.note_refused_work("CuPy")
    # An ImportError lets the libraries that can do without CuPy go on.
    raise ImportError(
        "streamsan: the virtual GPU cannot run CuPy, which has a CUDA runtime linked into it",
        name="cupy",
    )
