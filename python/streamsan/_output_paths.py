"""Which file an output's path leads to, whatever links are on the way."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from streamsan._errors import StreamsanError

_STANDARD_OUTPUTS = (1, 2)


def absolute(path: str | os.PathLike[str] | None) -> str:
    """For a file that is opened later, when the program may have changed its directory."""
    return str(Path(path).absolute()) if path else ""


def standard_stream(path: Path) -> int | None:
    """The descriptor of our stdout or stderr, if that is the same file."""
    for descriptor in _STANDARD_OUTPUTS:
        with contextlib.suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def require_apart(path: Path, others: Iterable[str | os.PathLike[str]]) -> None:
    with contextlib.suppress(OSError):
        if path.is_char_device():  # such as /dev/null, where nothing can be lost
            return
    if any(_is_same_file(path, other) for other in others):
        raise StreamsanError(f"will not write {path}, which this command also uses otherwise")


def _is_same_file(path: Path, other: str | os.PathLike[str]) -> bool:
    try:
        return os.path.samefile(path, other)
    except OSError:
        return os.path.realpath(path) == os.path.realpath(other)


def require_openable(path: Path) -> None:
    """Try it out, and leave no trace."""
    try:
        existed = path.exists()
        if not path.is_fifo():  # whose reader would take our closing it for the end
            path.open("ab").close()
        if not existed:
            path.resolve().unlink()  # not the link that led there
    except OSError as error:
        raise StreamsanError(f"cannot write {path}: {error.strerror}") from None
