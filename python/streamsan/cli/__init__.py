"""The command line."""

import signal
import sys
from collections.abc import Sequence

from streamsan.cli import check, doctor, run
from streamsan.cli.arguments import parse
from streamsan.cli.outcome import FAILURE_STATUS


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        options = parse(sys.argv[1:] if arguments is None else list(arguments))
        commands = {"run": run.main, "check": check.main, "doctor": doctor.main}
        return commands[options.subcommand](options)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except RuntimeError as error:
        print(f"streamsan: error: {error}", file=sys.stderr)
        return FAILURE_STATUS
