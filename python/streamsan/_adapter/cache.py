"""The folder of the adapters that were built on this machine, which many processes share."""

import contextlib
import errno
import fcntl
import os
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

from streamsan._errors import StreamsanError

VARIABLE = "STREAMSAN_CACHE_DIR"


def root() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    if not os.environ.get(VARIABLE) and caches.startswith("~"):
        raise StreamsanError(f"this user has no home folder: set {VARIABLE} to a writable folder")
    return Path(os.environ.get(VARIABLE) or f"{caches}/streamsan/adapters").absolute()


@contextlib.contextmanager
def writing(purpose: str) -> Iterator[None]:
    """Turns any failure to write into one message, which begins with `purpose`."""
    try:
        root().mkdir(parents=True, exist_ok=True)
        if not os.access(root(), os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        yield
    except OSError as error:
        raise StreamsanError(
            f"{purpose}, but the cache {root()} cannot be written ({error.strerror}): "
            f"set {VARIABLE} to a writable folder"
        ) from None


def is_whole(file: Path) -> bool:
    """Loading a library that is cut short would crash the process."""
    try:
        return _checksum_file(file).read_bytes() == _checksum(file)
    except OSError:
        return False


def store(made: Path, file: Path) -> None:
    """Both must be in the cache. A process that has loaded the old file keeps it."""
    _checksum_file(made).write_bytes(_checksum(made))
    _checksum_file(made).replace(_checksum_file(file))
    made.replace(file)


@contextlib.contextmanager
def locked(folder: Path, name: str, activity: str) -> Iterator[None]:
    """The kernel gives the lock up when its holder dies."""
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / f"{name}.lock", "a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another process, which is {activity}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)  # a forked child may still have the file open


def say(text: str) -> None:
    sys.stderr.write(f"streamsan: {text}\n")  # in one piece, as several ranks may share it
    sys.stderr.flush()


def _checksum(file: Path) -> bytes:
    return b"%08x" % zlib.crc32(file.read_bytes())


def _checksum_file(file: Path) -> Path:
    return file.with_suffix(".crc32")
