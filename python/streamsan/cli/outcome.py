"""Where a report goes, and the exit status that it means."""

import argparse
import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from streamsan import _native
from streamsan._errors import StreamsanError
from streamsan._report import category_of

FINDING_STATUS = 66
FAILURE_STATUS = 2


def require_writable(path: Path | None, inputs: Iterable[Path | str | None]) -> None:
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


def deliver(report: str, options: argparse.Namespace, *, with_findings: bool) -> int:
    fields = json.loads(report)
    failed = bool(fields["problems"])
    text = _native.format_report(report, with_findings, True)
    if options.json is not None:
        try:
            options.json.write_text(json.dumps(fields, indent=2) + "\n")
        except OSError as error:
            text += f"streamsan: error: cannot write {options.json}: {error.strerror}\n"
            failed = True
    try:
        print(text, end="", file=sys.stderr, flush=True)
    except BrokenPipeError:
        sys.stderr = None
    if any(category_of(finding) in options.fail_on for finding in fields["findings"]):
        return FINDING_STATUS
    return FAILURE_STATUS if failed else 0
