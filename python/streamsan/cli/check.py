import argparse
import json

from streamsan import _native
from streamsan.cli import outcome, outputs
from streamsan.cli.progress import Progress
from streamsan.cli.settings import analysis_settings


def main(options: argparse.Namespace) -> int:
    outputs.require_writable(options, options.recordings)
    settings = json.dumps(analysis_settings(options))
    with Progress("checking", options.recordings) as progress:
        report = _native.replay(options.recordings, settings, progress)
    return outcome.deliver(report, options.recordings, options)
