"""Seeded multi-stream programs whose races are known by construction.

Each program is a series of hand-overs, in which one stream uses a tensor and then another does. The
generator picks the two uses and what stands between them, and so knows whether they race.
"""

import random
from dataclasses import dataclass

import pytest
import torch
from watching import watched

STREAMS = 4
# Views of an 8 by 8 matrix, which also index a matrix of the elements' numbers.
VIEWS = [
    "[:]",
    "[:4]",
    "[4:]",
    "[3:5]",
    "[:, ::2]",
    "[:, 1::2]",
    "[:, 6:]",
    "[1::3, 2:5]",
    ".t()[2]",
]
READS = ["{}.sum()", "{}.clone()", "torch.stack([{}] * 2)", "{} * 2", "{}.double()"]
WRITES = ["{}.zero_()", "{}.mul_(2)", "torch._foreach_add_([{}], 1)", "{}.uniform_()"]
# {a} is the first user's stream, {b} the second's, and {c} a third.
ORDERINGS = [
    "{b}.wait_stream({a})",
    "{b}.wait_event({a}.record_event())",
    "{c}.wait_stream({a}); {b}.wait_stream({c})",
    "{a}.synchronize()",
    "{a}.record_event().synchronize()",
    "{c}.wait_stream({a}); {c}.synchronize()",
    "torch.cuda.synchronize()",
    "while not {a}.query(): pass",
    "with torch.cuda.stream({a}): torch.ones(1, device='cuda').item()",
]
NON_ORDERINGS = [
    "pass",
    "{a}.wait_stream({b})",
    "{b}.wait_event(early)",
    "early.synchronize()",
    "{b}.wait_stream({c}); {c}.wait_stream({a})",
    "{b}.synchronize()",
    "{c}.synchronize()",
    "{b}.wait_event(early); early.record({a})",
]


@dataclass
class Program:
    lines: list[str]
    races: set[tuple[int, int]]

    def add(self, line):
        self.lines.append(line)
        return len(self.lines)


def elements(view):
    return set(eval(f"numbers{view}", {"numbers": torch.arange(64).view(8, 8)}).flatten().tolist())


def add_view_hand_over(program, rng, tensor, a, b, between):
    views, writes = rng.choices(VIEWS, k=2), rng.choices([False, True], k=2)
    first, second = (
        rng.choice(WRITES if write else READS).format(tensor + view)
        for view, write in zip(views, writes, strict=True)
    )
    earlier = program.add(f"with torch.cuda.stream({a}): {first}")
    program.add(between)
    later = program.add(f"with torch.cuda.stream({b}): {second}")
    return earlier, later, any(writes) and bool(elements(views[0]) & elements(views[1]))


def add_pinned_hand_over(program, rng, tensor, a, _b, between):
    downloads, host_writes = rng.choices([False, True], k=2)
    copy = (
        f"host_{tensor}.copy_({tensor}, True)"
        if downloads
        else f"{tensor}.copy_(host_{tensor}, True)"
    )
    earlier = program.add(f"with torch.cuda.stream({a}): {copy}")
    program.add(between)
    later = program.add(rng.choice(WRITES if host_writes else READS).format(f"host_{tensor}"))
    return earlier, later, downloads or host_writes


def add_block_hand_over(program, rng, _tensor, a, b, between):
    """The second stream's new tensor takes the block that the first one still uses."""
    recorded = rng.random() < 0.3
    program.add(f"with torch.cuda.stream({b}): block = torch.empty(1 << 22, device='cuda')")
    program.add("torch.cuda.synchronize()")
    earlier = program.add(f"with torch.cuda.stream({a}): block[:8].sum()")
    program.add(f"block.record_stream({a}); del block" if recorded else "del block")
    program.add(between)
    later = program.add(f"with torch.cuda.stream({b}): torch.zeros(1 << 22, device='cuda')")
    program.add("torch.cuda.synchronize(); torch.cuda.empty_cache()")
    return earlier, later, not recorded


def generate(seed, hand_overs):
    rng, program = random.Random(seed), Program([], set())
    for index in range(hand_overs):
        a, b, c = (f"streams[{number}]" for number in rng.sample(range(STREAMS), 3))
        between = rng.choice(rng.choice([ORDERINGS, NON_ORDERINGS]))
        add = rng.choices(
            [add_view_hand_over, add_pinned_hand_over, add_block_hand_over], [4, 1, 1]
        )[0]
        ordered = between in ORDERINGS
        if add is add_pinned_hand_over:
            ordered &= "{b}" not in between  # only a stream waits, and not the host
        program.add(f"early = {a}.record_event()")
        earlier, later, conflicts = add(
            program, rng, f"t{index}", a, b, between.format(a=a, b=b, c=c)
        )
        if conflicts and not ordered:
            program.races.add((earlier, later))
    return program


@pytest.mark.parametrize("seed", range(40))
def test_no_race_is_missed_and_none_invented(seed):
    hand_overs = 30
    program = generate(seed, hand_overs)
    streams = [torch.cuda.default_stream()] + [torch.cuda.Stream() for _ in range(STREAMS - 1)]
    names = {"torch": torch, "streams": streams}
    for index in range(hand_overs):
        names[f"t{index}"] = torch.rand(8, 8, device="cuda")
        names[f"host_t{index}"] = torch.rand(8, 8).pin_memory()
    with watched() as report:
        exec(compile("\n".join(program.lines), f"<program {seed}>", "exec"), names)

    def line(access):
        return next(f["line"] for f in access["stack"] if f["file"].startswith("<program"))

    assert program.races
    assert {tuple(map(line, race["accesses"])) for race in report.races} == program.races
    assert len(report.findings) == len(program.races)
