"""Runs in every Python process under `streamsan run`, before the program does."""

import atexit
import functools
import json
import os
import sys
from types import ModuleType
from typing import Any, NoReturn

from streamsan import _environment, _libc_hooks, _native, _nvtx
from streamsan._import_hooks import after_import
from streamsan._sync_mode import set_sync_mode


def start() -> None:
    options = os.environ[_environment.OPTIONS_VARIABLE]
    settings = json.loads(options)
    if settings["checks"]:
        _check(options, settings)
    if settings["nvtx"]:
        after_import("torch", functools.partial(_annotate, settings["nvtx"]))


def _check(options: str, settings: dict[str, Any]) -> None:
    _native.add_internal_prefix(f"{_environment.PACKAGE}/")
    _native.start_session(options)
    _native.conclude_after_interpreter()  # finalizers can still launch work
    _conclude_before_raw_exit()
    if settings.get("guards", True):
        _libc_hooks.prepare()
    is_virtual = settings["virtual_devices"] > 0
    if is_virtual:
        from streamsan.virtual import _runtime

        _runtime.load()
    after_import("torch", functools.partial(_attach, is_virtual))
    if settings["sync_mode"]:
        set_sync_mode(settings["sync_mode"], allow_explicit=settings["allow_explicit_syncs"])


def _annotate(nvtx: dict[str, Any], _torch: ModuleType) -> None:
    try:
        atexit.register([_nvtx.open_ranges(**nvtx)].clear)
    except Exception as error:
        print(f"streamsan: ops get no NVTX ranges: {error}", file=sys.stderr)


def _conclude_before_raw_exit() -> None:
    """The children of multiprocessing leave by os._exit, which runs no exit handler."""
    raw_exit, conclude = os._exit, _native.conclude_at_exit  # a finalizer may find no globals

    @functools.wraps(raw_exit)
    def exit_after_session(status: int) -> NoReturn:
        raw_exit(conclude(status))

    os._exit = exit_after_session


def _attach(is_virtual: bool, _torch: ModuleType) -> None:
    try:
        from streamsan import _torch_observer

        if is_virtual:
            from streamsan.virtual import _redirection

            _redirection.start()
        _torch_observer.start()
    except Exception as error:  # the program goes on unchecked, and the run fails
        problem = f"PyTorch is not observed: {error}"
        print(f"streamsan: {problem}", file=sys.stderr)
        _native.add_problem(problem)
