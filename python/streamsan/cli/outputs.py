"""The files that a report is written to."""

import argparse
import functools
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from streamsan import _native, _output_paths
from streamsan._errors import StreamsanError
from streamsan.cli import output_kinds
from streamsan.cli.progress import Progress
from streamsan.cli.settings import analysis_settings

_OUTPUTS = ("json", "sarif", "html", "timeline", "record", "write_suppressions")


def require_writable(options: argparse.Namespace, inputs: Sequence[Path | str]) -> None:
    """Fail before any work is done, and leave the files as they are."""
    outputs = {name: path for name in _OUTPUTS if (path := getattr(options, name, None))}
    for name, path in outputs.items():
        # Reports can follow each other on a stream, but a recording is a file of its own.
        appends = name != "record" and _output_paths.standard_stream(path) is not None
        others = [*inputs]
        if options.suppressions is not None and name != "write_suppressions":
            others.append(options.suppressions)
        if not appends:
            others += [outputs[other] for other in outputs if other != name]
        _output_paths.require_apart(path, others)
        if name == "record":
            output_kinds.require_no_child_recording(path, others)
        if not appends:
            output_kinds.require_own(name, path)
            _output_paths.require_openable(path)
    if options.suppressions is not None:
        _native.suppression_rules(options.suppressions)


def _write_text(path: Path, text: str, mode: str = "w") -> None:
    with path.open(mode, encoding="utf-8") as file:
        file.write(text)


def _add_suppressions(path: Path, report: str) -> None:
    existing = path if path.is_file() else None
    known = set(_native.suppression_rules(existing)) if existing else set()
    root = os.path.join(os.getcwd(), "")
    rules = sorted(set(_native.suppressions_for(report, root, existing)) - known)
    ends_in_line = existing and existing.read_bytes()[-1:] not in (b"", b"\n")
    text = "\n" * bool(rules and ends_in_line) + "".join(f"{rule}\n" for rule in rules)
    _write_text(path, text, "a")


def _append_to_stream(descriptor: int, write: Callable[[Path], None]) -> None:
    """Opening the stream's file again would empty it, or write where the summary goes next."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    with tempfile.NamedTemporaryFile(prefix="streamsan-") as draft:
        write(Path(draft.name))
        with open(descriptor, "ab", closefd=False) as target:
            shutil.copyfileobj(draft, target)


def _write(name: str, path: Path, write: Callable[[Path], None]) -> None:
    try:
        if (descriptor := _output_paths.standard_stream(path)) is not None:
            _append_to_stream(descriptor, write)
        else:
            output_kinds.require_own(name, path)  # the program may have made it meanwhile
            write(path)
    except OSError as error:
        raise StreamsanError(f"cannot write {path}: {error.strerror}") from None


def write_all(report: str, recordings: Sequence[Path], options: argparse.Namespace) -> list[str]:
    """Give the errors. One file's failure does not keep the others from being written."""

    @functools.cache
    def timeline() -> object:
        settings = json.dumps(analysis_settings(options))
        with Progress("drawing the timeline", recordings) as progress:
            return _native.replay_timeline(recordings, settings, progress)

    writers: dict[str, Callable[[Path], None]] = {
        "json": lambda path: _write_text(path, json.dumps(json.loads(report), indent=2) + "\n"),
        "sarif": lambda path: _write_text(path, _native.to_sarif(report, os.getcwd())),
        "write_suppressions": lambda path: _add_suppressions(path, report),
        "timeline": lambda path: _native.write_trace(path, timeline()),
        "html": lambda path: _native.write_html(path, timeline(), report),
    }
    errors = []
    for name, write in writers.items():
        try:
            if getattr(options, name) is not None:
                _write(name, getattr(options, name), write)
        except RuntimeError as error:
            errors.append(str(error))
    return errors
