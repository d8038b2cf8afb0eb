"""The seeded graphs through torch.compile, with their gradients."""

import pytest
import torch
from index_cases import index_case
from test_planning import mostly_in_sweep
from torch.fx.experimental.proxy_tensor import make_fx
from tracing import EagerOps, listed

pytestmark = [pytest.mark.kernels, pytest.mark.usefixtures("no_fallback")]


class Mixed(EagerOps):
    """Puts ops that do not fuse, and ops that save something, between those of the graph."""

    def __init__(self):
        self.calls = 0

    def __getattr__(self, name):
        op = super().__getattr__(name)

        def call(*arguments):
            self.calls += 1
            result = op(*arguments)
            if self.calls % 4 == 0:
                return result.flip(-1) if result.dim() else result
            return result * result.sin() if self.calls % 4 == 2 else result

        return call


@pytest.mark.parametrize("seed", mostly_in_sweep(range(200), 12))
def test_values_and_gradients_are_eagers(seed):
    graph, inputs = index_case(seed, "cuda", torch.float64)
    generator = torch.Generator().manual_seed(seed)
    # Noise leaves no ties, whose gradients the least rounding would change.
    inputs = [
        (x + torch.rand(x.shape, generator=generator).cuda()).requires_grad_()
        if x.is_floating_point()
        else x
        for x in inputs
    ]
    wanted = [x for x in inputs if x.requires_grad]
    traced = make_fx(lambda *given: listed(graph(Mixed(), *given)))(*inputs)

    def outcome(function):
        results = function(*inputs)
        total = sum(each.cos().sum() for each in results)
        return *results, *torch.autograd.grad(
            total, wanted, allow_unused=True, materialize_grads=True
        )

    torch.compiler.reset()
    compiled = torch.compile(traced, backend="streamsan", fullgraph=True)
    torch.testing.assert_close(
        outcome(compiled), outcome(traced), msg=lambda text: f"{text}\n{graph.steps}"
    )
