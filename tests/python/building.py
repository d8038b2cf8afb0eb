"""Builds C++ programs as a user would, with debug information."""

import shutil
import subprocess
from pathlib import Path

import pytest

from running import TESTS
from streamsan import _adapter, _environment

NATIVE = TESTS / "native"
TARGET = ["-arch=sm_89", "-cudart=shared"]  # which the virtual GPU can run too


def cuda_headers():
    return f"-I{next(_environment.torch_folder().parent.glob('nvidia/*/include/nvtx3')).parent}"


def toolkit():
    if shutil.which("nvcc") is None:
        pytest.skip("needs nvcc")
    return Path(shutil.which("nvcc")).resolve().parents[1]


def libtorch_command():
    torch, cuda = _environment.torch_folder(), toolkit()
    return [
        *("g++", "-std=c++20", "-g1", f"-I{torch}/include", f"-I{cuda}/include"),
        *(f"-L{cuda}/lib64", f"-L{torch}/lib", f"-Wl,-rpath,{torch}/lib", "-Wl,--no-as-needed"),
        *("-ltorch_cuda", "-ltorch_cpu", "-lc10_cuda", "-lc10", "-lcudart"),
    ]


def build(name, folder, *libraries):
    source, program, package = NATIVE / name, folder / "program", _environment.PACKAGE
    if source.suffix == ".cpp":
        command, linker = libtorch_command(), "-Wl,"
    else:
        command, linker = [toolkit() / "bin/nvcc", "-std=c++20", "-g", *TARGET], "-Xlinker="
    if name.startswith("per_thread"):
        command += ["--default-stream", "per-thread"]
    if libraries:
        command.append(f"-I{package}/include")
        for each in (package, _adapter.provide(_adapter.EVERYTHING)):
            command += [f"-L{each}", f"{linker}-rpath={each}"]
    subprocess.run(
        [*command, source, *(f"-l{each}" for each in libraries), "-o", program], check=True
    )
    return program
