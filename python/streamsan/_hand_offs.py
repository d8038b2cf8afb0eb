"""Follows the hand-offs between threads. Those that pass through a lock are hooked natively."""

import _thread
import functools
import sys
from types import ModuleType
from typing import Any

from streamsan import _native
from streamsan._import_hooks import after_import


@functools.cache
def follow() -> None:
    _native.hook_standard_hand_offs(_running_threads())
    after_import("threading", _follow_threading)
    after_import("asyncio.base_events", lambda module: _follow_loop(module.BaseEventLoop))
    after_import("uvloop", lambda module: _follow_loop(module.Loop))
    after_import("trio", lambda module: _follow_loop(module.lowlevel.TrioToken, "run_sync_soon"))


@functools.cache
def follow_torch() -> None:
    _native.hook_torch_hand_offs()


def _running_threads() -> list[int]:
    """Without those that native code started, whose hand-offs are not seen."""
    threading = sys.modules.get("threading")
    if threading is None:
        return [_thread.get_native_id()]
    own = [each for each in threading.enumerate() if not isinstance(each, threading._DummyThread)]
    return [each.native_id for each in own if each.native_id is not None]


def _follow_threading(threading: ModuleType) -> None:
    thread, event = threading.Thread, threading.Event
    join, is_alive, end = thread.join, thread.is_alive, thread._delete
    set_event, is_set, new_lock = event.set, event.is_set, _thread.allocate_lock
    # A finalizer may find no globals.
    release, acquire = _native.release_hand_off, _native.acquire_hand_off

    def key_of(event: Any) -> int:
        return id(getattr(getattr(event, "_cond", event), "_lock", event))

    # A thread's id soon goes to another thread. A lock's does too, but its destruction is seen.
    @functools.wraps(end)
    def release_and_end(self: Any) -> None:
        release(id(vars(self).setdefault("_streamsan_end", new_lock())))
        end(self)

    @functools.wraps(join)
    def join_and_acquire(self: Any, timeout: float | None = None) -> None:
        join(self, timeout)
        is_alive_or_acquire(self)

    @functools.wraps(is_alive)
    def is_alive_or_acquire(self: Any) -> Any:
        alive = is_alive(self)
        if not alive and "_streamsan_end" in vars(self):
            acquire(id(self._streamsan_end))
        return alive

    # The flag is read without the event's lock, and so it may be seen before that is released.
    @functools.wraps(set_event)
    def release_and_set(self: Any) -> None:
        release(key_of(self))
        set_event(self)

    @functools.wraps(is_set)
    def is_set_and_acquire(self: Any) -> Any:
        flag = is_set(self)
        if flag:
            acquire(key_of(self))
        return flag

    thread.join, thread.is_alive = join_and_acquire, is_alive_or_acquire
    thread._delete = release_and_end
    event.set, event.is_set = release_and_set, is_set_and_acquire


def _follow_loop(loop: type, name: str = "call_soon_threadsafe") -> None:
    """Wraps the one method by which other threads have an event loop call something."""
    call_soon = getattr(loop, name)
    release, acquire = _native.release_hand_off, _native.acquire_hand_off

    @functools.wraps(call_soon)
    def release_and_call_soon(self: Any, /, *args: Any, **options: Any) -> Any:
        if release(id(self)):
            call_soon(self, acquire, id(self))  # a loop runs its callbacks in order
        return call_soon(self, *args, **options)

    setattr(loop, name, release_and_call_soon)
