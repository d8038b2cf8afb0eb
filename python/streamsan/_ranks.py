"""Tells the analysis which rank of which job this process is, and lets it see NCCL's calls."""

import functools
from typing import Any

from streamsan import _native, virtual
from streamsan._import_hooks import after_import
from streamsan.virtual import _libraries


def follow() -> None:
    if not virtual.is_active():
        _native.hook_nccl()
    _follow_default_group()


@functools.cache
def _follow_default_group() -> None:
    after_import("torch.distributed.distributed_c10d", _wrap_update)


def _wrap_update(c10d: Any) -> None:
    update = c10d._update_default_pg

    def join(group: Any) -> None:
        if group in c10d._world.pg_map:
            backend, store = c10d._world.pg_map[group]
            if backend != "fake":
                _native.join_job(_address_of(store), group.rank(), group.size())
                if virtual.is_active() and group.size() > 1:
                    _libraries.load_nccl().streamsan_watch_ranks()

    @functools.wraps(update)
    def update_and_join(group: Any) -> None:
        update(group)
        join(group)

    c10d._update_default_pg = update_and_join
    join(c10d._world.default_pg)


def _address_of(store: Any) -> str:
    """The same in all ranks, and for no other job at the time. Empty if there is no such thing."""
    while hasattr(store, "underlying_store"):
        store = store.underlying_store
    return str(getattr(store, "port", "") or getattr(store, "path", ""))
