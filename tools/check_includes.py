"""Fails if a C++ file includes something against the direction in docs/architecture.md."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
_RECORDER = {"core", "recording", "report", "recorder", "streamsan"}
_FUSER = ["fusion/graph", "fusion/kernels", "fusion/runtime", "fusion/torch"]
# Each folder of src, and what it may use beside itself and the standard and small libraries.
MAY_USE = {
    "core": set(),
    "recording": {"core"},
    "report": {"core"},
    "recorder": _RECORDER,
    "cuda": _RECORDER | {"CUDA"},
    "torch": _RECORDER | {"CUDA", "PyTorch"},
    "virtual/nvml": {"virtual/runtime"},
    "virtual/runtime": _RECORDER | {"cuda", "CUDA"},
    "virtual/redirection": _RECORDER | {"virtual/runtime", "CUDA", "PyTorch"},
    "ops": {"streamsan", "PyTorch"},
    "fusion/graph": {"streamsan"},
    "fusion/kernels": {"streamsan", *_FUSER[:1]},
    "fusion/runtime": {"streamsan", *_FUSER[:2], "CUDA"},
    "fusion/torch": {"streamsan", *_FUSER[:3], "PyTorch"},
}
MAY_USE["python"] = {*MAY_USE, "streamsan", "CUDA", "PyTorch", "Python"}
OUTSIDERS = {
    "CUDA": r"cuda|cupti|nvrtc|nvtx|nvml",
    "PyTorch": r"ATen/|c10/|torch/",
    "Python": r"Python\.h|internal/|pybind11/",
}


def part_of(bracket: str, header: str) -> str | None:
    if bracket == '"':
        return header.rpartition("/")[0] or None
    return next((name for name, start in OUTSIDERS.items() if re.match(start, header)), None)


def violations(source: Path) -> list[str]:
    found = []
    for path in sorted(source.rglob("*")):
        if path.suffix not in (".h", ".c", ".cpp"):
            continue
        folder = path.parent.relative_to(source).as_posix()
        for bracket, header in re.findall(
            r'^#include ([<"])(.*)[>"]', path.read_text(), re.MULTILINE
        ):
            if part_of(bracket, header) not in {None, folder, *MAY_USE.get(folder, ())}:
                found.append(f"{path}: {folder} may not include {header}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(violations(ROOT / "src")) or None)
