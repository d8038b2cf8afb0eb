"""Follows the hand-offs between threads. Those that pass through a lock are hooked natively."""

import _thread
import functools
import sys
import weakref
from typing import Any

from streamsan import _native, _submitters
from streamsan._import_hooks import after_import


@functools.cache
def follow() -> None:
    _native.hook_standard_hand_offs(_running_threads())
    _submitters.follow()
    after_import("threading", _follow_ends)
    after_import("threading", lambda module: _follow_event(module.Event))
    after_import("queue", lambda module: _follow_queue(module.Queue))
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


def _follow_ends(threading: Any) -> None:
    thread, shut_down, main_thread = threading.Thread, threading._shutdown, threading.main_thread
    join, is_alive, end = thread.join, thread.is_alive, thread._delete
    # A finalizer may find no globals.
    release, acquire = _native.release_hand_off, _native.acquire_hand_off
    new_lock, weak_reference = _thread.allocate_lock, weakref.ref
    # A thread's id soon goes to another thread. A lock's does too, but its destruction is seen.
    ends: dict[int, tuple[object, object]] = {}

    def release_end(self: Any) -> None:
        key = id(self)
        ends[key] = (new_lock(), weak_reference(self, lambda _: ends.pop(key, None)))
        release(id(ends[key][0]))

    @functools.wraps(end)
    def release_and_end(self: Any) -> None:
        release_end(self)
        if not self.daemon:
            release(id(ends))
        end(self)

    # It ends the main thread, and waits for all others but the daemons.
    @functools.wraps(shut_down)
    def release_and_shut_down() -> None:
        release_end(main_thread())
        shut_down()
        acquire(id(ends))

    @functools.wraps(join)
    def join_and_acquire(self: Any, timeout: float | None = None) -> None:
        join(self, timeout)
        is_alive_or_acquire(self)

    @functools.wraps(is_alive)
    def is_alive_or_acquire(self: Any) -> Any:
        alive = is_alive(self)
        if not alive and id(self) in ends:
            acquire(id(ends[id(self)][0]))
        return alive

    thread.join, thread.is_alive = join_and_acquire, is_alive_or_acquire
    thread._delete, threading._shutdown = release_and_end, release_and_shut_down


def _follow_event(event: Any) -> None:
    set_event, is_set = event.set, event.is_set
    release, acquire = _native.release_hand_off, _native.acquire_hand_off

    def key_of(event: Any) -> int:
        return id(getattr(getattr(event, "_cond", event), "_lock", event))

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

    event.set, event.is_set = release_and_set, is_set_and_acquire


def _follow_queue(queue: Any) -> None:
    """The queue's lock would hand a consumer what the producer has done since the put."""
    put, get = queue._put, queue.get
    item_put, item_taken, ignore = _native.item_put, _native.item_taken, _native.ignore_acquires_of
    acquire = _native.acquire_hand_off

    @functools.wraps(put)
    def release_and_put(self: Any, item: Any) -> None:
        item_put(id(self.mutex), item)
        put(self, item)

    @functools.wraps(get)
    def get_and_acquire(self: Any, block: bool = True, timeout: float | None = None) -> Any:
        key = id(self.mutex)
        former = ignore(key)
        try:
            item = get(self, block, timeout)
        except BaseException:
            acquire(key)  # it has learnt that others took all the items
            raise
        finally:
            ignore(former)
        item_taken(key, item)
        return item

    queue._put, queue.get = release_and_put, get_and_acquire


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
