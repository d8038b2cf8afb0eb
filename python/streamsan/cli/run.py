import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from streamsan import _environment, _native
from streamsan._sync_mode import MODES
from streamsan.cli import outcome, process
from streamsan.cli.arguments import absolute, analysis_settings


def main(options: argparse.Namespace) -> int:
    status, verdict = _check(options) if options.checks else _only_annotate(options)
    if status < 0:
        process.die_by_signal(-status)
    return status or verdict


def _only_annotate(options: argparse.Namespace) -> tuple[int, int]:
    _environment.require_torch()
    print("streamsan: --nvtx alone adds ranges, and checks nothing", file=sys.stderr)
    return process.run(options.command, _environment_with(options, {"checks": False})), 0


def _check(options: argparse.Namespace) -> tuple[int, int]:
    virtual_devices = options.virtual_devices or int(options.virtual)
    outcome.require_writable_outputs(options, [*options.command, options.suppressions])
    if options.suppressions is not None:
        _native.suppression_rules(options.suppressions)
    with process.signals_held():
        _check_machine(virtual_devices)
    if options.record is not None:
        _native.write_empty_recording(options.record)
    with tempfile.TemporaryDirectory(prefix="streamsan-", ignore_cleanup_errors=True) as folder:
        status = process.run(options.command, _environment_for(options, virtual_devices, folder))
        recordings = [Path(path) for path in _native.recordings_of_run(folder)]
        report = _native.collect_journals(folder)
        return status, outcome.deliver(report, recordings, options, with_findings=False)


def _check_machine(virtual_devices: int) -> None:
    # A native program needs no PyTorch.
    if virtual_devices or _environment.torch_folder() is not None:
        _environment.require_torch()
    if not virtual_devices:
        _environment.require_gpu()
        _environment.require_cupti()


def _environment_with(options: argparse.Namespace, settings: dict[str, Any]) -> dict[str, str]:
    if options.nvtx:
        settings["nvtx"] = {"shapes": options.nvtx_shapes, "scopes": options.nvtx_scopes}
    python_path = [str(_environment.PACKAGE / "_boot"), os.environ.get("PYTHONPATH")]
    return os.environ | {
        _environment.OPTIONS_VARIABLE: json.dumps(settings),
        "PYTHONPATH": os.pathsep.join(filter(None, python_path)),
    }


def _environment_for(
    options: argparse.Namespace, virtual_devices: int, folder: str
) -> dict[str, str]:
    settings = analysis_settings(options) | {
        "run_directory": folder,
        "record": absolute(options.record),
        "cupti_path": _environment.cupti_path(),
        "halt_on_error": options.halt_on_error,
        "guard_host": options.guard_host,
        "sync_mode": MODES.index(options.syncs) if options.syncs in MODES else 0,
        "timeline": bool(options.timeline or options.html),
        "virtual_devices": virtual_devices,
    }
    variables = _environment_with(options, settings)
    if not virtual_devices:
        variables[_environment.INJECTION_VARIABLE] = str(_environment.LIBRARY)
    if options.halt_on_error:
        variables["PYTHONUNBUFFERED"] = "1"  # halting flushes nothing
    return variables
