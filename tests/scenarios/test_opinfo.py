"""PyTorch's own samples for each op give the CPU's result on the virtual GPU."""

import itertools
import re
import warnings
from pathlib import Path

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map

SAMPLES_PER_OP = 30
UNINITIALISED = re.compile(r"(new_)?empty")
DOCS = Path(__file__).parents[2] / "docs" / "virtual-gpu.md"


def on_cpu(value):
    if isinstance(value, torch.Tensor):
        return value.cpu() if value.layout != torch.strided else storage_on_cpu(value)
    return "cpu" if isinstance(value, str | torch.device) and "cuda" in str(value) else value


def storage_on_cpu(tensor):
    copy = torch.empty(0, dtype=tensor.dtype)
    return copy.set_(
        tensor.untyped_storage().cpu(), tensor.storage_offset(), tensor.shape, tensor.stride()
    )


def is_random(call):
    """Whether the CPU's own result depends on its generator. Some samples seed it themselves."""
    drew = []

    class Watch(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            before = torch.get_rng_state()
            result = func(*args, **(kwargs or {}))
            drew.append(not torch.equal(before, torch.get_rng_state()))
            return result

    with Watch():
        call()
    return any(drew)


def agrees(op):
    """None if the op has no sample with a definite result on the CPU."""
    verdict = None
    for sample in itertools.islice(op.sample_inputs("cuda", torch.float32), SAMPLES_PER_OP):
        given = ((sample.input, *sample.args), sample.kwargs)

        def call_on_cpu(given=given):
            arguments, named = tree_map(on_cpu, given)
            return op(*arguments, **named)

        try:
            expected = call_on_cpu()
        except Exception:
            continue
        actual = op(*given[0], **given[1])
        try:
            torch.testing.assert_close(
                tree_leaves(actual),
                tree_leaves(expected),
                check_device=False,
                equal_nan=True,
                atol=1e-4,
                rtol=1e-4,
            )
            verdict = True
        except AssertionError:
            if not is_random(call_on_cpu):
                raise
    return verdict


@pytest.mark.virtual
@pytest.mark.sweep
def test_nearly_all_entries_agree_and_the_docs_list_the_rest():
    from torch.testing._internal.common_methods_invocations import op_db

    warnings.simplefilter("ignore")
    passed, failed = 0, {}
    for op in op_db:
        if torch.float32 in op.supported_dtypes("cpu") and not UNINITIALISED.match(op.name):
            try:
                passed += bool(agrees(op))
            except Exception as error:
                failed[op.full_name] = str(error)[:200]
    print(f"{passed} of {passed + len(failed)} entries agree", *failed.items(), sep="\n")
    assert passed >= 0.97 * (passed + len(failed))
    assert [name for name in failed if f"`{name}`" not in DOCS.read_text()] == []
