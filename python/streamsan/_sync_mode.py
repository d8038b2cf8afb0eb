"""Warns of or forbids the calls that block the host."""

import contextlib
import functools
import inspect
import sys
import threading
import warnings
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any, TypeVar, cast

from streamsan import _environment, _interposer, _native
from streamsan._errors import StreamsanError, SyncError, SyncWarning
from streamsan._import_hooks import after_import
from streamsan.virtual import is_active as is_virtual

MODES = ("default", "warn", "error")
Function = TypeVar("Function", bound=Callable[..., Any])
Policy = tuple[int, bool]


def sync_mode(mode: str | int, *, allow_explicit: bool = False) -> "_ThreadMode":
    """Set the mode of this thread and of its backward passes, as a context manager or decorator.

    `mode` is "default", "warn" or "error", or 0, 1 or 2. `allow_explicit` lets calls of
    synchronize through.
    """
    return _ThreadMode((_level(mode), bool(allow_explicit)))


def set_sync_mode(mode: str | int, *, allow_explicit: bool = False) -> None:
    """Set the mode of all threads that are not inside a `sync_mode`."""
    _native.set_process_sync_policy(_prepared((_level(mode), bool(allow_explicit))))


def get_sync_mode() -> str:
    """The process's mode: "default", "warn" or "error"."""
    return MODES[_native.process_sync_policy()[0]]


def _level(mode: object) -> int:
    if isinstance(mode, str) and mode in MODES:
        return MODES.index(mode)
    if isinstance(mode, int) and not isinstance(mode, bool) and 0 <= mode < len(MODES):
        return mode
    raise ValueError(f"a sync mode is 'default', 'warn' or 'error', or 0, 1 or 2, not {mode!r}")


class _ThreadMode(contextlib.ContextDecorator):
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._local = threading.local()

    def __enter__(self) -> None:
        former = _native.exchange_thread_sync_policy(_prepared(self._policy))
        vars(self._local).setdefault("formers", []).append(former)

    def __exit__(self, kind: object, *_details: object) -> None:
        _native.exchange_thread_sync_policy(self._local.formers.pop())
        _deliver(may_raise=kind is None)

    def __call__(self, function: Function) -> Function:
        if not inspect.isgeneratorfunction(function):
            return super().__call__(function)
        # A generator must have the mode only while it runs.
        from torch.utils._contextlib import context_decorator

        return cast(Function, context_decorator(lambda: self, function))


def _prepared(policy: Policy) -> Policy:
    if policy[0]:
        _observe()
    return policy


@functools.cache
def _observe() -> None:
    # A run waits for the driver, which must not start in a process that will fork.
    if not is_virtual() and not _interposer.will_see_driver():
        _environment.observe_blocking_calls()
    _native.add_internal_prefix(f"{_environment.PACKAGE}/")
    _native.deliver_sync_notes_by(_deliver)
    after_import("torch", _name_ops)


def _name_ops(_torch: ModuleType) -> None:
    with contextlib.suppress(StreamsanError):  # another PyTorch's syncs are still seen
        from streamsan import _torch_observer

        _torch_observer.serve_sync_modes()


def _deliver(may_raise: bool = True) -> None:
    errors = []
    for level, message, file, line, key in _native.take_sync_notes():
        if MODES[level] == "error":
            errors.append(message)
        else:
            names = _globals_of(file)
            registry = names.setdefault("__warningregistry__", {})
            module = names.get("__name__", "<string>")
            warnings.warn_explicit(message, SyncWarning, file, line, module, registry)
            if registry.get((message, SyncWarning, line)):
                _native.mute_sync_warning(key)
    if errors and may_raise:
        raise SyncError(errors[0])


_SCRIPT_GLOBALS: dict[str, Any] = {}


def _globals_of(file: str) -> dict[str, Any]:
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename != file:
        frame = frame.f_back
    return _SCRIPT_GLOBALS if frame is None else frame.f_globals
