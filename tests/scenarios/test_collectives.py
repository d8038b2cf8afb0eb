"""NCCL with one rank. tests/python/test_ranks.py has several."""

import time

import pytest
import torch
import torch.distributed as dist
from torch.distributed import _functional_collectives as functional
from watching import rand, sources, verdicts, watched


@pytest.fixture(scope="module")
def nccl():
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    dist.all_reduce(rand())
    yield
    dist.destroy_process_group()


def coalesced(output, values):
    with dist._coalescing_manager(async_ops=True) as work:
        dist.all_gather_into_tensor(output, values)
    return work


COLLECTIVES = {
    "all_gather": lambda output, x: dist.all_gather_into_tensor(output, x, async_op=True),
    "reduce_scatter": lambda output, x: dist.reduce_scatter_tensor(output, x, async_op=True),
    "all_to_all": lambda output, x: dist.all_to_all_single(output, x, async_op=True),
    "coalesced": coalesced,
}


@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.parametrize("collective", COLLECTIVES.values(), ids=COLLECTIVES)
def test_a_collective_writes_its_output_on_its_own_stream(collective, waits, nccl):
    x, output = rand(), rand()
    collective(output, x).wait()
    with watched() as report:
        work = collective(output, x)
        x.sum()
        if waits:
            work.wait()
        output.sum()
    assert [sources(race)[1] for race in report.findings] == ([] if waits else ["output.sum()"])
    assert len(report.races) == len(report.findings)


def in_a_list(x):
    handles = [dist.all_gather_into_tensor(x, part, async_op=True) for part in [rand()]]
    x.sum()
    return handles


def appended(x):
    handles = []
    handles.append(dist.all_gather_into_tensor(x, rand(), async_op=True))
    x.sum()


def start(x):
    work = dist.all_gather_into_tensor(x, rand(), async_op=True)
    return x, work


def returned(x):
    result, handle = start(x)
    result.sum()
    handle.wait()


@pytest.mark.parametrize(
    ("program", "code"),
    [
        (in_a_list, "for _work in handles:\n    _work.wait()"),
        (appended, "for _work in handles:\n    _work.wait()"),
        (returned, "handle.wait()"),
    ],
)
def test_the_fix_waits_for_the_programs_handles(program, code, nccl):
    x = rand()
    with watched() as report:
        program(x)
    (race,) = report.findings
    assert (race["cause"], race["fixes"][0]["code"]) == ("missing-wait", code)


def test_a_functional_collective_needs_its_wait(nccl):
    x, group = rand(), dist.group.WORLD.group_name
    with watched() as report:
        gathered = torch.ops._c10d_functional.all_gather_into_tensor(x, 1, group)
        gathered.sum()
        functional.wait_tensor(gathered).mean()
    assert [sources(race)[1] for race in report.races] == ["gathered.sum()"]


def test_the_tensors_of_a_collective_that_nobody_waits_for_are_kept_until_it_ends(nccl):
    outputs, addresses = [rand(1 << 20) for _ in range(5)], set()
    with watched() as report:
        for output in outputs:
            values = rand(1 << 20)
            addresses.add(values.data_ptr())
            dist.all_gather_into_tensor(output, values, async_op=True)
            del values
            time.sleep(0.4)  # the watchdog polls every 100 ms
    assert len(addresses) < len(outputs)
    assert verdicts(report) == []
