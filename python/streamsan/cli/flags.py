"""The flags that the table of options describes, and how their values are read."""

import argparse
import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from streamsan._native import Options, OptionSpec, OptionType, option_table

FLAGS = [spec for spec in option_table() if spec.flag]
_METAVARS = {OptionType.NUMBER: "N", OptionType.COUNT: "N", OptionType.PATH: "FILE"}
_LARGEST_COUNT = 2**64 - 1


def flag_of(name: str) -> str:
    return next(spec.flag for spec in FLAGS if spec.name == name)


def default_of(spec: OptionSpec) -> Any:
    return getattr(Options(), spec.name)


def argparse_keywords(spec: OptionSpec) -> dict[str, Any]:
    """Those for add_argument. A flag that is not given leaves no attribute."""
    default = default_of(spec)
    shown = ",".join(default) if isinstance(default, list) else default
    keywords: dict[str, Any] = {
        "dest": spec.name,
        "default": argparse.SUPPRESS,
        "help": spec.help.format(choices=",".join(spec.choices), default=shown),
    }
    if spec.type is OptionType.SWITCH:
        return keywords | {"action": "store_const", "const": not default}
    if spec.type is OptionType.PACKAGES:
        keywords["action"] = "extend"
    if spec.type is OptionType.CHOICE:
        return keywords | {"choices": spec.choices}
    return keywords | {"type": reader_of(spec), "metavar": spec.metavar or _METAVARS[spec.type]}


def reader_of(spec: OptionSpec) -> Callable[[str], Any]:
    """What makes the option's value from text, or raises ArgumentTypeError."""
    readers: dict[OptionType, Callable[[str], Any]] = {
        OptionType.NUMBER: functools.partial(_number, spec),
        OptionType.COUNT: functools.partial(_number, spec),
        OptionType.PATH: _path,
        OptionType.CHOICE: functools.partial(_choice, spec.choices),
        OptionType.CHOICES: functools.partial(_names, spec.choices),
        OptionType.KINDS: functools.partial(_kinds, spec.choices),
        OptionType.PACKAGES: _packages,
    }
    return readers[spec.type]


def _path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("expected a file's name, not an empty one")
    return Path(text)


def _number(spec: OptionSpec, text: str) -> int:
    if spec.most is not None and not (text.isdecimal() and spec.least <= int(text) <= spec.most):
        raise argparse.ArgumentTypeError(f"expected {spec.least} to {spec.most}, not {text!r}")
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, not {text!r}")
    return min(int(text), _LARGEST_COUNT)


def _choice(known: Sequence[str], text: str) -> str:
    if text not in known:
        raise argparse.ArgumentTypeError(f"expected one of {', '.join(known)}")
    return text


def _names(known: Sequence[str], text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in known:
            raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(known)}")
    return names


def _kinds(known: Sequence[str], text: str) -> list[str]:
    return [] if text.strip() == "none" else _names(known, text)


def _packages(text: str) -> list[str]:
    packages = ["==".join(map(str.strip, each.split("=="))) for each in text.split(",")]
    for package in packages:
        if not re.fullmatch(r"\w[\w-]*(==\w[\w.+!-]*)?", package, re.ASCII):
            raise argparse.ArgumentTypeError(f"expected NAME or NAME==VERSION, not {package!r}")
    return [] if packages == ["none"] else packages
