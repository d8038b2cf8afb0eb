import warnings

import pytest
import torch
from cases import FUNCTIONS, function_case, pointwise_case, row_case
from index_cases import index_case, layer_case
from tracing import eager, group_of, ulps

from streamsan import fusion


@pytest.mark.filterwarnings("ignore:streamsan")
def test_the_fallback_gives_eagers_results():
    cases = [pointwise_case(seed, "cpu") for seed in range(100)]
    cases += [row_case(seed, "cpu") for seed in range(11)]
    cases += [index_case(seed, "cpu") for seed in range(40)]
    cases += [layer_case(seed, "cpu") for seed in range(12)]
    cases += [function_case(name, torch.float32, "cpu") for name in FUNCTIONS]
    for function, inputs in cases:
        results = zip(
            group_of(function, len(inputs))(*inputs), eager(function, *inputs), strict=True
        )
        assert {ulps(got, expected) for got, expected in results} == {0}


def test_it_warns_once_with_the_reason_and_keeps_gradients():
    group, x = group_of(lambda ops, x: ops.mul(ops.cos(x), 7), 1), torch.ones(3, requires_grad=True)
    before = fusion.counters()["fallbacks"]
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        (group(x)[0] + group(x)[0]).sum().backward()
    assert [
        "fused_cos_mul runs unfused: an input needs a gradient" in str(w.message) for w in seen
    ] == [True]
    assert fusion.counters()["fallbacks"] == before + 2
    torch.testing.assert_close(x.grad, -14 * x.detach().sin())


@pytest.mark.usefixtures("no_fallback")
def test_it_can_be_made_an_error():
    with pytest.raises(RuntimeError, match=r"DISABLE_FALLBACK is set: an input is on the CPU"):
        group_of(lambda ops, x: ops.neg(x), 1)(torch.ones(2))


def test_bad_calls_get_eagers_errors():
    group = group_of(lambda ops, x, y: ops.add(x, y), 2)
    with pytest.raises(RuntimeError, match="must match the size"):
        group(torch.ones(2), torch.ones(3))
    with pytest.raises(TypeError, match="takes 2 inputs, not 1"):
        group(torch.ones(2))
    with pytest.raises(TypeError, match="roll does not take the arguments"):
        group_of(lambda ops, x: ops.roll(x, [1.5], [0]), 1)(torch.ones(2))
    with pytest.raises(IndexError, match="result 9 of split, which has 2"):
        group_of(lambda ops, x: ops.split(x, 1).result(9), 1)(torch.ones(2))
