import argparse
import json
import os
import tempfile
from pathlib import Path

from streamsan import _environment, _native
from streamsan._errors import StreamsanError
from streamsan.cli import outcome, process

_RECORDING_MAGIC = b"STRMSAN\n"


def main(options: argparse.Namespace) -> int:
    virtual_devices = options.virtual_devices or int(options.virtual)
    _check_files(options)
    with process.signals_held():
        _check_machine(virtual_devices)
    if options.record is not None:
        _native.write_empty_recording(options.record)
    with tempfile.TemporaryDirectory(prefix="streamsan-", ignore_cleanup_errors=True) as journals:
        status = process.run(options.command, _environment_for(options, virtual_devices, journals))
        verdict = outcome.deliver(_native.collect_journals(journals), options, with_findings=False)
    if status < 0:
        process.die_by_signal(-status)
    return status or verdict


def _check_files(options: argparse.Namespace) -> None:
    inputs = [*options.command, options.suppressions]
    outcome.require_writable(options.json, [*inputs, options.record])
    outcome.require_writable(options.record, inputs)
    if options.record is not None and options.record.is_file():
        with options.record.open("rb") as existing:
            if existing.read(len(_RECORDING_MAGIC)) not in (b"", _RECORDING_MAGIC):
                raise StreamsanError(f"will not overwrite {options.record}, which is no recording")
    if options.suppressions is not None:
        _native.check_suppressions(options.suppressions)


def _check_machine(virtual_devices: int) -> None:
    # A native program needs no PyTorch.
    if virtual_devices or _environment.torch_folder() is not None:
        _environment.require_torch()
    if not virtual_devices:
        _environment.require_gpu()
        _environment.require_cupti()


def _absolute(path: Path | None) -> str:
    return "" if path is None else str(path.absolute())


def _environment_for(
    options: argparse.Namespace, virtual_devices: int, journals: str
) -> dict[str, str]:
    settings = {
        "run_directory": journals,
        "record": _absolute(options.record),
        "suppressions": _absolute(options.suppressions),
        "cupti_path": _environment.cupti_path(),
        "fail_on": options.fail_on,
        "halt_on_error": options.halt_on_error,
        "log_accesses": options.log_accesses,
        "guard_host": options.guard_host,
        "virtual_devices": virtual_devices,
    }
    variables = dict(os.environ)
    variables[_environment.OPTIONS_VARIABLE] = json.dumps(settings)
    python_path = [str(_environment.PACKAGE / "_boot"), variables.get("PYTHONPATH")]
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, python_path))
    if not virtual_devices:
        variables[_environment.INJECTION_VARIABLE] = str(_environment.LIBRARY)
    if options.halt_on_error:
        variables["PYTHONUNBUFFERED"] = "1"  # halting flushes nothing
    return variables
