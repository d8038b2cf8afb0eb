"""What the virtual GPU cannot run stops with its name."""

import shutil
import subprocess

import pytest

from running import Runner


def test_cupy(virtual):
    (virtual.folder / "cupy.py").write_text("")
    assert (
        "ImportError: streamsan: the virtual GPU cannot run CuPy"
        in virtual(virtual.script("import cupy")).stderr
    )


@pytest.mark.parametrize(
    ("runtime", "name"),
    [
        ("shared", "the CUDA kernel scale, which comes without PTX"),
        ("static", "the CUDA runtime that is linked into kernels.so"),
    ],
)
def test_an_extension_that_ignores_errors_still_fails_the_run(runtime, name, virtual):
    if shutil.which("nvcc") is None:
        pytest.skip("needs nvcc")
    source = virtual.folder / "kernels.cu"
    source.write_text('__global__ void scale() {}\nextern "C" void launch() { scale<<<1, 1>>>(); }')
    build = [
        "nvcc",
        "-shared",
        "-gencode=arch=compute_80,code=sm_80",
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


KERNEL = """
    import torch, triton, triton.language as tl
    @triton.jit
    def kernel(x):
        {}
    kernel[(1,)](torch.zeros(1, dtype=torch.long, device="cuda"))
"""


def test_an_unknown_instruction_is_refused_by_name(virtual):
    query = 'tl.inline_asm_elementwise("txq.width.b32 $0, [$1];", "=r,l", [x], tl.int32, False, 1)'
    outcome = virtual(virtual.script(KERNEL.format(query)))
    assert outcome.status == 1
    assert "cannot run the instruction txq.width.b32, in the kernel kernel" in outcome.stderr


def test_a_kernel_that_waits_for_ever_is_stopped(virtual):
    outcome = virtual(virtual.script(KERNEL.format("while tl.atomic_add(x, 0) == 0: pass")))
    assert outcome.status == 1
    assert "was stopped: it waits for a value that nothing writes" in outcome.stderr
