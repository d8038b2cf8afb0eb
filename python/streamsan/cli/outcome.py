"""Ends a run: writes its files, prints its summary, and returns its exit status."""

import sys
from collections.abc import Sequence
from pathlib import Path

from streamsan import _native
from streamsan._native import JournalReader, Options, Report
from streamsan.cli import outputs
from streamsan.cli.progress import Progress


def conclude(report: Report, recordings: Sequence[Path], options: Options) -> None:
    """Add what only the whole run can tell, and write the files."""
    report.conclude_run(options)
    with Progress("trying the fixes", recordings) as progress:
        _native.replay_fixes(report, recordings, options, progress)
    report.problems += outputs.write_all(report, recordings, options)


def deliver(
    report: Report,
    recordings: Sequence[Path],
    options: Options,
    journals: JournalReader | None = None,
) -> int:
    """Print the summary, after the findings that no process of `journals` has printed."""
    conclude(report, recordings, options)
    colour = _native.stderr_wants_colour()
    unprinted = journals.unprinted(report) if journals else report
    try:
        text = unprinted.format_findings(colour) + report.format_summary(colour)
        print(text, end="", file=sys.stderr, flush=True)
    except OSError:
        sys.stderr = None
    return report.exit_status(options, journals is not None and journals.has_failed())
