"""Inference, keys and compiling, which need no GPU."""

import itertools

import pytest
import torch
from cases import FLOATS, FUNCTIONS, function_case, pointwise_case, row_case
from index_cases import LAYER_OPS, Maker, index_case, layer_case
from tracing import eager, group_of, type_of

from streamsan import fusion

POINTWISE_SEEDS, ROW_SEEDS = range(200), range(110)
INDEX_SEEDS, LAYER_SEEDS = range(300), range(96)


def mostly_in_sweep(seeds, quick=20):
    """The first few are quick enough for every run."""
    return [
        *seeds[:quick],
        *(pytest.param(seed, marks=pytest.mark.sweep) for seed in seeds[quick:]),
    ]


def explain(function, *inputs, **options):
    return group_of(function, len(inputs)).explain(*inputs, **options)


def check(function, inputs):
    explanation = explain(function, *inputs, compile=True)
    for got, expected in zip(explanation.outputs, eager(function, *inputs), strict=True):
        assert got[:2] == type_of(expected)[:2], function.steps
    return explanation.kernels


@pytest.mark.parametrize("seed", mostly_in_sweep(POINTWISE_SEEDS))
def test_pointwise_graphs(seed):
    assert len(check(*pointwise_case(seed, "cpu"))) <= 2


@pytest.mark.parametrize("seed", mostly_in_sweep(ROW_SEEDS))
def test_row_graphs(seed):
    function, inputs = row_case(seed, "cpu")
    kernels = len(check(function, inputs))
    # A few long rows, or transposed ones, may be shared among blocks, whose results are merged.
    if inputs[0].is_contiguous() and inputs[0].shape[-1] <= 20000:
        assert kernels == (2 if function.steps == "twice" else 1)
    assert kernels <= 3


@pytest.mark.parametrize("seed", mostly_in_sweep(INDEX_SEEDS))
def test_graphs_of_views_and_gathers(seed):
    function, inputs = index_case(seed, "cpu")
    assert len(check(function, inputs)) <= len(function.steps)


@pytest.mark.parametrize("seed", mostly_in_sweep(LAYER_SEEDS, 12))
def test_graphs_of_norms_and_losses(seed):
    assert check(*layer_case(seed, "cpu"))


@pytest.mark.parametrize("dimension", [0, 1])
@pytest.mark.parametrize("sizes", [(4096, 1024), (64, 30000)])
def test_many_wide_reductions_fit_into_shared_memory(sizes, dimension):
    def function(ops, x, y):
        total = ops.add(x, y)
        for _ in range(12):
            total = ops.add(total, ops.var(ops.mul(x, y), [dimension], True, True))
        return total, ops.sum(total, [0])

    x = torch.empty(sizes, dtype=torch.float64)
    for y in x, x.t().contiguous().t():
        assert explain(function, x, y, compile=True).kernels


def rotary(ops, x, w):
    heads = ops.transpose(ops.rms_norm(ops.view(x, [4, 24, -1, 64]), [64], w), 1, 2)
    halves = ops.chunk(heads, 2, -1)
    return ops.add(heads, ops.cat([ops.neg(ops.result(halves, 1)), ops.result(halves, 0)], -1))


def row_and_column_sums(ops, x):
    columns = ops.sum(x, [0, 1, 2])
    return columns, ops.clone(ops.sub(x, ops.sum(x, [3], True)), torch.contiguous_format)


def test_what_shares_a_pass_over_memory_shares_a_kernel():
    x, w, classes = torch.ones(4096, 768), torch.ones(768), torch.ones(4096).long()

    def count(name):
        return len(
            explain(lambda ops, *given: LAYER_OPS[name](ops, *given, 768), x, x, w, classes).kernels
        )

    assert len(explain(rotary, x[:96], w[:64]).kernels) == 1
    assert count("layer norm backward") == 2  # the second adds up the blocks' sums of columns
    assert count("softmax by hand") == 1
    heads = torch.ones(4, 8, 64, 128).transpose(1, 2)
    assert len(explain(row_and_column_sums, heads).kernels) == 2
    assert count("cross-entropy") == 2


def test_unrelated_casts_share_a_launch():
    weights = [torch.ones(size, 8) for size in range(1, 41)]
    casts = explain(lambda ops, *given: [ops._to_copy(x, torch.half) for x in given], *weights)
    assert len(casts.kernels) == 2 and len(set(casts.kernels)) == 1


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
def test_tensors_that_lie_across_the_rows_are_transposed_in_the_kernel(dtype):
    def transposes(function, *inputs):
        (kernel,) = explain(function, *inputs, compile=True).kernels
        return "Tile::" in kernel

    x = torch.ones(64, 64, dtype=dtype)
    assert transposes(lambda ops, x, y: ops.mul(x, y), x, x.t())
    assert not transposes(lambda ops, x, y: ops.mul(x, y), x.t(), x.t())
    assert not transposes(lambda ops, x, y: ops.mul(x, y), x[:3], x.t()[:3])
    assert transposes(lambda ops, x: ops.mul(x, ops.sum(x, [-1], True)), x.t())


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


def test_indexing_has_eagers_strides():
    def function(ops, x, rows):
        return [
            ops.index(x, each)
            for each in ([rows], [None, rows], [rows, None, rows], [None, None, rows])
        ]

    rows = torch.tensor([[0, 1, 1], [1, 0, 1]])
    for order, indices in itertools.product(
        itertools.permutations(range(3)), [rows, rows.t(), rows[0]]
    ):
        x = torch.empty(4, 5, 6).permute(order)
        assert explain(function, x, indices).outputs == [*map(type_of, eager(function, x, indices))]


def test_views_have_eagers_strides():
    compared = 0
    for seed in range(400):
        maker = Maker(seed, "cpu", torch.float32)
        maker.try_step(("alias", maker.input([maker.choose.choice([1, 2, 6]) for _ in range(3)])))
        while len(maker.steps) < 5 and (shape := list(maker.known[-1].shape)):
            last = "step", len(maker.known) - 1
            maker.try_step(maker.view_step(last, shape, maker.choose.randrange(len(shape))))
        function = maker.function(maker.steps, range(len(maker.steps)))
        assert explain(function, *maker.inputs).outputs == [*map(type_of, maker.known)], maker.steps
        compared += len(maker.steps)
    assert compared > 1500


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
        ("out of range", lambda ops, x: ops.sum(x, [2]), torch.ones(2, 2)),
        ("rows that are not empty", lambda ops, x: ops.amax(x, [-1]), torch.ones(2, 0)),
        ("no dtype Char", lambda ops, x: ops.neg(x), torch.ones(2, dtype=torch.int8)),
        ("other dtypes than bool", lambda ops, x: ops.neg(x), torch.ones(2, dtype=torch.bool)),
        ("a CUDA tensor", lambda ops, x: ops.neg(x), torch.ones(())),
        ("do not fit", lambda ops, x: ops.view(ops.t(x), [6]), torch.ones(2, 3)),
        ("at most 8", lambda ops, x: ops.cat([x] * 9), torch.ones(2)),
        ("no op mm", lambda ops, x: ops.mm(x, x), torch.ones(2, 2)),
        ("not a value of this graph", lambda ops, x: ops.neg(x).result(1), torch.ones(2)),
    ],
)
def test_what_cannot_be_fused_says_why(reason, function, x):
    with pytest.raises(fusion.Unfusible, match=reason):
        explain(function, x)
