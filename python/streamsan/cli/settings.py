"""From the command line's options to the native ones, and to a program's environment."""

import argparse
import json
import os
from typing import Any

from streamsan import _environment, _output_paths
from streamsan._sync_mode import MODES


def virtual_devices(options: argparse.Namespace) -> int:
    return options.virtual_devices or int(options.virtual)


def analysis_settings(options: argparse.Namespace) -> dict[str, Any]:
    """Those that `run` and `check` share."""
    seeks_syncs = options.syncs == "report" or "sync" in options.fail_on or bool(options.html)
    return {
        "suppressions": _output_paths.absolute(options.suppressions),
        "fail_on": options.fail_on,
        "log_accesses": options.log_accesses,
        "report_syncs": seeks_syncs,
        "allow_explicit_syncs": options.allow_explicit_syncs,
    }


def run_settings(options: argparse.Namespace, folder: str) -> dict[str, Any]:
    return analysis_settings(options) | {
        "run_directory": folder,
        "record": _output_paths.absolute(options.record),
        "cupti_path": _environment.cupti_path(),
        "halt_on_error": options.halt_on_error,
        "guard_host": options.guard_host and not options.no_guards,
        "guards": not options.no_guards,
        "sync_mode": MODES.index(options.syncs) if options.syncs in MODES else 0,
        "timeline": bool(options.timeline or options.html),
        "virtual_devices": virtual_devices(options),
        "checks": options.checks,
        "nvtx": options.nvtx and {"shapes": options.nvtx_shapes, "scopes": options.nvtx_scopes},
    }


def variables_for(settings: dict[str, Any]) -> dict[str, str]:
    """What makes every process of a program start with these settings."""
    python_path = [str(_environment.PACKAGE / "_boot"), os.environ.get("PYTHONPATH")]
    variables = {
        _environment.OPTIONS_VARIABLE: json.dumps(settings),
        "PYTHONPATH": os.pathsep.join(filter(None, python_path)),
    }
    if settings["checks"] and not settings["virtual_devices"]:
        variables[_environment.INJECTION_VARIABLE] = str(_environment.LIBRARY)
    if settings["halt_on_error"]:
        variables["PYTHONUNBUFFERED"] = "1"  # halting flushes nothing
    return variables
