"""Runs in every Python process under `streamsan run`, before the program does."""

import atexit
import functools
import json
import os
import sys
from types import ModuleType
from typing import NoReturn

from streamsan import _environment, _native
from streamsan._import_hooks import after_import


def start() -> None:
    options = os.environ[_environment.OPTIONS_VARIABLE]
    _native.add_internal_prefix(f"{_environment.PACKAGE}/")
    _native.start_session(options)
    atexit.register(_native.end_session)
    _end_session_before_raw_exit()
    is_virtual = json.loads(options)["virtual_devices"] > 0
    if is_virtual:
        from streamsan.virtual import _runtime

        _runtime.load()
    after_import("torch", functools.partial(_attach, is_virtual))


def _end_session_before_raw_exit() -> None:
    """The children of multiprocessing leave by os._exit, which runs no exit handler."""
    raw_exit = os._exit

    @functools.wraps(raw_exit)
    def exit_after_session(status: int) -> NoReturn:
        _native.end_session()
        raw_exit(status)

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
