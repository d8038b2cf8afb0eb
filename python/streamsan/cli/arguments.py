import argparse
import functools
import sys
from pathlib import Path

from streamsan import __version__, _environment
from streamsan._nvtx import SCOPES
from streamsan.cli.config import read_config
from streamsan.cli.settings import virtual_devices

CATEGORIES = ("race", "possible", "hazard", "sync", "masked", "unchecked")
MAX_VIRTUAL_DEVICES = 16
_NVTX_ALONE = {"nvtx", "nvtx_shapes", "nvtx_scopes", "no_config", "module", "program"}
_EPILOG = """\
Options can also stand in [tool.streamsan] of pyproject.toml.

exit status:
  the program's own, if it failed
  66  a finding that --fail-on selects
  2   streamsan could not do its job
  0   otherwise"""
_EXAMPLES = """\
examples:
  streamsan run train.py                 check it on the GPU
  streamsan run --virtual train.py       or without one
  streamsan run --html out.html -m app   also syncs and a timeline
  streamsan run -- torchrun train.py     any command, with its children"""


class _PrintAndExit(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, *_details: object, **_named: object
    ) -> None:
        print(self.const)
        parser.exit()


def parse(arguments: list[str]) -> argparse.Namespace:
    style = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        "streamsan",
        description="Find races and hidden syncs in CUDA programs.",
        epilog=_EXAMPLES,
        formatter_class=style,
    )
    parser.add_argument("--version", action="version", version=f"streamsan {__version__}")
    parser.add_argument(
        "--cmake-dir",
        action=_PrintAndExit,
        nargs=0,
        const=_environment.PACKAGE / "cmake",
        help="print the folder for find_package(streamsan), and exit",
    )
    commands = parser.add_subparsers(dest="subcommand", required=True, metavar="COMMAND")
    run = commands.add_parser(
        "run",
        help="run a program and check it",
        usage="%(prog)s [options] (script.py | -m module | -- command) [arguments]",
        epilog=_EPILOG,
        formatter_class=style,
        allow_abbrev=False,
    )
    _add_run_options(run)
    check = commands.add_parser(
        "check",
        help="check recordings, on any machine",
        usage="%(prog)s [options] RECORDING...",
        epilog=_EPILOG,
        formatter_class=style,
    )
    check.add_argument("recordings", nargs="+", type=Path, metavar="RECORDING")
    _add_report_options(check, ("report",))
    commands.add_parser("doctor", help="say what was found, and what would stop a run")

    options = parser.parse_args(arguments)
    if options.subcommand == "check":
        _apply_config(options, check, arguments[1:])
    elif options.subcommand == "run":
        options = parse_run_options(arguments[1:])
        options.subcommand, options.command = "run", _command(options, run)
    return options


def parse_run_options(arguments: list[str]) -> argparse.Namespace:
    parser = _run_parser()
    options = parser.parse_args(arguments)
    _apply_config(options, parser, arguments)
    options.nvtx = options.nvtx or options.nvtx_shapes or bool(options.nvtx_scopes)
    asks_for_nvtx = any(name.startswith("nvtx") for name in options.given)
    is_virtual = virtual_devices(options) > 0
    options.checks = is_virtual or not (asks_for_nvtx and options.given <= _NVTX_ALONE)
    return options


def _run_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("streamsan run", allow_abbrev=False)
    _add_run_options(parser)
    return parser


def _apply_config(
    options: argparse.Namespace, parser: argparse.ArgumentParser, arguments: list[str]
) -> None:
    """The command line has the last word."""
    unset = argparse.Namespace(**dict.fromkeys(vars(options), ...))
    given = {
        name
        for name, value in vars(parser.parse_args(arguments, unset)).items()
        if value is not ...
    }
    configured = {} if options.no_config else read_config(_run_parser())
    vars(options).update(
        {name: configured[name] for name in (configured.keys() & vars(options).keys()) - given}
    )
    options.given = given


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
        help="guard all pinned memory, not only what NumPy, DLPack or data_ptr() has exposed",
    )
    add(
        "--no-guards",
        action="store_true",
        help="protect no pages: count raw accesses to pinned memory as unchecked instead",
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
    _add_report_options(parser, ("report", "warn", "error"))


def _add_report_options(parser: argparse.ArgumentParser, sync_choices: tuple[str, ...]) -> None:
    add = parser.add_argument_group("reports").add_argument
    add("--json", type=Path, metavar="FILE", help="write the report as JSON too")
    add("--sarif", type=Path, metavar="FILE", help="write it as SARIF, for code scanning")
    add("--html", type=Path, metavar="FILE", help="write one page with findings and a timeline")
    add("--timeline", type=Path, metavar="FILE", help="write a trace that Perfetto opens")
    add("--log-accesses", action="store_true", help="print what each launching op reads and writes")

    add = parser.add_argument_group("what counts").add_argument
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
    add(
        "--write-suppressions",
        type=Path,
        metavar="FILE",
        help="accept the findings: add rules for them to the file",
    )
    add("--min-launches", type=_count, default=0, metavar="N", help="fail if fewer were checked")
    add("--no-config", action="store_true", help="ignore pyproject.toml")


def _categories(text: str) -> list[str]:
    return [] if text.strip() == "none" else _names(CATEGORIES, text)


def _names(known: tuple[str, ...], text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in known:
            raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(known)}")
    return names


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(text)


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
