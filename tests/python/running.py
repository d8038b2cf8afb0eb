"""Runs the command line as a user does."""

import functools
import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
STREAMSAN = [sys.executable, "-m", "streamsan"]
RACE = """\
import torch
x = torch.zeros(1024, device="cuda")
with torch.cuda.stream(torch.cuda.Stream()):
    x.add_(1)
"""


@functools.cache
def has_gpu():
    """Asked in a child, so that this process never initialises CUDA."""
    return "streamsan run: ready" in streamsan("doctor").stdout


def require_gpu():
    if not has_gpu():
        pytest.skip("needs a GPU")


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    report: dict | None = None

    @property
    def races(self):
        return [f for f in self.report["findings"] if f["kind"] == "race"]


def streamsan(*arguments, cwd=None, **variables):
    command = [*STREAMSAN, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, env=os.environ | variables, timeout=600
    )
    return Outcome(done.returncode, done.stdout, done.stderr)


@dataclass
class Runner:
    folder: Path
    flags: list[str]

    def script(self, *parts):
        path = self.folder / "program.py"
        path.write_text("".join(textwrap.dedent(part) for part in parts))
        return path

    def __call__(self, *arguments, **variables):
        report = self.folder / "report.json"
        report.unlink(missing_ok=True)
        outcome = streamsan(
            "run", *self.flags, "--json", report, *arguments, cwd=self.folder, **variables
        )
        outcome.report = json.loads(report.read_text()) if report.exists() else None
        return outcome
