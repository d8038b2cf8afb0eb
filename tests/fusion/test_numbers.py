"""Against eager CUDA. On the virtual GPU eager is the CPU's, whose bits differ in places."""

import itertools
import math
import threading

import pytest
import torch
from cases import FLOATS, FUNCTIONS, function_case, pointwise_case, row_case
from digests import H100, digest_of
from index_cases import index_case, layer_case
from test_planning import (
    INDEX_SEEDS,
    LAYER_SEEDS,
    POINTWISE_SEEDS,
    ROW_SEEDS,
    mostly_in_sweep,
    swiglu,
)
from tracing import eager, fused, group_of, type_of, ulps, used_strides

import streamsan.virtual
from streamsan import fusion

pytestmark = [pytest.mark.kernels, pytest.mark.usefixtures("no_fallback")]
ULP_BOUND = 0


def assert_same(function, *inputs):
    for got, expected in zip(fused(function, *inputs), eager(function, *inputs), strict=True):
        assert type_of(got) == type_of(expected), getattr(function, "steps", "")
        assert ulps(got, expected) == 0, getattr(function, "steps", "")


def cuda(*values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype, device="cuda")


@pytest.mark.parametrize("seed", POINTWISE_SEEDS)
def test_pointwise_graphs_are_equal_to_the_bit(seed):
    function, inputs = pointwise_case(seed, "cuda")
    if not streamsan.virtual.is_active():
        assert_same(function, *inputs)
    assert digest_of(fused(function, *inputs)) == H100.read_text().split()[seed], function.steps


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_are_close_to_float64(name):
    for dtype in FLOATS:
        function, inputs = function_case(name, dtype, "cuda")
        inputs = [x.nan_to_num().clamp(-9, 9)[:4096] for x in inputs]
        (got,), (truth,) = fused(function, *inputs), eager(function, *(x.double() for x in inputs))
        # Some constants are floats in either, and sums that cancel lose digits.
        bound = max(4 * torch.finfo(dtype).eps, 1e-7 if dtype == torch.float64 else 1e-5)
        torch.testing.assert_close(got, truth.to(dtype), rtol=bound, atol=bound, equal_nan=True)


@pytest.mark.gpu
@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_are_within_their_bound(name):
    distances = []
    for dtype in FLOATS:
        function, inputs = function_case(name, dtype, "cuda")
        distances.append(ulps(fused(function, *inputs)[0], eager(function, *inputs)[0]))
    assert max(distances) <= ULP_BOUND, distances


def assert_as_close_as_eager(function, *inputs):
    exact = eager(function, *(x.double() if x.is_floating_point() else x for x in inputs))
    for got, theirs, truth in zip(
        fused(function, *inputs), eager(function, *inputs), exact, strict=True
    ):
        compared = 2 if streamsan.virtual.is_active() else 3  # the CPU chooses other strides
        assert type_of(got)[:compared] == type_of(theirs)[:compared]
        if got.dtype == torch.float64:
            torch.testing.assert_close(got, truth, rtol=1e-11, atol=1e-9, equal_nan=True)
            continue
        assert torch.equal(got.isfinite(), theirs.isfinite())
        ours, eagers, size = (
            each[got.isfinite()].double().norm() for each in (got - truth, theirs - truth, truth)
        )
        assert ours <= 1.5 * eagers + torch.finfo(got.dtype).eps * size, getattr(
            function, "steps", ""
        )


@pytest.mark.parametrize("seed", ROW_SEEDS)
def test_reductions_are_as_close_to_float64_as_eager(seed):
    function, inputs = row_case(seed, "cuda")
    assert_as_close_as_eager(function, *inputs)


@pytest.mark.parametrize("seed", mostly_in_sweep(INDEX_SEEDS, 100))
def test_views_gathers_and_reductions_of_whole_numbers_are_exact(seed):
    function, inputs = index_case(seed, "cuda")
    for got, expected in zip(fused(function, *inputs), eager(function, *inputs), strict=True):
        assert got.dtype == expected.dtype and torch.equal(got, expected), function.steps
        if not streamsan.virtual.is_active():  # the CPU chooses other strides
            assert used_strides(got) == used_strides(expected), function.steps


@pytest.mark.parametrize("seed", mostly_in_sweep(LAYER_SEEDS, 36))
def test_norms_and_losses_are_as_close_to_float64_as_eager(seed):
    function, inputs = layer_case(seed, "cuda")
    assert_as_close_as_eager(function, *inputs)


