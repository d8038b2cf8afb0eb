"""Inference, keys and compiling, which need no GPU."""

import pytest
import torch
from cases import FLOATS, FUNCTIONS, function_case, pointwise_case, row_case
from tracing import eager, group_of, type_of

from streamsan import fusion
from streamsan.fusion import _fusion

POINTWISE_SEEDS, ROW_SEEDS = range(200), range(110)
INDEX_SEEDS, LAYER_SEEDS = range(300), range(96)


def mostly_in_sweep(seeds):
    """The first few are quick enough for every run."""
    return [*seeds[:20], *(pytest.param(seed, marks=pytest.mark.sweep) for seed in seeds[20:])]


def explain(function, *inputs, **options):
    return group_of(function, len(inputs)).explain(*inputs, **options)


def check(function, inputs):
    explanation = explain(function, *inputs, compile=True)
    for got, expected in zip(explanation.outputs, eager(function, *inputs), strict=True):
        assert got[:2] == type_of(expected)[:2], function.steps
    return [kernel for kernel in explanation.kernels if not transposes(kernel)]


def transposes(kernel):
    return "tile[" in kernel


@pytest.mark.parametrize("seed", mostly_in_sweep(POINTWISE_SEEDS))
def test_pointwise_graphs(seed):
    assert len(check(*pointwise_case(seed, "cpu"))) <= 2


@pytest.mark.parametrize("seed", mostly_in_sweep(ROW_SEEDS))
def test_row_graphs(seed):
    function, inputs = row_case(seed, "cpu")
    assert len(check(function, inputs)) == (2 if function.steps == "twice" else 1)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions(name):
    for dtype in FLOATS:
        function, inputs = function_case(name, dtype, "cpu")
        assert explain(function, *inputs, compile=True).outputs[0].dtype == dtype


@pytest.mark.parametrize("architecture", [75, 80, 100, 130])
def test_other_gpus(architecture):
    function, inputs = row_case(6, "cpu")
    assert explain(
        function, *(x.bfloat16() for x in inputs), compile=True, architecture=architecture
    ).kernels


@pytest.mark.parametrize("dtype", [torch.bool, torch.bfloat16, torch.float32, torch.int64])
def test_tensors_that_lie_across_the_walk_are_transposed(dtype):
    def steps(function, *inputs):
        return [transposes(each) for each in explain(function, *inputs, compile=True).kernels]

    x = torch.ones(64, 64, dtype=dtype)
    assert steps(lambda ops, x, y: ops.mul(x, y), x, x.t()) == [True, False]
    assert steps(lambda ops, x, y: ops.mul(x, y), x.t(), x.t()) == [False]
    assert steps(lambda ops, x, y: ops.mul(x, y), x[:3], x.t()[:3]) == [False]
    assert steps(lambda ops, x: ops.mul(x, ops.sum(x, [-1], True)), x.t()) == [True, False, True]


def test_strides_follow_eager():
    for seed in range(400):
        _, (x, y, *_) = pointwise_case(seed, "cpu")
        x, y = x.to(torch.float32), y.to(torch.float32)

        def function(ops, x, y):
            return (
                ops.mul(x, y),
                ops.add(x, 1),
                ops.neg(x),
                ops._to_copy(x, torch.int32),
                ops.sub(y, x),
            )

        assert explain(function, x, y).outputs == [
            type_of(each) for each in eager(function, x, y)
        ], seed


def swiglu(ops, x, y):
    return ops.mul(ops.silu(x), y)


def test_equal_graphs_have_one_id():
    def first(ops, x, y):
        return ops.add(ops.exp(x), ops.neg(y))

    def second(ops, x, y):
        ops.tanh(x)
        negated = ops.neg(y)
        return ops.graph.call("aten::add.Tensor", ops.exp(x), negated)

    def scaled(factor):
        return group_of(lambda ops, x: ops.mul(x, factor), 1).id

    assert group_of(first, 2).id == group_of(second, 2).id != group_of(swiglu, 2).id
    assert len({scaled(each) for each in (0, 0.0, -0.0, False, 1, 0.1, 0.1 + 2**-56)}) == 7


def test_sizes_and_numbers_are_no_part_of_a_kernel():
    def kernels(factor, *sizes):
        x = torch.empty(sizes, dtype=torch.bfloat16)
        flat = explain(lambda ops, x, w: ops.add(ops.mul(x, factor), w), x, x[0]).kernels
        return *flat, *explain(lambda ops, x: ops.softmax(ops.mul(x, factor), -1), x).kernels

    assert kernels(2, 4, 4096) == kernels(0.5, 1000, 64) == kernels(7, 3, 8000)


@pytest.mark.parametrize(
    ("reason", "function", "x"),
    [
        ("the last dimension", lambda ops, x: ops.sum(x, [0]), torch.ones(2, 2)),
        ("rows that are not empty", lambda ops, x: ops.amax(x, [-1]), torch.ones(2, 0)),
        ("no dtype Char", lambda ops, x: ops.neg(x), torch.ones(2, dtype=torch.int8)),
        ("other dtypes than bool", lambda ops, x: ops.neg(x), torch.ones(2, dtype=torch.bool)),
        ("a CUDA tensor", lambda ops, x: ops.neg(x), torch.ones(())),
        ("leave the GPU idle", lambda ops, x: ops.sum(x, [-1]), torch.empty(1 << 24)),
        ("no op mm", lambda ops, x: ops.mm(x, x), torch.ones(2, 2)),
        ("not a value of this graph", lambda ops, x: ops.neg(x).result(1), torch.ones(2)),
    ],
)
def test_what_cannot_be_fused_says_why(reason, function, x):
    with pytest.raises(fusion.Unfusible, match=reason):
        explain(function, x)


def test_partitioning():
    fusible, opaque, barrier = range(3)

    def groups(*nodes):
        return _fusion.partition([(role, list(operands)) for role, *operands in nodes])

    assert groups((fusible,), (fusible,), (opaque,), (fusible, 0, 1, 2)) == [[0, 1, 3]]
    assert groups((fusible,), (fusible, 0), (opaque, 1), (fusible, 1, 2), (fusible, 3)) == [
        [0, 1],
        [3, 4],
    ]
    assert groups((fusible,), (barrier,), (fusible, 0)) == []
    assert [len(group) for group in groups((fusible,), *((fusible, i) for i in range(39)))] == [
        32,
        8,
    ]
