"""Derives the virtual GPU's table of ops that block the host. See docs/development.md.

streamsan run tools/survey_blocking.py collect 0/1 > observations.txt      (on a GPU)
streamsan run --virtual tools/survey_blocking.py generate observations.txt > blocking_rules.inc
"""

import contextlib
import functools
import itertools
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

Call = Callable[[], object]
Traits = frozenset[str]
# Where equal calls differ, the later one here wins: a sync too many invents no race.
OUTCOMES = ("never", "midway", "at_end")
SAMPLES_PER_OP = 120
# These fit a few samples by chance more easily than the other traits do.
SHAPE_TRAITS = (":0d", ":1d", ":2d", ":batched", ":single", ":several", ":small", ":large")


def call_with_backward(op: Any, sample: Any) -> None:
    results = op(sample.input, *sample.args, **sample.kwargs)
    for result in torch.utils._pytree.tree_leaves(results):
        if isinstance(result, torch.Tensor) and result.requires_grad:
            result.backward(torch.ones_like(result), retain_graph=True)


@torch.no_grad()  # type: ignore[untyped-decorator]
def call_other_variants(op: Any, sample: Any) -> None:
    if op.supports_out:
        out = op(sample.input, *sample.args, **sample.kwargs)
        op(sample.input, *sample.args, **sample.kwargs, out=out)
    if op.inplace_variant is not None:
        op.inplace_variant(sample.input.clone(), *sample.args, **sample.kwargs)


def opinfo_calls(shard: int, shards: int) -> Iterator[Call]:
    from torch.testing._internal.common_methods_invocations import op_db

    for op in op_db[shard::shards]:
        for dtype in {torch.float32, torch.int64} & op.supported_dtypes("cuda"):
            differentiable = dtype.is_floating_point and op.supports_autograd
            with contextlib.suppress(Exception):
                samples = op.sample_inputs("cuda", dtype, requires_grad=differentiable)
                for sample in itertools.islice(samples, SAMPLES_PER_OP):
                    yield functools.partial(call_with_backward, op, sample)
                    yield functools.partial(call_other_variants, op, sample)


def further_calls(size: int) -> list[Call]:
    """OpInfo's samples are all small, keep their indices on the device, and skip optimizers."""
    values = torch.rand(size, device="cuda")
    table = torch.rand(size, 4, device="cuda", requires_grad=True)
    index = torch.randint(size, (size,), device="cuda")
    calls: list[Call] = [
        values.mode,
        values.sort,
        values.median,
        values.unique,
        index.bincount,
        lambda: values.topk(2),
        lambda: torch.randperm(size, device="cuda"),
        lambda: torch.multinomial(values, 2),
        lambda: torch.repeat_interleave(torch.ones_like(index)),
        lambda: torch.repeat_interleave(torch.ones_like(index), output_size=size),
        lambda: torch.nn.functional.embedding(index, table).sum().backward(),
        lambda: torch.optim.AdamW([table], fused=True).step(),
        lambda: torch.optim.AdamW([table], foreach=True).step(),
    ]
    keys = index, index.cpu(), values > 0.5, (values > 0.5).cpu()
    for rank, key in itertools.product(range(3), keys):
        target = torch.rand(size, *[2] * rank, device="cuda")
        calls.append(functools.partial(target.__getitem__, key))
        stored = values[0], torch.tensor(1.0), target[key]
        for value, accumulate in itertools.product(stored, (False, True)):
            calls.append(functools.partial(target.index_put_, (key,), value, accumulate))
    return calls


def collect(shard: int, shards: int) -> set[str]:
    import streamsan._survey as survey

    warnings.simplefilter("ignore")
    survey.start()
    further = further_calls(16) + further_calls(1 << 16) if shard == 0 else []
    observations: set[str] = set()
    for call in itertools.chain(further, opinfo_calls(shard, shards)):
        with contextlib.suppress(Exception):
            call()  # a library's first call may sync to set itself up
            survey.take_observations()
            call()
            observations.update(survey.take_observations().splitlines())
    return observations


def best_rule(cases: dict[Traits, str]) -> tuple[tuple[str, ...], str]:
    """The few traits that single out the largest share of one outcome's calls."""
    totals = Counter(cases.values())
    shared = frozenset.intersection(*cases)
    candidates: list[tuple[float, tuple[str, ...], str]] = []
    for length in (1, 2, 3):
        matches: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
        for traits, outcome in cases.items():
            for chosen in itertools.combinations(sorted(traits - shared), length):
                matches[chosen][outcome] += 1
        for chosen, outcomes in matches.items():
            (outcome, count), *others = outcomes.items()
            if not others:
                cost = sum(0.3 if trait.endswith(SHAPE_TRAITS) else 0.1 for trait in chosen)
                candidates.append((count / totals[outcome] - cost, chosen, outcome))
    if not candidates:
        return (), max(totals, key=OUTCOMES.index)
    return max(candidates)[1:]


def rules_for(cases: dict[Traits, str]) -> Iterator[tuple[tuple[str, ...], str]]:
    while len(set(cases.values())) > 1:
        chosen, outcome = best_rule(cases)
        yield chosen, outcome
        cases = {traits: result for traits, result in cases.items() if not traits >= set(chosen)}
    for outcome in set(cases.values()) - {"never"}:
        yield (), outcome


def generate(lines: list[str]) -> Iterator[str]:
    from streamsan import _virtual

    # A copy's syncs are made by PyTorch's own code, which the virtual GPU keeps.
    redirected = set(_virtual.redirected_ops()) - {"aten::copy_"}
    by_op: dict[str, dict[Traits, str]] = defaultdict(dict)
    for outcome, op, *traits in map(str.split, lines):
        if op in redirected and not any(trait.endswith((":empty", ":sparse")) for trait in traits):
            known = by_op[op].get(frozenset(traits), "never")
            by_op[op][frozenset(traits)] = max(known, outcome, key=OUTCOMES.index)
    yield f"// Generated by tools/survey_blocking.py for PyTorch {torch.__version__}."
    for op, cases in sorted(by_op.items()):
        for chosen, outcome in rules_for(cases):
            yield f'{{"{op}", "{" ".join(chosen)}", Blocking::{outcome}}},'


if __name__ == "__main__":
    if sys.argv[1:2] == ["collect"]:
        print(*sorted(collect(*map(int, sys.argv[2].split("/")))), sep="\n")
    elif sys.argv[1:2] == ["generate"]:
        print(*generate(Path(sys.argv[2]).read_text().splitlines()), sep="\n")
    else:
        sys.exit(__doc__)