@pytest.mark.parametrize("length", [3000, 9000])
def test_softmax_of_infinities(length):
    x = torch.randn(5, length, device="cuda")
    x[0], x[1, :2900], x[2, 7], x[3, 9] = -math.inf, -math.inf, math.inf, math.nan
    for op in ("softmax", "_safe_softmax", "log_softmax"):
        assert_as_close_as_eager(lambda ops, x, op=op: getattr(ops, op)(ops.mul(x, 1e4), -1), x)
    assert_same(lambda ops, x: ops.amax(x, [-1]), x)


@pytest.mark.gpu
def test_variance_far_from_zero():
    huge, offset = (
        torch.full((2, 1000), 1e38, device="cuda"),
        torch.randn(9, 4096, device="cuda") + 1e4,
    )
    assert fused(lambda ops, x: ops.var(x, [-1], True, False), huge)[0].tolist() == [0, 0]
    assert_as_close_as_eager(lambda ops, x: ops.var(x, [-1], True, False), offset)


@pytest.mark.gpu
def test_row_ops_with_several_results_and_backward_ones():
    x, y = torch.randn(2, 33, 520, device="cuda", dtype=torch.bfloat16)

    def norms(ops, x, w):
        results = (
            ops.native_layer_norm(x, [520], w, None, 1e-5),
            ops._fused_rms_norm(x, [520], w, None),
        )
        return [
            ops.result(results[op], index) for op, index in [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1)]
        ]

    def backward(ops, x, y):
        return [
            getattr(ops, op)(x, y, -1, torch.bfloat16)
            for op in ("_softmax_backward_data", "_log_softmax_backward_data")
        ]

    for function, second in (norms, y[0]), (backward, y.softmax(-1)):
        torch.testing.assert_close(
            fused(function, x, second), eager(function, x, second), atol=1e-3, rtol=2e-2
        )


@pytest.mark.parametrize("dtype", [torch.bool, torch.bfloat16, torch.float32, torch.int64])
@pytest.mark.parametrize(
    "sizes",
    [
        (33, 200),
        (1, 130, 64),
        (3, 65, 2, 47),
        pytest.param((35, 34, 33, 32), marks=pytest.mark.sweep),
    ],
)
def test_every_order_of_dimensions(sizes, dtype):
    def function(ops, x, y):
        return ops.mul(x, ops.amax(y, [-1], True)), ops.add(x, y), ops.add(y, x)

    x, y = (torch.randn(2, *sizes, device="cuda") * 99).clamp(min=0).to(dtype)
    for order in itertools.permutations(range(len(sizes))):
        other = torch.empty_permuted(sizes, order, dtype=dtype, device="cuda").copy_(y)
        assert_same(function, x, other)
        assert_same(lambda ops, x, y: ops.mul(x, y), other[..., 1:], x[..., 1:])


@pytest.mark.parametrize("shifts", [[0, 0], [-3, -3], [3, 17], [14, -29]])
def test_windows_of_a_rolled_image(shifts):
    def function(ops, x):
        rolled = ops.roll(ops.neg(x), shifts, [1, 2])
        windows = ops.permute(ops.view(rolled, [2, 2, 7, 2, 7, 16]), [0, 1, 3, 2, 4, 5])
        return rolled, ops.clone(windows, torch.contiguous_format)

    assert_same(function, torch.randn(2, 14, 14, 16, device="cuda"))


def test_which_ops_keep_channels_last():
    def function(ops, x):
        norms = ops.rms_norm(x, [5]), ops.result(ops._fused_rms_norm(x, [5], None, None), 0)
        return *norms, ops.layer_norm(x, [5]), ops.softmax(x, 1), ops.roll(x, [1], [2])

    x = torch.rand(2, 4, 3, 5, device="cuda").to(memory_format=torch.channels_last)
    torch.testing.assert_close(fused(function, x), eager(function, x), check_stride=True)


def test_integer_and_boolean_rows():
    x = torch.randint(-(2**31), 2**31, (7, 300), device="cuda", dtype=torch.int32)
    assert_same(
        lambda ops, x: [
            ops.sum(x, [-1]),
            ops.amin(x, [1]),
            ops.sum(ops.gt(x, 0), [1]),
            ops.amax(ops.gt(x, 0), [1]),
        ],
        x,
    )


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_integer_division(dtype):
    lowest = torch.iinfo(dtype).min
    x, y = cuda(7, -7, 7, -7, lowest, 5, -5, dtype=dtype), cuda(2, 2, -2, -2, -1, 0, 0, dtype=dtype)
    for mode in ("floor", "trunc"):
        assert_same(lambda ops, x, y, mode=mode: ops.div(x, y, mode), x, y)
    assert_same(lambda ops, x, y: [ops.remainder(x, y), ops.fmod(x, y)], x, y)


