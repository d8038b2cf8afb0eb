import sys
import time
from collections.abc import Sequence
from pathlib import Path


class Progress:
    """Says how much of the recordings has been read, once that takes a while."""

    def __init__(self, task: str, recordings: Sequence[Path]) -> None:
        self._task = task
        self._total = max(sum(path.stat().st_size for path in recordings if path.is_file()), 1)
        self._on_terminal = sys.stderr.isatty()
        self._due = time.monotonic() + 1
        self._shown = False

    def __call__(self, bytes_read: int) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + (0.2 if self._on_terminal else 10)
        self._shown = True
        line = f"streamsan: {self._task}: {min(100 * bytes_read // self._total, 100)}%"
        print(line, end="\r" if self._on_terminal else "\n", file=sys.stderr, flush=True)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_details: object) -> None:
        if self._shown and self._on_terminal:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
