"""The files that a report is written to."""

import argparse
import functools
import json
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from streamsan import _native
from streamsan._errors import StreamsanError
from streamsan.cli.progress import Progress
from streamsan.cli.settings import analysis_settings

_OUTPUTS = ("json", "sarif", "html", "timeline", "record", "write_suppressions")


def require_writable(options: argparse.Namespace, inputs: Sequence[Path | str]) -> None:
    """Fail before any work is done, and leave the files as they are."""
    outputs = [getattr(options, name, None) for name in _OUTPUTS]
    for index, path in enumerate(outputs):
        extends_suppressions = _OUTPUTS[index] == "write_suppressions"
        others = [
            *inputs,
            *outputs[index + 1 :],
            None if extends_suppressions else options.suppressions,
        ]
        if path is not None:
            _require_writable(path, others)
    for path in options.suppressions, options.write_suppressions:
        if path is not None and (path is options.suppressions or path.exists()):
            _native.suppression_rules(path)


def _require_writable(path: Path, others: Iterable[Path | str | None]) -> None:
    if any(other and os.path.realpath(other) == os.path.realpath(path) for other in others):
        raise StreamsanError(f"will not write {path}, which this command also uses otherwise")
    existed = os.path.lexists(path)
    if not path.is_fifo():
        _write(path, "", "a")
    if not existed:
        path.unlink()


def _write(path: Path, text: str, mode: str = "w") -> None:
    try:
        with path.open(mode, encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise StreamsanError(f"cannot write {path}: {error.strerror}") from None


def _add_suppressions(path: Path, report: str) -> None:
    known = set(_native.suppression_rules(path)) if path.exists() else set()
    rules = sorted(set(_native.suppressions_for(report, os.path.join(os.getcwd(), ""))) - known)
    ends_in_line = path.exists() and path.read_bytes()[-1:] not in (b"", b"\n")
    _write(path, "\n" * bool(rules and ends_in_line) + "".join(f"{rule}\n" for rule in rules), "a")


def write_all(report: str, recordings: Sequence[Path], options: argparse.Namespace) -> list[str]:
    """Give the errors. One file's failure does not keep the others from being written."""

    @functools.cache
    def timeline() -> object:
        settings = json.dumps(analysis_settings(options))
        with Progress("drawing the timeline", recordings) as progress:
            return _native.replay_timeline(recordings, settings, progress)

    writers: dict[str, Callable[[Path], None]] = {
        "json": lambda path: _write(path, json.dumps(json.loads(report), indent=2) + "\n"),
        "sarif": lambda path: _write(path, _native.to_sarif(report, os.getcwd())),
        "write_suppressions": lambda path: _add_suppressions(path, report),
        "timeline": lambda path: _native.write_trace(path, timeline()),
        "html": lambda path: _native.write_html(path, timeline(), report),
    }
    errors = []
    for name, write in writers.items():
        try:
            if getattr(options, name) is not None:
                write(getattr(options, name))
        except RuntimeError as error:
            errors.append(str(error))
    return errors
