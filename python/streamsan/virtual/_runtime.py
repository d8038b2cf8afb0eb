"""Loads the stand-in runtime, which must happen before PyTorch is imported."""

import ctypes
import os
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from streamsan import _adapter, _native
from streamsan._import_hooks import after_import
from streamsan.virtual import _nccl

_libraries: list[ctypes.CDLL] = []


def is_active() -> bool:
    """Whether this process runs on the virtual GPU."""
    return bool(_libraries)


def load(adapter: Path | None = None) -> None:
    adapter = adapter or _adapter.provide(_adapter.CHECKER)
    for name in ("virtual_cuda", "virtual_nvml"):
        _libraries.append(_adapter.load(adapter, name, os.RTLD_GLOBAL))
    _libraries.append(_nccl.load())
    # TorchScript would compile fused GPU kernels.
    os.environ["PYTORCH_TENSOREXPR"] = "0"
    after_import("triton.runtime.jit", _refuse_triton_kernels)
    after_import("triton.runtime.autotuner", _refuse_triton_autotuning)
    after_import("cupy", _refuse_cupy)


def _refuse_triton_kernel(kernel: Any, *_arguments: Any, **_named: Any) -> NoReturn:
    while hasattr(kernel, "fn"):
        kernel = kernel.fn
    problem = (
        f"the virtual GPU cannot run the Triton kernel {kernel.__name__}: "
        "wrap it in a custom op, and give that a streamsan.virtual.stand_in"
    )
    _native.add_problem(problem)
    _native.note_refused_work(kernel.__name__)
    raise NotImplementedError(f"streamsan: {problem}")


def _refuse_triton_kernels(jit: ModuleType) -> None:
    jit.JITFunction.run = _refuse_triton_kernel


def _refuse_triton_autotuning(autotuner: ModuleType) -> None:
    autotuner.Autotuner.run = _refuse_triton_kernel


def _refuse_cupy(_cupy: ModuleType) -> None:
    _native.note_refused_work("CuPy")
    # An ImportError lets the libraries that can do without CuPy go on.
    raise ImportError("streamsan: the virtual GPU cannot run CuPy", name="cupy")
