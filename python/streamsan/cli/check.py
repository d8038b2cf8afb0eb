import argparse
import json

from streamsan import _native
from streamsan.cli import outcome
from streamsan.cli.arguments import analysis_settings
from streamsan.cli.progress import Progress


def main(options: argparse.Namespace) -> int:
    outcome.require_writable_outputs(options, [*options.recordings, options.suppressions])
    settings = json.dumps(analysis_settings(options))
    with Progress("checking", options.recordings) as progress:
        report = _native.replay(options.recordings, settings, progress)
    return outcome.deliver(report, options.recordings, options, with_findings=True)
