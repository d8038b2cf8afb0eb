"""The fuser. `torch.compile(backend="streamsan")` needs no import of it."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import torch  # noqa: F401 (the adapter links to its libraries)

from streamsan import _adapter
from streamsan._adapter.objects import object_layout

_adapter.load(_adapter.provide(["fusion"]), "fusion")

from streamsan import _fusion  # noqa: E402
from streamsan._fusion import (  # noqa: E402
    Unfusible,
    counters,
    fuse_script_graph,
    register_group_node,
    run_group_node,
    set_script_fusion,
)
from streamsan.fusion._graph import Graph, Group  # noqa: E402

_fusion.set_object_layout(*object_layout())

__all__ = [
    "Graph",
    "Group",
    "GroupInfo",
    "Unfusible",
    "counters",
    "fuse_script_graph",
    "groups",
    "register_group_node",
    "run_group_node",
    "script_fusion",
    "set_script_fusion",
]


class GroupInfo(NamedTuple):
    id: int
    graph: str
    kernels: list[str]


def groups() -> list[GroupInfo]:
    """Every group of this process, with the CUDA source of the kernels that it has run."""
    return [GroupInfo(*info) for info in _fusion.groups()]


@contextlib.contextmanager
def script_fusion() -> Iterator[None]:
    """Fuse the TorchScript functions that are optimised in this block, on their second call."""
    former = set_script_fusion(True)
    try:
        yield
    finally:
        set_script_fusion(former)
