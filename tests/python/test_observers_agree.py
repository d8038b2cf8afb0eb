"""The interposer on a real driver. tests/observers/compare.py covers many more programs."""

import json
import shutil
import subprocess
import sys

import pytest

from building import build
from running import RACE, STREAMSAN, TESTS

PROFILE = """
    import torch
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        torch.ones(4, device="cuda").neg()
        torch.cuda.synchronize()
    print(sum("elementwise_kernel" in event.name for event in profile.events()))
"""


@pytest.mark.usefixtures("gpu")
def test_the_same_events():
    only = "corpus.graph_input_copy.bug,corpus.triton_output_read_early.bug,native.per_thread"
    command = [sys.executable, TESTS / "observers" / "compare.py", "--only", only]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.endswith("\n4 same\n"), done.stdout + done.stderr


def test_the_profiler_keeps_its_kernels(gpu):
    outcome = gpu(gpu.script(PROFILE, RACE))
    assert (outcome.status, outcome.stdout) == (66, "2\n"), outcome.stderr
    assert outcome.report["coverage"]["launches"] == 4


def test_cupti_takes_over_without_the_preload(gpu):
    outcome = gpu("--", "env", "-u", "LD_PRELOAD", sys.executable, gpu.script(RACE))
    assert (outcome.status, outcome.report["problems"]) == (66, [])


@pytest.mark.parametrize("flags", [[], ["--cupti"]])
def test_an_unchecked_call_is_named(flags, gpu):
    program = """
        import ctypes
        driver = ctypes.CDLL("libcuda.so.1")
        driver.cuInit(0)
        driver.cuLaunchGrid(None, 1, 1)
    """
    unchecked = gpu(*flags, gpu.script(program)).report["coverage"]["unchecked"]
    assert [(gap["cause"], gap["subject"]) for gap in unchecked] == [
        ("unmodelled-call", "cuLaunchGrid")
    ]


def test_each_variant_is_the_one_that_the_driver_means(gpu):
    """A lookup by version must lead to the same wrapper as a lookup by the exported name."""
    from test_driver_table import table

    rows = {name: since for name, (meaning, since) in table().items() if meaning == "MODELLED"}
    program = f"""
        import ctypes, re
        driver = ctypes.CDLL("libcuda.so.1")
        def address(function): return ctypes.cast(function, ctypes.c_void_p).value
        for name, since in {rows}.items():
            if not hasattr(driver, name): continue
            found, twin = ctypes.c_void_p(), name.endswith(("_ptsz", "_ptds"))
            version, flags = max(since, 7000) if twin else since, ctypes.c_long(2 * twin)
            symbol = name.partition("_")[0].encode()
            driver.cuGetProcAddress_v2(symbol, ctypes.byref(found), version, flags, None)
            print(name, found.value == address(getattr(driver, name)))
    """
    results = dict(line.split() for line in gpu(gpu.script(program)).stdout.splitlines())
    assert len(results) > 200
    assert [name for name, is_same in results.items() if is_same != "True"] == []


@pytest.mark.parametrize("is_outside", [True, False])
def test_under_nsight_compute(is_outside, gpu):
    if shutil.which("ncu") is None:
        pytest.skip("needs Nsight Compute")
    ncu = ["ncu", "--clock-control", "none", "--metrics", "gpu__time_duration.sum"]
    run = [*STREAMSAN, "run", "--json", "report.json", "--"]
    program = [build("kernel_after_kernel.cu", gpu.folder), "bug"]
    command = [*ncu, *run, *program] if is_outside else [*run, *ncu, *program]
    done = subprocess.run(command, cwd=gpu.folder, capture_output=True, text=True, timeout=100)
    assert done.stdout.count("gpu__time_duration.sum") == 2, done.stdout + done.stderr
    report = json.loads((gpu.folder / "report.json").read_text())
    assert (len(report["findings"]), report["coverage"]["launches"]) == (1, 2), done.stderr
