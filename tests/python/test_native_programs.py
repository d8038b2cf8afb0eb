"""Programs without Python. They are built as usual, with debug information."""

import shutil
import subprocess
from pathlib import Path

import pytest

from running import TESTS
from streamsan import _environment

NATIVE = TESTS / "native"
PROGRAMS = sorted(path.name for path in NATIVE.iterdir() if path.suffix in (".cu", ".cpp"))


def build_command(source):
    package, torch = _environment.PACKAGE, _environment.torch_folder()
    if source.suffix == ".cpp":
        cuda = Path(shutil.which("nvcc")).resolve().parents[1]
        libraries = [
            "-Wl,--no-as-needed",
            "-ltorch_cuda",
            "-ltorch_cpu",
            "-lc10_cuda",
            "-lc10",
            "-lcudart",
        ]
        folders = [
            f"-I{torch}/include",
            f"-I{cuda}/include",
            f"-L{cuda}/lib64",
            f"-L{torch}/lib",
            f"-Wl,-rpath,{torch}/lib",
        ]
        return ["g++", "-std=c++20", "-g1", source, *folders, *libraries]
    command = ["nvcc", "-std=c++20", "-g", "-arch=native", source]
    if source.stem.startswith("per_thread"):
        command += ["--default-stream", "per-thread"]
    if source.stem.startswith("declared"):
        command += [
            f"-I{package}/include",
            f"-L{package}",
            "-lstreamsan",
            f"-Xlinker=-rpath={package}",
        ]
    return command


@pytest.mark.parametrize("name", PROGRAMS)
def test_verdicts(name, gpu):
    if shutil.which("nvcc") is None:
        pytest.skip("needs nvcc")
    source, program = NATIVE / name, gpu.folder / "program"
    subprocess.run([*build_command(source), "-o", program], check=True)
    marked = [
        n for n, line in enumerate(source.read_text().splitlines(), 1) if "// conflict" in line
    ]

    fixed = gpu("--guard-host", "--", program, "fixed")
    assert (fixed.status, fixed.report["findings"]) == (0, []), fixed.stderr
    assert fixed.report["coverage"]["launches"] >= 2

    racy = gpu("--guard-host", "--", program, "bug")
    print(racy.stderr)
    (race,) = racy.report["findings"]
    sites = [next(f for f in access["stack"] if not f["internal"]) for access in race["accesses"]]
    assert [(Path(site["file"]).name, site["line"]) for site in sites] == [
        (name, n) for n in marked
    ]
    assert race["certainty"] == ("possible" if name == "kernel_after_kernel.cu" else "certain")
