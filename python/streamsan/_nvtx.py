"""NVTX ranges around ops, for Nsight Systems."""

import contextlib
import functools
from collections.abc import Iterable, Iterator
from typing import Any

# Names for PyTorch's RecordScope.
SCOPES = {"op": 0, "backward": 1, "torchscript": 2, "user": 7}


@contextlib.contextmanager
def annotate(*, shapes: bool = False, scopes: Iterable[str] | None = None) -> Iterator[None]:
    """Put an NVTX range around each op on every thread, until the block is left.

    `shapes` adds each input's sizes and producer. `scopes` is any of "op", "backward",
    "torchscript" and "user"; the default is all. This uses no CUPTI.
    """
    ranges = open_ranges(shapes, scopes)
    try:
        yield
    finally:
        del ranges


def open_ranges(shapes: bool, scopes: Iterable[str] | None) -> object:
    """The ranges go on for as long as the result lives."""
    chosen = [] if scopes is None else [scopes] if isinstance(scopes, str) else list(scopes)
    if scopes is not None and (not chosen or not set(chosen) <= SCOPES.keys()):
        raise ValueError(f"scopes are one or more of {', '.join(SCOPES)}, not {scopes!r}")
    return _torch_part().open_nvtx_ranges(bool(shapes), [SCOPES[name] for name in chosen])


@functools.cache
def _torch_part() -> Any:
    import torch  # noqa: F401 (first, since a run then imports the observer itself)

    from streamsan import _torch_observer

    return _torch_observer.prepare_for_producers()
