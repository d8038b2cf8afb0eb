"""Options from [tool.streamsan] of the nearest pyproject.toml."""

import argparse
import tomllib
from pathlib import Path
from typing import Any

from streamsan._errors import StreamsanError

_NOT_IN_FILES = {"help", "no-config", "write-suppressions"}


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


def read_config(parser: argparse.ArgumentParser) -> dict[str, Any]:
    """The values of the parser's options that the file sets."""
    path, table = _find_table() or (Path(), {})
    actions = {
        flag.removeprefix("--"): action
        for action in parser._actions
        for flag in action.option_strings
        if flag.startswith("--") and flag.removeprefix("--") not in _NOT_IN_FILES
    }
    values = {}
    for key, given in table.items():
        action = actions.get(key.replace("_", "-"))
        try:
            if action is None:
                raise ValueError(f"it is not one of {', '.join(sorted(actions))}")
            values[action.dest] = _convert(action, given, path.parent)
        except (ValueError, argparse.ArgumentTypeError) as error:
            raise StreamsanError(f"{path}: tool.streamsan.{key}: {error}") from None
    return values


def _convert(action: argparse.Action, given: Any, folder: Path) -> Any:
    if (action.nargs == 0) != isinstance(given, bool):
        raise ValueError("expected true or false" if action.nargs == 0 else "expected a value")
    if isinstance(given, bool):
        return given
    if isinstance(given, list):
        given = ",".join(map(str, given)) or "none"
    if action.type is Path and isinstance(given, str):
        return folder / given
    if action.type is Path or not isinstance(given, str | int):
        raise ValueError(f"{given!r} is of the wrong type")
    if action.choices is not None and given not in action.choices:
        raise ValueError(f"expected one of {', '.join(action.choices)}")
    return action.type(str(given)) if callable(action.type) else given
