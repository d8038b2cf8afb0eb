import contextlib
import linecache
import os
import pathlib
from collections.abc import Iterator

from streamsan import _adapter, _environment, _hand_offs, _libc_hooks, _native, _output_paths
from streamsan._adapter import self_test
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
        elif (
            suppressions
            or record
            or guard_host
            or (syncs and not _native.current_options().report_syncs)
        ):
            raise StreamsanError("this process is being checked already: give these options there")
        mark = _native.Mark()
        mark.take_news()  # from before the block
        try:
            yield report
        finally:
            report._result = mark.take_news()
            report._result.fill_sources(_source_at)
    if raise_on_race and report.races:
        raise RaceError(report)


def _source_at(file: Path, line: int) -> str:
    """A notebook's cells are in no file, so only Python knows their text."""
    return linecache.getline(os.fspath(file), line).strip()


def _start_recording(record: pathlib.Path, suppressions: Path | None) -> None:
    if suppressions:
        _output_paths.require_apart(record, [suppressions])
        _native.require_suppressions(
            suppressions
        )  # a mistake there must not cost the old recording
    _native.write_empty_recording(record)


@contextlib.contextmanager
def _session(
    suppressions: Path | None, record: Path | None, guard_host: bool, syncs: bool
) -> Iterator[None]:
    _adapter.require_torch()
    _environment.require_gpu()
    self_test.require_pass(on_virtual_gpu=False)
    from streamsan import _torch_observer

    options = _native.Options()
    options.suppressions = _output_paths.absolute(suppressions)
    options.record = _output_paths.absolute(record)
    options.guard_host, options.report_syncs = bool(guard_host), bool(syncs)
    with contextlib.ExitStack() as stack:
        try:
            if record:
                _start_recording(pathlib.Path(record), suppressions)
            _native.add_internal_prefix(f"{_environment.PACKAGE}/")
            _native.start_session(options)
        except RuntimeError as error:
            raise StreamsanError(str(error)) from None
        stack.callback(_native.end_session)
        _hand_offs.follow()
        _libc_hooks.prepare()
        _environment.observe_driver()
        stack.callback(_native.stop_observing_driver)
        _torch_observer.start()
        stack.callback(_torch_observer.stop)
        yield
