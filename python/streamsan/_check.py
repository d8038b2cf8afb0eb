import contextlib
import json
import linecache
import os
import pathlib
from collections.abc import Iterator
from typing import Any

from streamsan import _environment, _libc_hooks, _native, _output_paths
from streamsan._errors import RaceError, StreamsanError
from streamsan._report import Report

Path = str | os.PathLike[str]


@contextlib.contextmanager
def check(
    *,
    raise_on_race: bool = True,
    suppressions: Path | None = None,
    record: Path | None = None,
    guard_host: bool = False,
    syncs: bool = False,
) -> Iterator[Report]:
    """Check the CUDA work of all threads until the block is left, and then fill in the report.

    `syncs` adds the lines that block the host to the findings.
    Inside `streamsan run` or another `check()`, the outer one's options hold.
    """
    report = Report()
    with contextlib.ExitStack() as stack:
        if not _native.session_is_active():
            stack.enter_context(_session(suppressions, record, guard_host, syncs))
        elif suppressions or record or guard_host or (syncs and not _seeks_syncs()):
            raise StreamsanError("this process is being checked already: give these options there")
        mark = _native.mark_at_present()
        try:
            yield report
        finally:
            report._text = _with_cell_sources(_native.take_news(mark))
    if raise_on_race and report.races:
        raise RaceError(report)


def _with_cell_sources(report: str) -> str:
    """A notebook's cells are in no file, so only Python knows their text."""

    def fill(entry: dict[str, Any]) -> dict[str, Any]:
        if entry.get("internal") is False and "source" not in entry:
            source = linecache.getline(entry["file"], entry["line"]).strip()
            return entry | {"source": source} if source else entry
        return entry

    return json.dumps(json.loads(report, object_hook=fill))


def _seeks_syncs() -> bool:
    return bool(json.loads(_native.current_report())["syncs_sought"])


def _start_recording(record: pathlib.Path, suppressions: Path | None) -> None:
    if suppressions:
        _output_paths.require_apart(record, [suppressions])
        _native.suppression_rules(suppressions)  # a mistake there must not cost the old recording
    _native.write_empty_recording(record)


@contextlib.contextmanager
def _session(
    suppressions: Path | None, record: Path | None, guard_host: bool, syncs: bool
) -> Iterator[None]:
    _environment.require_torch()
    _environment.require_gpu()
    from streamsan import _torch_observer

    options = {
        "suppressions": _output_paths.absolute(suppressions),
        "record": _output_paths.absolute(record),
        "guard_host": guard_host,
        "report_syncs": syncs,
    }
    with contextlib.ExitStack() as stack:
        try:
            if record:
                _start_recording(pathlib.Path(record), suppressions)
            _native.add_internal_prefix(f"{_environment.PACKAGE}/")
            _native.start_session(json.dumps(options))
        except RuntimeError as error:
            raise StreamsanError(str(error)) from None
        stack.callback(_native.end_session)
        _libc_hooks.prepare()
        _environment.observe_driver()
        stack.callback(_native.stop_observing_driver)
        _torch_observer.start()
        stack.callback(_torch_observer.stop)
        yield
