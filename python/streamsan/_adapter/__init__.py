"""The adapter: the libraries that are compiled against one build of PyTorch.

It comes from the package if that has one for the installed PyTorch, and else from a cache, where
each library is built when it is first needed.
"""

import ctypes
import os
from collections.abc import Sequence
from pathlib import Path

from streamsan._adapter import cache, layout, pytorch
from streamsan._adapter.pytorch import PyTorch
from streamsan._errors import StreamsanError

# What checking needs. The self-test runs on the virtual GPU, so a real one needs all of it too.
CHECKER = ("torch", "virtual_cuda", "virtual_ops", "virtual_nvml")
EVERYTHING = (*CHECKER, "ops", "fusion")


def require_torch() -> PyTorch:
    torch = pytorch.find()
    if torch is None:
        raise StreamsanError("PyTorch is not installed: install it with pip install torch")
    if obstacle := torch.obstacle():
        raise StreamsanError(obstacle)
    return torch


def cached_folder(torch: PyTorch) -> Path:
    return cache.root() / f"{torch.build}-{layout.source_digest()}"


def missing(libraries: Sequence[str]) -> list[str]:
    """Those that would have to be built first."""
    torch = require_torch()
    if layout.shipped_folder(torch.build):
        return []
    folder = cached_folder(torch)
    return [name for name in libraries if not cache.is_whole(folder / layout.file_name(name))]


def provide(libraries: Sequence[str]) -> Path:
    """Return the folder that has them."""
    torch = require_torch()
    folder = layout.shipped_folder(torch.build) or cached_folder(torch)
    if not (names := missing(libraries)):
        return folder
    from streamsan._adapter import compiler

    is_damaged = any(os.path.exists(folder / layout.file_name(n)) for n in names)
    state = "is damaged, and must be built again" if is_damaged else "must be built"
    with (
        cache.writing(f"the adapter for PyTorch {torch.version} {state}"),
        cache.locked(folder, "build", f"building the adapter for PyTorch {torch.version}"),
    ):
        if names := missing(libraries):  # another process may have built them meanwhile
            if is_damaged:
                cache.say("the adapter in the cache is damaged, and is built again")
            compiler.build(torch, names, folder)
    return folder


def load(folder: Path, library: str, mode: int = os.RTLD_LOCAL) -> ctypes.CDLL:
    """It stays loaded. What it links of PyTorch's must be loaded already."""
    try:
        return ctypes.CDLL(str(folder / layout.file_name(library)), mode)
    except OSError as error:
        remedy = "reinstall streamsan" if folder.is_relative_to(layout.PACKAGE) else "delete it"
        raise StreamsanError(f"the adapter in {folder} does not load ({error}): {remedy}") from None
