import argparse
import os
import sys
import tempfile
from pathlib import Path

from streamsan import _environment, _native
from streamsan.cli import outcome, outputs, process, settings


def main(options: argparse.Namespace) -> int:
    status, verdict = _check(options) if options.checks else _only_annotate(options)
    if status < 0:
        process.die_by_signal(-status)
    return status or verdict


def _run(options: argparse.Namespace, folder: str) -> int:
    variables = settings.variables_for(settings.run_settings(options, folder))
    return process.run(options.command, os.environ | variables)


def _only_annotate(options: argparse.Namespace) -> tuple[int, int]:
    _environment.require_torch()
    print("streamsan: --nvtx alone adds ranges, and checks nothing", file=sys.stderr)
    return _run(options, ""), 0


def _check(options: argparse.Namespace) -> tuple[int, int]:
    outputs.require_writable(options, options.command)
    with process.signals_held():
        _check_machine(settings.virtual_devices(options))
    if options.record is not None:
        _native.write_empty_recording(options.record)
    with tempfile.TemporaryDirectory(prefix="streamsan-", ignore_cleanup_errors=True) as folder:
        status = _run(options, folder)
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
