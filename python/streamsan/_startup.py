"""Runs in every Python process under `streamsan run`, before the program does."""

import atexit
import functools
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from streamsan import _environment, _hand_offs, _interposer, _libc_hooks, _native, _nvtx
from streamsan._adapter import pytorch, self_test
from streamsan._errors import StreamsanError
from streamsan._import_hooks import after_import
from streamsan._native import Options
from streamsan._sync_mode import set_sync_mode


def start() -> None:
    options = Options.from_json(os.environ[_environment.OPTIONS_VARIABLE])
    if options.checks:
        _check(options)
    if options.nvtx:
        after_import("torch", functools.partial(_annotate, options))


def _check(options: Options) -> None:
    _native.add_internal_prefix(f"{_environment.PACKAGE}/")
    _native.start_session(options)
    _environment.uses_sanitizer = options.exact
    _hand_offs.follow()
    _native.conclude_after_interpreter()  # finalizers can still launch work
    atexit.register(lambda: _native.note_program_end(is_failure=hasattr(sys, "last_value")))
    _conclude_before_raw_exit()
    if options.guards:
        _libc_hooks.prepare()
    is_virtual = options.virtual_devices > 0
    if is_virtual:
        try:
            _load_stand_ins(options)
        except StreamsanError as error:  # which matters only if the process uses PyTorch
            problem = f"PyTorch is not observed: {error}"
            return after_import("torch", lambda _torch: _report_problem(problem))
    elif not _interposer.will_see_driver():
        atexit.register(_report_unseen_driver)
    after_import("torch", functools.partial(_attach, options))
    if options.sync_mode:
        set_sync_mode(options.sync_mode, allow_explicit=options.allow_explicit_syncs)


def _load_stand_ins(options: Options) -> None:
    """This Python may have another PyTorch than the launcher's, or none on its path yet."""
    from streamsan.virtual import _runtime

    torch = pytorch.find()
    takes_launchers = torch is None or torch.obstacle()
    _runtime.load(
        Path(options.adapter_folder) if takes_launchers and options.adapter_folder else None
    )


def _report_unseen_driver() -> None:
    if _interposer.is_loaded("libcuda.so.1"):
        _native.add_problem(
            "a process loaded the driver unobserved, since its environment had lost streamsan's "
            f"LD_PRELOAD and {_environment.INJECTION_VARIABLE}: pass them on to it"
        )


def _annotate(options: Options, _torch: ModuleType) -> None:
    try:
        atexit.register([_nvtx.open_ranges(options.nvtx_shapes, options.nvtx_scopes or None)].clear)
    except Exception as error:
        print(f"streamsan: ops get no NVTX ranges: {error}", file=sys.stderr)


def _conclude_before_raw_exit() -> None:
    """The children of multiprocessing leave by os._exit, which runs no exit handler."""
    raw_exit, conclude = os._exit, _native.conclude_at_exit  # a finalizer may find no globals

    @functools.wraps(raw_exit)
    def exit_after_session(status: int) -> NoReturn:
        raw_exit(conclude(status))

    os._exit = exit_after_session


def _attach(options: Options, _torch: ModuleType) -> None:
    is_virtual = options.virtual_devices > 0
    try:
        self_test.require_pass(is_virtual)
        from streamsan import _torch_observer

        if is_virtual:
            from streamsan.virtual import _redirection

            _redirection.start(options.uncompiled)
        _torch_observer.start()
    except Exception as error:  # the program goes on unchecked, and the run fails
        _report_problem(f"PyTorch is not observed: {error}")


def _report_problem(problem: str) -> None:
    print(f"streamsan: {problem}", file=sys.stderr)
    _native.add_problem(problem)