def test_no_shortcuts():
    x = cuda(math.nan, -0.0, 1e-42, math.inf, 1e30)
    assert_same(lambda ops, x: [ops.mul(x, 0), ops.add(x, 0), ops.fmod(x, 1e-7), ops.div(x, 3)], x)
    assert fused(lambda ops, x: ops.mul(x, 1), x)[0].data_ptr() != x.data_ptr()
    assert fused(lambda ops, x: ops.to(x, torch.float32), x)[0] is x


@pytest.mark.gpu
def test_numbers_and_host_scalars_are_read_at_each_call():
    x, scale = torch.randn(100, device="cuda").half(), torch.tensor(0.1)
    for number in (2, 3, 0.5, 2):
        assert_same(
            lambda ops, x, s, n: ops.pow(ops.mul(ops.add(x, s), n), n), x, scale.add_(1), number
        )


@pytest.mark.gpu
def test_past_two_to_the_31_elements():
    x = torch.empty(2**19 + 1, 4096, dtype=torch.bfloat16, device="cuda").normal_()
    w = torch.randn(4096, device="cuda").bfloat16()
    assert torch.equal(fused(lambda ops, x, w: ops.mul(x, w), x, w)[0], x * w)
    assert torch.equal(fused(lambda ops, x: ops.amax(x, [-1]), x)[0], x.amax(-1))
    assert_same(lambda ops, x: ops.neg(x), x[:: 2**18, :100])  # few elements, far apart


def test_new_sizes_compile_nothing():
    def run(rows, columns):
        x = torch.randn(rows, columns, device="cuda")
        fused(lambda ops, x, y: ops.softmax(swiglu(ops, x, y), -1), x, x)
        return fusion.counters()["compilations"]

    assert run(4, 4096) == run(1, 4096) == run(999, 64) == run(3, 4000)


def test_launches_use_the_current_stream_never_sync_and_can_be_captured():
    x, y = torch.randn(2, 50, 72, device="cuda")
    group, graph = (
        group_of(lambda ops, x, y: ops.cos(swiglu(ops, x, ops.mul(y, y))), 2),
        torch.cuda.CUDAGraph(),
    )
    with torch.cuda.graph(graph), streamsan.sync_mode("error"):
        (result,) = group(x, y)  # compiled during the capture
    x.add_(1)
    graph.replay()
    results = []
    thread = threading.Thread(target=lambda: results.extend(group(x, y)))
    thread.start()
    thread.join()
    assert torch.equal(result, results[0])
    torch.testing.assert_close(result, (torch.nn.functional.silu(x) * (y * y)).cos())


def test_launches_declare_their_accesses():
    x = torch.zeros(64, 64, device="cuda")
    for written, ops_in_races in (x[:, 1::2], []), (x[:, 2], [["fused_silu_mul", "aten::fill_"]]):
        torch.cuda.synchronize()
        with streamsan.check(raise_on_race=False) as report:
            with torch.cuda.stream(torch.cuda.Stream()):
                kept = fused(swiglu, x[:, ::2], x[:, ::2])
            written.fill_(1)
        assert [
            [access["op"] for access in race["accesses"]] for race in report.races
        ] == ops_in_races
        assert len(kept) == 1


def test_slices_and_lookups_declare_no_more_than_is_sure():
    def function(ops, table, x, rows):
        return ops.add(ops.embedding(table, rows), ops.slice(x, 0, 0, 2))

    table, x = torch.zeros(64, 64, device="cuda"), torch.zeros(64, 64, device="cuda")
    rows = torch.tensor([1, 2], device="cuda")

    def findings_with(written):
        torch.cuda.synchronize()
        with streamsan.check(raise_on_race=False) as report:
            with torch.cuda.stream(torch.cuda.Stream()):
                kept = fused(function, table, x, rows)
            written.fill_(1)
        assert len(kept) == 1
        return [finding["certainty"] for finding in report.findings]

    assert findings_with(x[2:]) == []
    assert findings_with(x[1:]) == findings_with(table) == ["certain"]
    assert findings_with(table[9]) in ([], ["possible"])  # the virtual GPU knows the rows


def test_what_a_kernel_would_get_wrong_falls_back():
    x = torch.ones(4, device="cuda").half()
    group = group_of(lambda ops, x, n: ops.exp(ops.masked_fill(x, ops.gt(x, 0), n)), 2)
    with pytest.raises(RuntimeError, match="beyond the range"):
        group(x, -1e9)
    with pytest.raises(RuntimeError, match="autocast"), torch.autocast("cuda"):
        group(x, 1)
    with pytest.raises(RuntimeError, match="negated"):
        group(x._neg_view(), 1)
