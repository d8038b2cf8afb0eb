import argparse
import sys
from pathlib import Path

from streamsan import __version__

CATEGORIES = ("race", "possible", "hazard", "sync")
MAX_VIRTUAL_DEVICES = 16
_EXIT_STATUS = (
    "exit status: the program's own if it failed; else 66 with a finding that --fail-on selects; "
    "2 if streamsan could not do its job; else 0"
)


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="streamsan", description="Find races between CUDA streams."
    )
    parser.add_argument("--version", action="version", version=f"streamsan {__version__}")
    commands = parser.add_subparsers(dest="subcommand", required=True, metavar="COMMAND")

    run = commands.add_parser(
        "run",
        help="run a program and check it",
        usage="%(prog)s [options] (script.py | -m module | -- command) [arguments]",
        epilog=_EXIT_STATUS,
        allow_abbrev=False,
    )
    _add_run_options(run)
    _add_report_options(run)

    check = commands.add_parser(
        "check", help="check recordings, on any machine", epilog=_EXIT_STATUS
    )
    check.add_argument("recordings", nargs="+", type=Path, metavar="RECORDING")
    _add_report_options(check)

    commands.add_parser("doctor", help="say what was found, and what would stop a run")

    options = parser.parse_args(arguments)
    if options.subcommand == "run":
        options.command = _command(options, run)
    return options


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--virtual", action="store_true", help="use no GPU: compute on the CPU")
    add(
        "--virtual-devices",
        type=_device_count,
        metavar="N",
        help="the same, with N devices instead of one",
    )
    add("--record", type=Path, metavar="FILE", help="keep the events, for streamsan check")
    add(
        "--guard-host",
        action="store_true",
        help="also catch raw accesses to pinned memory, such as NumPy's, by page protection",
    )
    add(
        "--halt-on-error",
        action="store_true",
        help="stop the program at the first finding that --fail-on selects",
    )
    add("-m", dest="module", nargs=argparse.REMAINDER, help="run a module, as python -m does")
    add("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def _add_report_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--json", type=Path, metavar="FILE", help="write the report as JSON too")
    add("--suppressions", type=Path, metavar="FILE", help="leave out the findings that it lists")
    add(
        "--fail-on",
        type=_categories,
        default=["race"],
        metavar="KINDS",
        help=f"any of {','.join(CATEGORIES)}, or none (default: race)",
    )
    add("--log-accesses", action="store_true", help="print what each launching op reads and writes")


def _categories(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if names == ["none"]:
        return []
    for name in names:
        if name not in CATEGORIES:
            raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(CATEGORIES)}")
    return names


def _device_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MAX_VIRTUAL_DEVICES:
        raise argparse.ArgumentTypeError(f"expected 1 to {MAX_VIRTUAL_DEVICES}, not {text!r}")
    return int(text)


def _command(options: argparse.Namespace, parser: argparse.ArgumentParser) -> list[str]:
    program: list[str] = options.program
    if options.module:
        return [sys.executable, "-m", *options.module, *program]
    if program[:1] == ["--"] and len(program) > 1:
        return program[1:]
    if program in ([], ["--"]):
        parser.error("give a script, -m and a module, or -- and a command")
    if not Path(program[0]).exists():
        parser.error(f"there is no script {program[0]}; to run a command, put -- before it")
    return [sys.executable, *program]
