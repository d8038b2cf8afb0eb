"""What this machine has, and what would stop a run on it."""

import importlib.util
import os
from pathlib import Path

from streamsan import _native
from streamsan._errors import StreamsanError

PACKAGE = Path(__file__).parent
LIBRARY = PACKAGE / "libstreamsan.so"
OPTIONS_VARIABLE = "STREAMSAN_OPTIONS"
INJECTION_VARIABLE = "CUDA_INJECTION64_PATH"
users_of_cupti: set[str] = set()  # beside a session
_REINSTALL = "reinstall streamsan with pip's --no-build-isolation and --no-cache-dir"


def torch_folder() -> Path | None:
    spec = importlib.util.find_spec("torch")
    return Path(spec.origin).parent if spec is not None and spec.origin else None


def cupti_path() -> str:
    """The copy that PyTorch will load too. Empty leaves the search to the loader."""
    folder = torch_folder()
    pattern = f"nvidia/*/lib/libcupti.so.{_native.CUDA_MAJOR}"
    return str(next(folder.parent.glob(pattern), "")) if folder else ""


def require_matching_torch(version: str) -> None:
    """PyTorch has no stable ABI for what we observe, so only its own release will do."""
    if version.partition("+")[0] != _native.TORCH_VERSION.partition("+")[0]:
        built = (
            f"for PyTorch {_native.TORCH_VERSION}" if _native.TORCH_VERSION else "without PyTorch"
        )
        raise StreamsanError(
            f"streamsan was built {built}, but {version} is installed: {_REINSTALL}"
        )


def require_torch() -> str:
    """Give the version of the installed PyTorch, without importing it."""
    from importlib import metadata

    folder = torch_folder()
    if folder is None:
        raise StreamsanError(f"PyTorch is not installed: install it, then {_REINSTALL}")
    if not (folder / "lib" / "libc10_cuda.so").exists():
        raise StreamsanError(
            "this is a CPU-only build of PyTorch, which has no streams to check: install the "
            f"ordinary one (pip install torch), which needs no GPU either, then {_REINSTALL}"
        )
    version = metadata.version("torch")
    require_matching_torch(version)
    return version


def require_gpu() -> tuple[int, list[str]]:
    """Give the driver's CUDA version and its devices."""
    if not _native.CUDA_MAJOR:
        raise StreamsanError(f"streamsan was built without PyTorch's CUDA headers: {_REINSTALL}")
    try:
        return _native.examine_driver()
    except RuntimeError as error:
        raise StreamsanError(
            f"{error}. To check without a GPU, use streamsan run --virtual"
        ) from None


def observe_driver() -> None:
    try:
        _native.start_observing_driver(cupti_path())
    except RuntimeError as error:
        raise StreamsanError(str(error)) from None


def observe_blocking_calls() -> None:
    """Without a GPU nothing can block, so there is nothing to do."""
    try:
        require_gpu()
    except StreamsanError:
        if _native.CUDA_MAJOR:
            return
        raise
    try:
        _native.observe_blocking_calls(cupti_path())
    except RuntimeError as error:
        raise StreamsanError(str(error)) from None
    users_of_cupti.add("sync mode")


def require_cupti() -> None:
    holder = os.environ.get(INJECTION_VARIABLE, "")
    if holder and Path(holder).name != LIBRARY.name:
        raise StreamsanError(
            f"a profiler holds CUPTI, which serves one tool at a time ({INJECTION_VARIABLE} is "
            f"{holder}): run without it, or under a plain streamsan run, which needs no CUPTI"
        )
    observe_driver()
    _native.stop_observing_driver()
