"""What the virtual GPU cannot run stops with its name."""

import shutil
import subprocess

import pytest

from running import TESTS, Runner

RACES = TESTS / "corpus" / "races"


def test_triton(virtual):
    outcome = virtual(RACES / "triton_output_read_early.py", "bug")
    assert outcome.status == 1
    assert "streamsan: error: the virtual GPU cannot run the Triton kernel double" in outcome.stderr


def test_cupy(virtual):
    (virtual.folder / "cupy.py").write_text("")
    assert (
        "ImportError: streamsan: the virtual GPU cannot run CuPy"
        in virtual(virtual.script("import cupy")).stderr
    )


@pytest.mark.parametrize(
    ("runtime", "name"),
    [("shared", "the CUDA kernel scale"), ("static", "the CUDA calls of kernels.so")],
)
def test_an_extension_that_ignores_errors_still_fails_the_run(runtime, name, virtual):
    if shutil.which("nvcc") is None:
        pytest.skip("needs nvcc")
    source = virtual.folder / "kernels.cu"
    source.write_text('__global__ void scale() {}\nextern "C" void launch() { scale<<<1, 1>>>(); }')
    build = [
        "nvcc",
        "-shared",
        "-Xcompiler=-fPIC",
        f"-cudart={runtime}",
        source,
        "-o",
        "kernels.so",
    ]
    subprocess.run(build, cwd=virtual.folder, check=True)
    outcome = virtual(virtual.script("import ctypes, torch; ctypes.CDLL('./kernels.so').launch()"))
    assert outcome.status == 2
    assert f"the virtual GPU cannot run {name}" in outcome.stderr


def test_a_sync_during_a_capture_fails(run):
    program = """
        import torch
        x = torch.ones(1, device="cuda")
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            (x + 1).nonzero()
    """
    assert "not permitted when stream is capturing" in run(run.script(program)).stderr


def test_visible_devices(tmp_path):
    run = Runner(tmp_path, ["--virtual-devices", "3"])
    program = run.script(
        "import torch; print(torch.cuda.device_count(), torch._C._cuda_getDeviceCount())"
    )
    assert run(program, CUDA_VISIBLE_DEVICES="2,0").stdout == "2 2\n"
