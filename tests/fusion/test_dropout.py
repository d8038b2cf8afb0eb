import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint
from tracing import eager, fused, group_of

pytestmark = [pytest.mark.kernels, pytest.mark.usefixtures("no_fallback")]


def two_dropouts(ops, x):
    first = ops.native_dropout(ops.add(x, 1), 0.25, True)
    second = ops.native_dropout(x, 0.5, True)
    return [ops.result(second, 1), ops.result(first, 1), ops.result(first, 0)]


def seeded(seed, run, *arguments):
    torch.manual_seed(seed)
    return run(*arguments)


@pytest.mark.parametrize("sizes", [(512, 64), (181, 181)])
def test_masks_are_fair_independent_and_follow_the_seed(sizes):
    x = torch.zeros(sizes, device="cuda")
    second, first, result = seeded(1, fused, two_dropouts, x)
    later, other_seed = fused(two_dropouts, x)[0], seeded(2, fused, two_dropouts, x)[0]
    assert torch.equal(seeded(1, fused, two_dropouts, x)[0], second)
    assert torch.equal(result, first / 0.75)
    assert first.float().mean().item() == pytest.approx(0.75, abs=0.01)
    for unrelated in first, later, other_seed, second.roll(1), second.roll(4):
        assert (second == unrelated).float().mean().item() == pytest.approx(0.5, abs=0.01)


def test_an_element_gets_one_number_wherever_it_is_computed():
    def function(ops, x):
        kept = ops.dropout(x, 0.5, True)
        return (
            ops.sum(kept, [0]),
            ops.clone(ops.t(kept), torch.contiguous_format),
            ops.sum(kept, [1]),
        )

    columns, transposed, rows = fused(function, torch.ones(100, 72, device="cuda"))
    assert torch.equal(columns, transposed.sum(1)) and torch.equal(rows, transposed.sum(0))


def test_the_generator_is_philox():
    """Its authors' first test vector: a key and a counter of zero give 6627e8d5 and so on."""
    x = torch.ones(4, device="cuda")
    numbers = torch.tensor([0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]) / 2**32
    for share in [*(numbers - 1e-4).tolist(), *(numbers + 1e-4).tolist()]:
        (kept,) = seeded(0, fused, lambda ops, x, share=share: ops.dropout(x, 1 - share, True), x)
        assert torch.equal(kept.cpu() != 0, numbers < share)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("sizes", [(3, 8), (1000, 64), (8, 512, 768), (7, 1001, 1000)])
def test_masks_and_the_generators_state_are_eagers(sizes, dtype):
    x = torch.randn(sizes, device="cuda", dtype=dtype)
    for given in x, x.transpose(0, 1):
        got, state = seeded(3, fused, two_dropouts, given), torch.cuda.get_rng_state()
        torch.testing.assert_close(got, seeded(3, eager, two_dropouts, given), rtol=0, atol=0)
        assert torch.equal(state, torch.cuda.get_rng_state())


def test_each_replay_of_a_graph_draws_what_a_call_would():
    x, group, graph = (
        torch.ones(4096, device="cuda"),
        group_of(two_dropouts, 1),
        torch.cuda.CUDAGraph(),
    )
    with torch.cuda.graph(graph):
        mask = group(x)[0]
    torch.cuda.synchronize()  # else the capture's reset of the seed races with the first replay

    def replay():
        graph.replay()
        return mask.clone()

    replayed = seeded(4, lambda: [replay(), replay()])
    assert not torch.equal(*replayed)
    torch.testing.assert_close(replayed, seeded(4, lambda: [group(x)[0], group(x)[0]]))


def dropped(x):
    return F.dropout(x * 3, 0.5) * x


@pytest.mark.parametrize(
    "function",
    [
        lambda compile: compile(dropped),
        lambda compile: compile(lambda x: checkpoint(dropped, x, use_reentrant=False)),
        lambda compile: lambda x: checkpoint(compile(dropped), x, use_reentrant=False),
        lambda compile: lambda x: checkpoint(compile(dropped), x, use_reentrant=True),
    ],
    ids=["plain", "inside", "outside", "reentrant"],
)
def test_the_backward_pass_has_the_same_mask_under_checkpointing(function):
    torch.compiler.reset()
    x = torch.ones(2000, device="cuda", requires_grad=True)
    result = function(torch.compile(backend="streamsan"))(x)
    result.sum().backward()
    assert 800 < result.count_nonzero() < 1200
    assert torch.equal(x.grad, 2 * result)
