"""On the virtual GPU, a kernel's accesses are the bytes that it touched."""

import ctypes
import inspect

import pytest
import torch
import triton
import triton.language as tl
from watching import rand, runtime, source, unchecked, verdicts, watched

pytestmark = pytest.mark.virtual
RACE = ["race missing-wait"]


@triton.jit
def fill(target, first, count):
    at = tl.arange(0, 1024)
    tl.store(target + first + at, 1.0, at < count)


@triton.jit
def fill_through(table):
    tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), 1.0)


@triton.jit
def fill_at(target, index):
    tl.store(target + tl.load(index), 1.0)


@triton.jit
def count_up(total):
    tl.atomic_add(total, 1.0)


def beside(side, first, second):
    with watched() as report:
        with torch.cuda.stream(side):
            first()
        second()
    assert report.coverage["unchecked"] == []
    return verdicts(report)


@pytest.mark.parametrize(("start", "expected"), [(100, []), (99, RACE)])
def test_masked_lanes_touch_nothing(start, expected, side):
    x = rand()
    assert beside(side, lambda: fill[(1,)](x, 0, 100), x[start:].sum) == expected


def test_through_a_table_of_pointers(side):
    x = rand()
    table = torch.tensor([x[5:].data_ptr()], device="cuda")
    assert beside(side, lambda: fill_through[(1,)](table), x[:5].sum) == []
    assert beside(side, lambda: fill_through[(1,)](table), x[5].neg) == RACE


def test_atomics_race_with_reads_but_not_with_each_other(side):
    x = rand()
    assert beside(side, lambda: count_up[(4,)](x), lambda: count_up[(4,)](x)) == []
    assert beside(side, lambda: count_up[(4,)](x), x.sum) == RACE


def test_each_replay_of_a_graph_is_measured(side):
    x, index, graph = (
        rand(),
        torch.zeros(1, dtype=torch.long, device="cuda"),
        torch.cuda.CUDAGraph(),
    )
    with watched():
        with torch.cuda.graph(graph):
            fill_at[(1,)](x, index)
        assert x[0] != 1
        for place in (7, 9):
            index.fill_(place)
            assert beside(side, graph.replay, x[:9].sum) == (RACE if place < 9 else [])
    assert x[9] == 1


INDEXED_WRITES = {
    "index_put": lambda x, rows: x.index_put_((rows,), x.new_ones(())),
    "index_copy": lambda x, rows: x.index_copy_(0, rows, x.new_ones(2, 8)),
    "index_add": lambda x, rows: x.index_add_(0, rows, x.new_ones(2, 8)),
    "index_fill": lambda x, rows: x.index_fill_(0, rows, 1),
    "scatter": lambda x, rows: x.scatter_(0, rows[:, None].expand(2, 8), 1),
    "put": lambda x, rows: x.put_(rows * 8, x.new_ones(2)),
}
INDEXED_READS = {
    "index": lambda x, rows: x[rows],
    "index_select": lambda x, rows: x.index_select(0, rows),
    "gather": lambda x, rows: x.gather(0, rows[:, None].expand(2, 8)),
    "take": lambda x, rows: x.take(rows * 8),
    "embedding": lambda x, rows: torch.embedding(x, rows),
}


@pytest.mark.parametrize("name", INDEXED_WRITES | INDEXED_READS)
def test_indexed_ops_touch_the_rows_that_they_name(name, side):
    x, rows = rand(16, 8), torch.tensor([3, 11], device="cuda")
    op = (INDEXED_WRITES | INDEXED_READS)[name]
    assert beside(side, lambda: op(x, rows), x[4:11].zero_) == []
    assert beside(side, lambda: op(x, rows), x[11].zero_) == RACE


def test_a_write_past_the_end_names_the_kernels_line():
    torch.cuda.empty_cache()
    with watched() as report:
        fill[(1,)](rand(100), 0, 102)
    (finding,) = report.findings
    assert (finding["kind"], finding["cause"]) == ("bad-access", "out-of-bounds")
    stack = finding["accesses"][0]["stack"]
    assert stack[0]["line"] == inspect.getsourcelines(fill.fn)[1] + 3
    assert source(stack[1:]) == "fill[(1,)](rand(100), 0, 102)"


def test_an_atomic_on_the_last_half_word_is_no_overrun():
    total = torch.zeros(1, dtype=torch.bfloat16, device="cuda")
    with watched() as report:
        count_up[(4,)](total)
    assert (total.item(), verdicts(report)) == (4, [])


def test_an_overrun_in_a_replay():
    torch.cuda.empty_cache()
    x, index, graph = (
        rand(100),
        torch.zeros(1, dtype=torch.long, device="cuda"),
        torch.cuda.CUDAGraph(),
    )
    with watched() as report:
        with torch.cuda.graph(graph):
            fill_at[(1,)](x, index)
        index.fill_(100)
        graph.replay()
    assert verdicts(report) == ["bad-access out-of-bounds"]


@pytest.mark.parametrize(("extra", "status"), [(4, 0), (1 << 40, 1)])
def test_a_memset_that_leaves_its_tensor(extra, status):
    x = rand(100)
    with watched() as report:
        assert runtime("cudaMemset", x.data_ptr(), 0, x.nbytes + extra) == status
        runtime("cudaGetLastError")
    assert [finding["kind"] for finding in report.findings] == ["bad-access"]


def test_a_copy_from_memory_that_the_driver_has_freed():
    memory, x = ctypes.c_void_p(), rand()
    with watched() as report:
        runtime("cudaMalloc", ctypes.byref(memory), 256)
        runtime("cudaFree", memory)
        runtime("cudaMemcpy", x.data_ptr(), memory, 256, 4)
    assert verdicts(report) == ["bad-access use-after-free"]


def test_a_write_to_a_freed_block():
    with watched() as report:
        table = torch.zeros(1, dtype=torch.long, device="cuda")
        table.fill_(rand().data_ptr())
        fill_through[(1,)](table)
    assert verdicts(report) == ["bad-access use-after-free"]


def test_a_wild_pointer_raises_and_is_a_finding():
    table = torch.tensor([0x1000], device="cuda")
    with watched() as report, pytest.raises(RuntimeError, match="illegal memory access"):
        fill_through[(1,)](table)
        torch.cuda.synchronize()
    assert verdicts(report) == ["bad-access unallocated"]


@triton.jit(debug=True)
def require_negative(x):
    tl.device_assert(tl.load(x) < 0, "it must be negative")


def test_a_device_assert_raises_at_the_next_sync(capfd):
    with watched() as report:
        require_negative[(1,)](rand())
        with pytest.raises(RuntimeError, match="device-side assert triggered"):
            torch.cuda.synchronize()
    assert unchecked(report) == ["failed-kernel"]
    assert "Assertion `it must be negative` failed" in capfd.readouterr().err


def test_autotuning_takes_the_first_configuration():
    configs = [triton.Config({"count": count}) for count in (3, 5)]
    x = torch.zeros(1024, device="cuda")
    triton.autotune(configs, key=[])(fill)[(1,)](x, 0)
    assert x.sum() == 3
