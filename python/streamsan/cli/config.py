"""Options from [tool.streamsan] of the nearest pyproject.toml."""

import argparse
import tomllib
from pathlib import Path
from typing import Any

from streamsan._errors import StreamsanError
from streamsan._native import OptionSpec, OptionType
from streamsan.cli import flags


def _find_table() -> tuple[Path, dict[str, Any]] | None:
    for folder in [Path.cwd(), *Path.cwd().parents]:
        path = folder / "pyproject.toml"
        if path.is_file():
            return path, _read_table(path)
    return None


def _read_table(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        # Another tool's mistake is not ours to stop at.
        tools = tomllib.loads(text).get("tool") if "streamsan" in text else None
    except (OSError, ValueError, RecursionError) as error:
        raise StreamsanError(f"cannot read {path}: {error}") from None
    table = tools.get("streamsan", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise StreamsanError(f"{path}: tool.streamsan must be a table")
    return table


def read_config() -> dict[str, Any]:
    """The values that the file sets, by their options' names."""
    path, table = _find_table() or (Path(), {})
    specs = {spec.flag.removeprefix("--"): spec for spec in flags.FLAGS if spec.in_config}
    values = {}
    for key, given in table.items():
        spec = specs.get(key.replace("_", "-"))
        try:
            if spec is None:
                raise ValueError(f"it is not one of {', '.join(sorted(specs))}")
            values[spec.name] = _convert(spec, given, path.parent)
        except (ValueError, argparse.ArgumentTypeError) as error:
            raise StreamsanError(f"{path}: tool.streamsan.{key}: {error}") from None
    return values


def _convert(spec: OptionSpec, given: Any, folder: Path) -> Any:
    is_switch, is_path = spec.type is OptionType.SWITCH, spec.type is OptionType.PATH
    if is_switch != isinstance(given, bool):
        raise ValueError(
            "expected true or false" if is_switch else "expected a value, not true or false"
        )
    if is_switch:  # true stands for giving the flag
        return given != flags.default_of(spec)
    if isinstance(given, list):
        given = ",".join(map(str, given)) or "none"
    if not isinstance(given, str if is_path else str | int):
        raise ValueError(f"{given!r} is of the wrong type")
    value = flags.reader_of(spec)(str(given))
    if is_path and "\0" in str(value):
        raise ValueError("a file's name cannot hold a null character")
    return folder / value if is_path else value
