"""Fails if a C++ file includes something against the direction in docs/architecture.md."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
_VOCABULARY = {"base", "events"}
_CAPTURE = {*_VOCABULARY, "session", "capture", "streamsan"}
_VIRTUAL = {"virtual/device", "virtual/runtime"}
_FUSER = ["fusion/graph", "fusion/kernels", "fusion/runtime", "fusion/torch"]
# What a folder of src may use beside itself and the standard and small libraries. A name stands
# for its subfolders too, unless they are listed.
MAY_USE = {
    "base": set(),
    "events": {"base"},
    "event_file": _VOCABULARY,
    "ptx": _VOCABULARY,
    "analysis": _VOCABULARY,
    "analysis/order": _VOCABULARY,
    "analysis/races": {*_VOCABULARY, "analysis/order"},
    "analysis/findings": {*_VOCABULARY, "analysis/order", "analysis/races"},
    "analysis/ranks": {
        *_VOCABULARY,
        "analysis",
        "analysis/order",
        "analysis/races",
        "analysis/findings",
    },
    "report": {*_VOCABULARY, "analysis/findings", "analysis/performance"},
    "session": {*_VOCABULARY, "event_file", "analysis", "report"},
    # Capture knows the words of findings, but can ask the running analysis nothing.
    "capture": {*_CAPTURE, "analysis/findings", "report"},
    "capture/host_guard": {*_CAPTURE, "analysis/order"},
    "nccl": _CAPTURE,
    "cuda": {*_CAPTURE, "analysis/findings", "ptx", "nccl", "CUDA"},
    "torch": {*_CAPTURE, "analysis/findings", "CUDA", "PyTorch"},
    "virtual/nvml": {"virtual/runtime", "CUDA"},
    "virtual/device": _CAPTURE,
    "virtual/executor": {*_VOCABULARY, "ptx", "virtual/device"},
    "virtual/runtime": {*_CAPTURE, "ptx", "virtual/device", "virtual/executor", "CUDA"},
    "virtual/unsupported": {"cuda/calls", "virtual/runtime"},
    "virtual/driver": {*_CAPTURE, *_VIRTUAL, "virtual/unsupported", "CUDA"},
    "virtual/nccl": {*_CAPTURE, "nccl", *_VIRTUAL, "CUDA"},
    "virtual/redirection": {*_CAPTURE, *_VIRTUAL, "CUDA", "PyTorch"},
    "stream_ops": {"streamsan", "PyTorch"},
    "fusion/graph": {"streamsan"},
    "fusion/kernels": {"streamsan", *_FUSER[:1]},
    "fusion/runtime": {"streamsan", *_FUSER[:2], "CUDA"},
    "fusion/torch": {"streamsan", *_FUSER[:3], "PyTorch"},
}
MAY_USE["python"] = {*MAY_USE, "streamsan", "Python"}
MAY_USE["survey"] = {*MAY_USE, "PyTorch", "Python"}
OUTSIDERS = {
    "CUDA": r"cuda|cupti|nvrtc|nvtx|nvml",
    "PyTorch": r"ATen/|c10/|torch/",
    "Python": r"Python\.h|internal/|pybind11/|nanobind/",
}


def part_of(bracket: str, header: str) -> str | None:
    if bracket == '"':
        return header.rpartition("/")[0] or None
    return next((name for name, start in OUTSIDERS.items() if re.match(start, header)), None)


def is_within(folder: str, name: str) -> bool:
    return f"{folder}/".startswith(f"{name}/")


def may_use(folder: str, part: str) -> bool:
    own = max((name for name in MAY_USE if is_within(folder, name)), key=len, default=folder)
    return any(is_within(part, name) for name in {own, *MAY_USE.get(own, ())})


def violations(source: Path) -> list[str]:
    found = []
    for path in sorted(source.rglob("*")):
        if path.suffix not in (".h", ".c", ".cpp"):
            continue
        folder = path.parent.relative_to(source).as_posix()
        for bracket, header in re.findall(
            r'^#include ([<"])(.*)[>"]', path.read_text(), re.MULTILINE
        ):
            part = part_of(bracket, header)
            if part is not None and not may_use(folder, part):
                found.append(f"{path}: {folder} may not include {header}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(violations(ROOT / "src")) or None)
