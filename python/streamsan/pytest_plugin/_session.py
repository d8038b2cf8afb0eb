"""Starts checking a pytest process, and says at the end what all its tests amounted to."""

import argparse
import contextlib
import os
import shlex
import subprocess
import sys
from typing import Any

import pytest

from streamsan import _adapter, _environment, _native, _startup, virtual
from streamsan._adapter import self_test
from streamsan._errors import StreamsanError
from streamsan._native import Options, Report
from streamsan.cli import arguments, outcome, outputs, run, settings
from streamsan.cli.flags import flag_of
from streamsan.pytest_plugin._checker import Checker

# These are about a whole program.
_NOT_FOR_TESTS = ("halt_on_error", "html_file", "record", "timeline_file")


def start(config: pytest.Config, flags: argparse.Namespace) -> None:
    try:
        folder = run.run_directory()
        config.add_cleanup(folder.cleanup)
        options = _options_of(flags)
        _prepare_adapter(config, options)
        checker = Checker(options, folder.name)
        _check_this_process(options, folder.name)
    except RuntimeError as error:
        raise pytest.UsageError(f"streamsan: {error}") from None
    config.pluginmanager.register(checker, "streamsan-checker")
    config.pluginmanager.register(Summary(options, checker), "streamsan-summary")


def _options_of(flags: argparse.Namespace) -> Options:
    parsed = arguments.parse_run_flags(shlex.split(flags.streamsan_args))
    for name in _NOT_FOR_TESTS:
        if name in parsed:
            raise StreamsanError(f"{flag_of(name)} is for streamsan run, not for pytest")
        setattr(parsed, name, getattr(Options(), name))  # whatever pyproject.toml says
    if flags.streamsan_virtual or virtual.is_active():
        parsed.virtual_gpu = True
    options = arguments.run_options_of(parsed)
    options.checks = True
    outputs.require_writable(options, [])
    return options


def _prepare_adapter(config: pytest.Config, options: Options) -> None:
    _adapter.require_torch()
    if not options.virtual_devices and not _native.session_is_active():
        _require_gpu()
    capture: Any = config.pluginmanager.getplugin("capturemanager")
    # A build shows its progress.
    with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
        self_test.require_pass(on_virtual_gpu=options.virtual_devices > 0)
    options.adapter_folder = _adapter.provide(_adapter.CHECKER)


def _check_this_process(options: Options, folder: str) -> None:
    is_virtual = options.virtual_devices > 0
    if is_virtual and "torch" in sys.modules and not virtual.is_active():
        raise StreamsanError(
            "PyTorch was imported before the virtual GPU could start: "
            "use streamsan run --virtual --fail-on none -m pytest --streamsan"
        )
    own = settings.for_program(options, "")
    own.print_findings = False
    if _native.session_is_active():  # a worker of xdist, or inside streamsan run
        own = Options.from_json(os.environ.get(_environment.OPTIONS_VARIABLE, own.to_json()))
    else:
        os.environ.update(settings.variables_for(own))
        _startup.start()
        if not is_virtual and "torch" in sys.modules and sys.modules["torch"].cuda.is_available():
            _environment.observe_driver()  # which has started already, without our injection
    # Only children leave journals, so all that appears in the folder is theirs.
    own.run_directory = folder
    os.environ[_environment.OPTIONS_VARIABLE] = own.to_json()
    _native.set_childrens_directory(folder)


def _require_gpu() -> None:
    """Asked in a child, since CUDA would not survive a fork of this process."""
    program = "from streamsan import _environment as e; e.require_gpu(); e.require_cupti()"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    if done.returncode != 0:
        reason = done.stderr.strip().rpartition("StreamsanError: ")[2]
        raise StreamsanError(reason.replace("streamsan run --virtual", "--streamsan-virtual"))


def _was_cut_short(session: pytest.Session) -> bool:
    endings = (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR)
    return bool(session.shouldfail or session.shouldstop) or session.exitstatus in endings


class Summary:
    """With xdist, this works in the controller, from what the tests' reports carry."""

    def __init__(self, options: Options, checker: Checker) -> None:
        self._options, self._checker = options, checker
        self._reports: list[Report] = []
        self._incomplete: list[str] = []
        self._text = ""

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "streamsan"):
            self._reports.append(Report.from_json(report.streamsan))
        elif report.failed:
            self._incomplete = ["a test's process crashed"]

    @pytest.hookimpl(trylast=True)  # after the last fixtures are torn down
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if hasattr(session.config, "workerinput") or session.config.option.collectonly:
            return
        outside_tests = self._checker.take_own_news()
        fails_outside = outside_tests.fails_run(self._options)
        merged = Report.merge([*self._reports, outside_tests])
        if _was_cut_short(session):
            self._incomplete.append("pytest stopped early")
        merged.incomplete = [*self._incomplete, *merged.incomplete]
        # The tests' own problems were dealt with there, and each report counted a process.
        merged.problems, merged.processes = [], 0
        outcome.conclude(merged, [], self._options)
        self._text = (merged.format_findings() if fails_outside else "") + merged.format_summary()
        if (merged.problems or fails_outside) and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._text:
            terminalreporter.section("streamsan")
            terminalreporter.write(self._text)
