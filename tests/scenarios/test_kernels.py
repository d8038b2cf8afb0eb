"""Work that no op describes."""

import ctypes

import pytest
import torch
import triton
import triton.language as tl
from watching import rand, runtime, sources, unchecked, verdicts, watched

import streamsan


@triton.jit
def scale(source, target, FACTOR: tl.constexpr):  # noqa: N803
    offsets = tl.arange(0, 1024)
    tl.store(target + offsets, tl.load(source + offsets) * FACTOR)


def test_triton_loads_are_told_from_stores(side):
    x, y = rand(), rand()
    with watched() as report:
        scale[(1,)](x, y, 2)
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            scale[(1,)](x, y, 2)
        x.sum()
        y.sum()
    (race,) = report.findings
    assert (race["certainty"], race["accesses"][0]["op"]) == ("certain", "scale")
    assert sources(race) == ["scale[(1,)](x, y, 2)", "y.sum()"]


def test_a_declaration_makes_kernels_exact(side):
    x, halves = rand(), rand(2, 1024)
    with watched() as report:
        for stream, half in ((side, halves[0]), (torch.cuda.default_stream(), halves[1])):
            with torch.cuda.stream(stream), streamsan.declare("half", reads=[x], writes=[half]):
                scale[(1,)](x, half, 3)
        with streamsan.declare("again", reads=[x], writes=[halves[0]]):
            scale[(1,)](x, halves[0], 3)
    assert [[a["op"] for a in race["accesses"]] for race in report.findings] == [["half", "again"]]
    assert report.races


def custom_op(name, body, mutates=()):
    def op(x: torch.Tensor, out: torch.Tensor) -> None:
        body(x, out)

    return torch.library.custom_op(f"kernels::{name}", op, mutates_args=mutates)


def races_with(launch, other, side):
    """The verdicts on `other` beside a launch on another stream."""
    launch()
    with watched() as report:
        with torch.cuda.stream(side):
            launch()
        other()
    return verdicts(report)


@pytest.fixture
def fresh_kernels():
    """PTX is read when a module is loaded, so the check must see that."""
    scale.device_caches.clear()
    with watched():
        yield


def test_a_custom_ops_kernel_reaches_beyond_its_arguments(side, fresh_kernels):
    cache, x, out = rand(), rand(), rand()
    op = custom_op("read_cache", lambda x, out: scale[(1,)](cache, out, 5), ["out"])
    assert races_with(lambda: op(x, out), cache.zero_, side) == ["race missing-wait"]
    assert races_with(lambda: op(x, out), cache.sum, side) == []
    assert races_with(lambda: op(x, out), x.zero_, side) == []


def test_a_custom_ops_kernel_writes_what_its_schema_only_reads(side, fresh_kernels):
    x, out = rand(), rand()
    op = custom_op("mislabelled", lambda x, out: scale[(1,)](x, out, 5))
    assert races_with(lambda: op(x, out), out.sum, side) == ["race missing-wait"]
    assert races_with(lambda: op(x, out), x.sum, side) == []


@pytest.mark.parametrize("waits", [False, True])
def test_a_custom_ops_kernels_race_each_other(waits, side, fresh_kernels):
    def body(x, out):
        halfway, main = torch.empty_like(x), torch.cuda.current_stream()
        side.wait_stream(main)
        with torch.cuda.stream(side):
            scale[(1,)](x, halfway, 5)
        if waits:
            main.wait_stream(side)
        scale[(1,)](halfway, out, 5)
        main.wait_stream(side)

    with watched() as report:
        custom_op(f"two_streams_{waits}", body, ["out"])(rand(), rand())
    assert verdicts(report) == ([] if waits else ["possible missing-wait"])


def test_a_kernel_that_uses_pinned_memory_in_place_is_guarded(fresh_kernels):
    x = rand()
    with watched() as report:
        host = torch.zeros(1024, pin_memory=True)
        scale[(1,)](x, host, 5)
        host.sum()
    assert verdicts(report) == ["race missing-host-sync"]


@triton.jit
def clear_through_table(table):
    target = tl.load(table).to(tl.pointer_type(tl.float32))
    tl.store(target + tl.arange(0, 1024), 0.0)


@pytest.mark.gpu
def test_pointers_that_a_kernel_loads_are_counted():
    x = rand()
    table = torch.tensor([x.data_ptr()], device="cuda")
    with watched() as report:
        clear_through_table[(1,)](table)
    assert unchecked(report) == ["indirect-access"]


@pytest.mark.gpu
def test_managed_and_shared_memory_are_counted():
    managed = ctypes.c_void_p()
    with watched() as report:
        assert runtime("cudaMallocManaged", ctypes.byref(managed), 1024, 1) == 0
        assert runtime("cudaFree", managed) == 0
        x = rand()
        handle = ctypes.create_string_buffer(64)
        shares = runtime("cudaIpcGetMemHandle", handle, x.data_ptr()) == 0
        runtime("cudaGetLastError")
    assert unchecked(report) == ["ipc-memory"] * shares + ["managed-memory"]


@pytest.mark.gpu
def test_native_code_on_the_wrong_stream(side):
    cupy = pytest.importorskip("cupy")
    x = rand()
    view = cupy.asarray(x)
    cupy.add(view, 1, out=view)
    with watched() as report, torch.cuda.stream(side):
        x.zero_()
        cupy.add(view, 1, out=view)
    assert verdicts(report) == ["possible launch-on-wrong-stream"]


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_compiled_code_is_really_compiled_and_checked(mode, side):
    x = rand()
    torch._dynamo.reset()
    torch._dynamo.mark_static_address(x)
    compiled = torch.compile(lambda values: values.sin() * len(mode), mode=mode)
    with watched() as report, torch.no_grad():
        for _ in range(3):
            compiled(x)
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            x.zero_()
        compiled(x)
    (race,) = report.findings
    assert race["accesses"][1]["op"].startswith("triton_")
    assert race["certainty"] == "certain"
    assert "lambda values" in sources(race)[1]
    assert "compiled(x)" in [frame.get("source") for frame in race["accesses"][1]["stack"]]
