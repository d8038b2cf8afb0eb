"""The table of the driver's functions is complete, and right about their versions."""

import functools
import re
import subprocess
from collections import defaultdict

from building import cuda_headers
from running import TESTS

CALLS = TESTS.parent / "src" / "cuda" / "calls"
SUFFIX = r"(_v\d+)?(_ptsz|_ptds)?$"


def preprocess(text, *flags):
    command = ["gcc", "-E", "-P", "-xc", cuda_headers(), *flags, "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


@functools.cache
def header_version():
    return int(preprocess("#include <cuda.h>\nCUDA_VERSION").split()[-1])


@functools.cache
def table():
    text = preprocess((CALLS / "functions.inc").read_text(), f"-DCUDA_VERSION={header_version()}")
    rows = re.findall(r"([A-Z]+)\((\w+)(?:, (\d+))?\)", text)
    assert len(rows) == len({name for _, name, _ in rows}), "a function has two rows"
    return {name: (meaning, int(since or 0)) for meaning, name, since in rows}


def from_each_view(header, pattern):
    """As a program sees it, as one with per-thread streams does, and with the old variants."""
    views = ["PLAIN", "CUDA_API_PER_THREAD_DEFAULT_STREAM", "__CUDA_API_VERSION_INTERNAL"]
    texts = [preprocess(f"#include <{header}>", f"-D{view}") for view in views]
    return {found for text in texts for found in re.findall(pattern, text)}


def test_every_function_of_cuda_h_is_classed():
    declared = from_each_view("cuda.h", r"(?<!inline )CUresult\s+(cu\w+)\s*\(")
    assert {"cuInit", "cuMemAlloc", "cuMemAlloc_v2", "cuMemcpyHtoD_v2_ptds"} <= declared
    assert sorted(declared - table().keys()) == []
    assert {meaning for meaning, _ in table().values()} == {"MODELLED", "UNCHECKED", "HARMLESS"}


def test_the_versions_are_those_of_cugetprocaddress():
    known, listed = defaultdict(set), defaultdict(set)
    for symbol, version in from_each_view("cudaTypedefs.h", r"PFN_(\w+)_v(\d{4,})\)"):
        known[symbol].add(int(version))
    for name, (_, since) in table().items():
        if since <= header_version():
            listed[re.sub(SUFFIX, "", name, count=1)].add(since)
    # A harmless function has no version, so all of its variants must be harmless.
    observed = {symbol: versions for symbol, versions in listed.items() if versions != {0}}
    assert observed == {symbol: known[symbol] for symbol in observed}


def test_twins_mean_the_same():
    for name, row in table().items():
        assert table()[re.sub(r"_pt(sz|ds)$", "", name)] == row, name
