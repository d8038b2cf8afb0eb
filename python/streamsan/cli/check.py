from collections.abc import Sequence
from pathlib import Path

from streamsan import _native
from streamsan._native import Options
from streamsan.cli import outcome, outputs
from streamsan.cli.progress import Progress


def main(options: Options, recordings: Sequence[Path]) -> int:
    outputs.require_writable(options, recordings)
    with Progress("checking", recordings) as progress:
        report = _native.replay(recordings, options, progress)
    return outcome.deliver(report, recordings, options)
