"""Proves, once for each adapter and Python, that ops, allocations and stacks are seen.

The adapter leans on private names of PyTorch's. If one changed its meaning, the build would still
succeed, and every program would pass. The proof runs in a process of its own, so that it does not
start CUDA in the program's.
"""

import contextlib
import os
import sys
import zlib
from pathlib import Path
from typing import Any

from streamsan import _adapter, _native
from streamsan._adapter import cache, layout
from streamsan._adapter.pytorch import PyTorch
from streamsan._errors import StreamsanError

# It tells the processes of a run, and the self-test's own, which adapter needs no test.
VARIABLE = "STREAMSAN_SELF_TESTED"
_PROGRAM = Path(__file__).with_name("self_test_program.py")
# What must be seen: the cause of a race, an op in it, and the comment on that op's line.
_EXPECTED = {
    "ops and their lines": ("missing-wait", "aten::sum", "# reads"),
    "frees and reuse": ("memory-reuse", "aten::mul_", "# writes before the free"),
    "pinned memory": ("missing-host-sync", "aten::copy_", "# uploads"),
}
_SECONDS = 600
# Settings that are meant for the user's program.
_DROPPED_VARIABLES = ("STREAMSAN_OPTIONS", "PYTORCH_", "TORCH_CUDA_SANITIZER", "PYTHONWARNINGS")


def identity() -> str:
    """Changes with Python, with PyTorch's files and with streamsan's."""
    torch = _adapter.require_torch()
    files = [torch.folder / "__init__.py", torch.folder / "lib/libtorch_cpu.so"]
    files += [
        Path(_native.__file__),
        _adapter.provide(_adapter.CHECKER) / layout.file_name("torch"),
    ]
    states = [(file, os.path.exists(file) and os.stat(file).st_mtime_ns) for file in files]
    return f"{torch.build}-{zlib.crc32(ascii([sys.version, states]).encode()):08x}"


def require_pass(on_virtual_gpu: bool) -> None:
    """Build the adapter if need be, and raise StreamsanError unless it passes."""
    name = identity()
    if os.environ.get(VARIABLE) == name:
        return
    stamps = [f"{name}.virtual", *([] if on_virtual_gpu else [f"{name}.gpu"])]
    with contextlib.ExitStack() as stack:
        folder = None
        # A prebuilt adapter works without a cache. It is then tested at every start.
        with contextlib.suppress(OSError, StreamsanError):
            folder = cache.root() / "self-tests"
            if _has_any(folder, stamps):
                return
            stack.enter_context(cache.locked(folder, "test", "testing the adapter"))
            if _has_any(folder, stamps):
                return
        passed = _test(_adapter.require_torch(), name, stamps)
        with contextlib.suppress(OSError):
            if folder is not None:
                (folder / passed).touch()


def _has_any(folder: Path, stamps: list[str]) -> bool:
    return any((folder / stamp).exists() for stamp in stamps)


def _test(torch: PyTorch, name: str, stamps: list[str]) -> str:
    """The virtual GPU comes first: a real one may be full, or held by the program."""
    for stamp in stamps:
        failure = _run_program(torch, name, stamp.endswith(".virtual"))
        if failure is None:
            return stamp
    raise StreamsanError(
        f"the self-test fails with PyTorch {torch.version}, so races would be missed: {failure}. "
        f"{torch.note() or 'Reinstall PyTorch, or try another version'}"
    )


def _run_program(torch: PyTorch, name: str, on_virtual_gpu: bool) -> str | None:
    import json
    import subprocess
    import tempfile

    with tempfile.TemporaryDirectory(prefix="streamsan-") as scratch:
        report, program = Path(scratch, "report.json"), Path(scratch, _PROGRAM.name)
        program.write_bytes(_PROGRAM.read_bytes())  # reports pass over the package's own lines
        command = [sys.executable, "-m", "streamsan", "run", "--no-config", "--json", str(report)]
        command += [*(["--virtual"] if on_virtual_gpu else []), str(program)]
        variables = _variables(torch, on_virtual_gpu) | {VARIABLE: name}
        try:
            done = subprocess.run(
                command,
                env=variables,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return f"it did not end in {_SECONDS} s"
        lines = [line for line in done.stderr.splitlines() if "rror: " in line]
        if not report.exists():
            return lines[-1] if lines else f"it ended with status {done.returncode}"
        fields = json.loads(report.read_text())
    reasons = fields["problems"] or (fields["incomplete"] and (lines[-1:] or fields["incomplete"]))
    return str(reasons[0]) if reasons else _unseen(fields["findings"])


def _variables(torch: PyTorch, on_virtual_gpu: bool) -> dict[str, str]:
    dropped = (*_DROPPED_VARIABLES, *(["CUDA_VISIBLE_DEVICES"] if on_virtual_gpu else []))
    variables = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    # The first entry is the program's own folder, whose modules could hide the standard ones.
    needs_first = Path(sys.path[0]).absolute() in (torch.folder.parent, layout.PACKAGE.parent)
    path = map(os.path.abspath, sys.path[0 if needs_first else 1 :])
    return variables | {"PYTHONPATH": os.pathsep.join(path), "PYTHONSAFEPATH": "1"}


def _unseen(findings: list[Any]) -> str | None:
    races = [each for each in findings if each["kind"] == "race" and each["certainty"] == "certain"]
    for subject, (cause, op, comment) in _EXPECTED.items():
        if not any(
            race["cause"] == cause and access["op"] == op and _passes(access["stack"], comment)
            for race in races
            for access in race["accesses"]
        ):
            return f"{subject} are not seen"
    allocations = [race["memory"]["allocated_at"] for race in races if race["memory"]]
    return (
        None if any(_passes(s, "# allocates") for s in allocations) else "allocations are not seen"
    )


def _passes(stack: list[Any], comment: str) -> bool:
    return any(frame.get("source", "").endswith(comment) for frame in stack)
