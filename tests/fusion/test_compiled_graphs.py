"""What the back end of torch.compile saves, pads, reuses and records."""

import copy
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from torch._dynamo.utils import counters
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import streamsan
from streamsan import fusion

pytestmark = [pytest.mark.kernels, pytest.mark.usefixtures("no_fallback")]


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()
    counters.clear()


def compiled(function, **options):
    return torch.compile(function, backend="streamsan", fullgraph=True, **options)


def leaf(*sizes, dtype=torch.float32):
    return torch.randn(sizes, device="cuda", dtype=dtype, requires_grad=True)


def outcome(function, *inputs):
    result = function(*inputs)
    wanted = [each for each in inputs if getattr(each, "requires_grad", False)]
    return result, *torch.autograd.grad(result.float().sin().sum(), wanted)


def saved_bytes(function, *inputs):
    """Beyond the inputs themselves."""
    sizes = {}

    def note(tensor):
        sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        function(*inputs)
    return sum(sizes[place] for place in sizes.keys() - {each.data_ptr() for each in inputs})


def test_cross_entropy_saves_no_copy_of_the_logits():
    def loss(logits, classes):
        return F.cross_entropy(logits.float().view(-1, 3001), classes, ignore_index=7)

    inputs = leaf(2, 8, 3001, dtype=torch.bfloat16), torch.arange(16, device="cuda")
    torch.testing.assert_close(outcome(compiled(loss), *inputs), outcome(loss, *inputs))
    assert saved_bytes(compiled(loss), *inputs) < 16 * 32


def test_a_chain_is_computed_again_from_its_smallest_source():
    def function(x, w):
        hidden = (x @ w).float()
        return (hidden * torch.tanh(hidden + hidden**3)).half() @ w

    inputs = leaf(16, 32, dtype=torch.half), leaf(32, 32, dtype=torch.half)
    assert (
        saved_bytes(compiled(function), *inputs) == 2 * inputs[0].nbytes
    )  # the products' operands


@pytest.mark.parametrize("needs_gradient", [False, True])
def test_nothing_is_computed_again_from_an_input_that_was_written(needs_gradient):
    def step(x, state):
        result = (state.double() * 2).sin() * x
        state.mul_(3)
        return result

    def run(function):
        x, start = (
            torch.ones(64, device="cuda", requires_grad=True),
            torch.arange(64.0, device="cuda"),
        )
        state = start.requires_grad_(needs_gradient).clone()
        return *outcome(lambda x, _: function(x, state), x, start), state

    torch.testing.assert_close(run(compiled(step)), run(step))


