"""Where a report goes, and the exit status that it means."""

import argparse
import functools
import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from streamsan import _native
from streamsan._errors import StreamsanError
from streamsan._report import category_of
from streamsan.cli.arguments import analysis_settings
from streamsan.cli.progress import Progress

FINDING_STATUS = 66
FAILURE_STATUS = 2
_OUTPUTS = ("json", "html", "timeline", "record")


def require_writable_outputs(options: argparse.Namespace, inputs: list[Path | str | None]) -> None:
    outputs = [getattr(options, name, None) for name in _OUTPUTS]
    for index, path in enumerate(outputs):
        _require_writable(path, [*inputs, *outputs[index + 1 :]])


def _require_writable(path: Path | None, inputs: Iterable[Path | str | None]) -> None:
    """Fail before any work is done, and leave the file as it is."""
    if path is None:
        return
    if any(other and os.path.realpath(other) == os.path.realpath(path) for other in inputs):
        raise StreamsanError(f"will not write {path}, which this command also uses otherwise")
    existed = os.path.lexists(path)
    try:
        if not path.is_fifo():
            path.open("a").close()
    except OSError as error:
        raise StreamsanError(f"cannot write {path}: {error.strerror}") from None
    if not existed:
        path.unlink()


def _write_json(path: Path, report: str) -> None:
    try:
        path.write_text(json.dumps(json.loads(report), indent=2) + "\n")
    except OSError as error:
        raise StreamsanError(f"cannot write {path}: {error.strerror}") from None


def _write_files(report: str, recordings: Sequence[Path], options: argparse.Namespace) -> list[str]:
    """Give the errors. One file's failure does not keep the others from being written."""

    @functools.cache
    def timeline() -> object:
        settings = json.dumps(analysis_settings(options))
        with Progress("drawing the timeline", recordings) as progress:
            return _native.replay_timeline(recordings, settings, progress)

    writers: dict[str, Callable[[Path], None]] = {
        "json": lambda path: _write_json(path, report),
        "timeline": lambda path: _native.write_trace(path, timeline()),
        "html": lambda path: _native.write_html(path, timeline(), report),
    }
    errors = []
    for name, write in writers.items():
        try:
            if getattr(options, name) is not None:
                write(getattr(options, name))
        except RuntimeError as error:
            errors.append(f"streamsan: error: {error}\n")
    return errors


def deliver(
    report: str, recordings: Sequence[Path], options: argparse.Namespace, *, with_findings: bool
) -> int:
    fields = json.loads(report)
    errors = _write_files(report, recordings, options)
    failed = bool(fields["problems"] or errors)
    text = _native.format_report(report, with_findings, True) + "".join(errors)
    try:
        print(text, end="", file=sys.stderr, flush=True)
    except BrokenPipeError:
        sys.stderr = None
    if any(category_of(finding) in options.fail_on for finding in fields["findings"]):
        return FINDING_STATUS
    return FAILURE_STATUS if failed else 0
