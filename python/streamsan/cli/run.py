import argparse
import json
import os
import signal
import sys
import tempfile
from pathlib import Path

from streamsan import _environment, _native
from streamsan._errors import StreamsanError
from streamsan.cli import outcome, outputs, process, settings


def main(options: argparse.Namespace) -> int:
    status, verdict = _check(options) if options.checks else _only_annotate(options)
    if status < 0:
        process.die_by_signal(-status)
    return status or verdict


def run_directory() -> tempfile.TemporaryDirectory[str]:
    try:
        return tempfile.TemporaryDirectory(prefix="streamsan-", ignore_cleanup_errors=True)
    except OSError as error:
        raise StreamsanError(f"cannot make a folder for the run's results: {error}") from None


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
    with run_directory() as folder:
        journals = _native.prepare_journals(folder)
        status = _run(options, folder)
        recordings = [Path(path) for path in _native.recordings_of_run(journals)]
        report = _with_ending(_native.read_journals(journals, True), status)
        return status, outcome.deliver(report, recordings, options, journals)


def _with_ending(report: str, status: int) -> str:
    """A program that failed may have left out the work that races."""
    if status == 0:
        return report
    fields = json.loads(report)
    if status < 0:
        names = {number.value: number.name for number in signal.Signals}
        ending = f"the program was killed by {names.get(-status, f'signal {-status}')}"
    else:
        ending = f"the program exited with status {status}"
    if not (fields["halted"] and status == outcome.FINDING_STATUS):
        fields["incomplete"].insert(0, ending)
    return json.dumps(fields)


def _check_machine(virtual_devices: int) -> None:
    # A native program needs no PyTorch.
    if virtual_devices or _environment.torch_folder() is not None:
        _environment.require_torch()
    if not virtual_devices:
        _environment.require_gpu()
        _environment.require_cupti()
