import argparse
import functools
import sys
from pathlib import Path
from typing import Any

from streamsan import __version__
from streamsan._nvtx import SCOPES

CATEGORIES = ("race", "possible", "hazard", "sync")
MAX_VIRTUAL_DEVICES = 16
_NVTX_ALONE = {"nvtx", "nvtx_shapes", "nvtx_scopes", "module", "program"}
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
    _add_report_options(run, ("report", "warn", "error"))

    check = commands.add_parser(
        "check", help="check recordings, on any machine", epilog=_EXIT_STATUS
    )
    check.add_argument("recordings", nargs="+", type=Path, metavar="RECORDING")
    _add_report_options(check, ("report",))

    commands.add_parser("doctor", help="say what was found, and what would stop a run")

    options = parser.parse_args(arguments)
    if options.subcommand == "run":
        options.command = _command(options, run)
        options.nvtx = options.nvtx or options.nvtx_shapes or bool(options.nvtx_scopes)
        defaults = vars(run.parse_args([]))
        given = {name for name, value in defaults.items() if getattr(options, name) != value}
        options.checks = not options.nvtx or not given <= _NVTX_ALONE
    return options


def analysis_settings(options: argparse.Namespace) -> dict[str, Any]:
    """The native options that `run` and `check` share."""
    return {
        "suppressions": absolute(options.suppressions),
        "fail_on": options.fail_on,
        "log_accesses": options.log_accesses,
        "report_syncs": options.syncs == "report"
        or "sync" in options.fail_on
        or bool(options.html),
        "allow_explicit_syncs": options.allow_explicit_syncs,
    }


def absolute(path: Path | None) -> str:
    return "" if path is None else str(path.absolute())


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
    add(
        "--nvtx",
        action="store_true",
        help="put an NVTX range around each op; alone, it checks nothing and runs under Nsight",
    )
    add("--nvtx-shapes", action="store_true", help="the same, with inputs' sizes and producers")
    add(
        "--nvtx-scopes",
        type=functools.partial(_names, tuple(SCOPES)),
        metavar="SCOPES",
        help=f"the same, for only some of {','.join(SCOPES)}",
    )
    add("-m", dest="module", nargs=argparse.REMAINDER, help="run a module, as python -m does")
    add("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def _add_report_options(parser: argparse.ArgumentParser, sync_choices: tuple[str, ...]) -> None:
    add = parser.add_argument
    add("--json", type=Path, metavar="FILE", help="write the report as JSON too")
    add("--html", type=Path, metavar="FILE", help="write one page with findings and a timeline")
    add("--timeline", type=Path, metavar="FILE", help="write a trace that Perfetto opens")
    add(
        "--syncs",
        choices=sync_choices,
        help="find the calls that block the host: rank their lines, or warn or raise at each",
    )
    add("--allow-explicit-syncs", action="store_true", help="let calls of synchronize through")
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
    return [] if text.strip() == "none" else _names(CATEGORIES, text)


def _names(known: tuple[str, ...], text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in known:
            raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(known)}")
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