class Products(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.row_lengths = []

    @classmethod
    def ignore_compile_internals(cls):
        return True

    def __torch_dispatch__(self, op, _types, arguments=(), keywords=None):
        result = op(*arguments, **keywords or {})
        if op in (torch.ops.aten.mm.default, torch.ops.aten.addmm.default):
            self.row_lengths += [max(each.stride()) for each in (*arguments[-2:], result)]
        return result


@pytest.mark.skipif(
    not hasattr(TorchDispatchMode, "ignore_compile_internals"),
    reason="a dispatch mode turns compiling off",
)
def test_products_of_odd_sizes_are_padded():
    # Whole numbers keep the sums exact.
    inputs = [leaf(*sizes, dtype=torch.half) for sizes in ([2, 520, 259], [1021, 259], [1021])]
    inputs = [each.detach().sign().requires_grad_() for each in inputs]

    def run(function):
        result = function(*inputs)
        return result, *torch.autograd.grad(result, inputs, result.detach().sign())

    function = compiled(lambda x, w, b: F.linear(x, w, b))
    torch.testing.assert_close(run(function), run(F.linear), rtol=0, atol=0, check_stride=True)
    with Products() as products:
        run(function)
    assert set(products.row_lengths) == {320, 1024}


@pytest.mark.parametrize("by_name", [False, True])
def test_attention_with_an_expanded_mask_saves_no_scores(by_name):
    def attend(x, keys):
        mask = keys[:, None].expand(-1, 256).t().contiguous().t()
        if by_name:
            return F.scaled_dot_product_attention(x, x, x, attn_mask=mask)
        return F.scaled_dot_product_attention(x, x, x, (keys >= 0)[:, None].expand(-1, 256))

    inputs = leaf(2, 8, 256, 16), torch.rand(256, device="cuda")
    torch.testing.assert_close(
        outcome(compiled(attend), *inputs), outcome(attend, *inputs), atol=1e-4, rtol=1e-3
    )
    assert saved_bytes(compiled(attend), *inputs) < 2 * 8 * 256 * 256


def peak_bytes(function, *inputs):
    function(*inputs)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    function(*inputs)
    return torch.cuda.max_memory_allocated() - before


def test_a_result_takes_the_place_of_a_dead_tensor_only():
    x = torch.randn(256, 256, device="cuda")
    assert peak_bytes(compiled(lambda x: (x.cumsum(0) + 1).relu()), x) == x.nbytes

    def keeps_a_view(x):
        sums = x.cumsum(0)
        return (x + 1).relu(), (sums + 1).relu().cumsum(1) + sums.t(), sums[1:]

    torch.testing.assert_close(compiled(keeps_a_view)(x), keeps_a_view(x))


def test_a_cache_is_updated_without_a_copy():
    def update(cache, place, value):
        cache.index_copy_(0, place, value * 2)
        return cache.sum()

    cache, place = torch.zeros(4096, 64, device="cuda"), torch.tensor([5], device="cuda")
    assert (
        peak_bytes(compiled(update), cache, place, torch.ones(1, 64, device="cuda"))
        < cache.nbytes / 8
    )
    assert cache[5].sum() == cache.sum() == 128


def test_autocast_casts_the_weights_in_few_launches():
    model = torch.nn.Sequential(*(torch.nn.Linear(16, 16, bias=False) for _ in range(20))).cuda()
    before = fusion.counters()["launches"]
    with torch.autocast("cuda"):
        result = compiled(model)(torch.ones(4, 16, device="cuda"))
    result.sum().backward()
    assert fusion.counters()["launches"] - before == 2


def test_an_index_out_of_range_is_an_error():
    source = """
import torch
look_up = torch.compile(lambda table, rows: table[rows] * 2, backend="streamsan")
print(look_up(torch.ones(4, 8).cuda(), torch.tensor([-4, 4]).cuda()).sum().item())
"""
    run = subprocess.run(
        [sys.executable, "-c", source], capture_output=True, text=True, check=False
    )
    assert "device-side assert" in run.stderr and not run.stdout


def network():
    torch.manual_seed(0)
    layers = torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8), torch.nn.ReLU(), torch.nn.Flatten()
    return torch.nn.Sequential(*layers, torch.nn.LayerNorm(288), torch.nn.Linear(288, 5)).cuda()


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_training_follows_eager(mode, layout):
    model = network().double().to(memory_format=layout)
    batches = [
        torch.randn(6, 3, 8, 8, device="cuda").double().to(memory_format=layout) for _ in range(5)
    ]

    def train(model, call):
        optimizer = torch.optim.SGD(model.parameters(), 0.01)
        for batch in batches:
            before = fusion.counters()["launches"]
            call(batch).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
        return model.state_dict(), fusion.counters()["launches"] - before

    twin = copy.deepcopy(model)
    state, launches = train(twin, compiled(twin, mode=mode))
    torch.testing.assert_close(state, train(model, model)[0])
    assert (launches == 0) == (mode == "reduce-overhead")  # a replay launches nothing itself


def test_each_size_and_integer_has_a_cuda_graph_of_its_own():
    def function(x, n):
        return (x[n:] * n + 1).sum(0)

    call = compiled(function, mode="reduce-overhead", dynamic=True)
    for rows, n in [(8, 2), (8, 3), (9, 3)] * 3:
        x = leaf(rows, 4)
        torch.testing.assert_close(outcome(call, x, n), outcome(function, x, n))
    assert counters["inductor"]["cudagraph_skips"] == 0


def test_replayed_dropout_has_no_race():
    call = compiled(lambda x: F.dropout(x * 2, 0.5), mode="reduce-overhead")
    with streamsan.check() as report:
        kept = [outcome(call, leaf(999))[0].count_nonzero().item() for _ in range(5)]
    assert len(set(kept)) > 2
    assert report.coverage["known_pytorch_races"] == 0


@pytest.mark.gpu
def test_replays_of_checkpointed_dropout_repeat_their_masks():
    call = compiled(
        lambda x: checkpoint(lambda x: F.dropout(x * 2, 0.5) * x, x, use_reentrant=False),
        mode="reduce-overhead",
    )
    for _ in range(5):
        result, gradient = outcome(call, leaf(999))
        assert torch.equal(result != 0, gradient != 0)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x.sin() + 1).cpu() * 2,
        lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x * 2,)),
    ],
)
def test_what_a_cuda_graph_cannot_hold_still_runs(function):
    x, call = leaf(8), compiled(function, mode="reduce-overhead")
    for _ in range(3):
        torch.testing.assert_close(outcome(call, x), outcome(function, x))
    assert counters["inductor"]["cudagraph_skips"] == 1


def test_unknown_modes_and_options_are_named():
    with pytest.warns(UserWarning, match="ignores {'unroll': 2}"):
        assert compiled(lambda x: x + 2, options={"unroll": 2})(torch.ones(1)) == 3
    with pytest.warns(UserWarning, match="ignores 'max-autotune'"):
        assert compiled(lambda x: x + 1, mode="max-autotune")(torch.ones(1)) == 2
