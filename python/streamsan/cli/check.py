import argparse
import functools

from streamsan import _native
from streamsan.cli import outcome


def main(options: argparse.Namespace) -> int:
    outcome.require_writable(options.json, [*options.recordings, options.suppressions])
    reports = (
        _native.replay(path, options.suppressions, options.log_accesses)
        for path in options.recordings
    )
    merged = functools.reduce(_native.merge_reports, reports)
    return outcome.deliver(merged, options, with_findings=True)
