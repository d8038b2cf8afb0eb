"""Who touches an op's pinned operands: the host, a copy or a kernel."""

import types

import pytest
import torch
import torch.distributed as dist
from torch.distributed import _functional_collectives as functional
from watching import rand, verdicts, watched

HOST_RACE = ["race missing-host-sync"]


@pytest.fixture(scope="module")
def gloo():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    yield
    dist.destroy_process_group()


# Each with whether it writes the tensor.
COLLECTIVES = {
    "all_reduce": (dist.all_reduce, True),
    "reduce": (lambda host: dist.reduce(host, 0), True),
    "broadcast from here": (lambda host: dist.broadcast(host, 0), False),
    "gathered": (lambda host: dist.all_gather([torch.empty(1024)], host), False),
    "gathered into": (lambda host: dist.all_gather_into_tensor(host, torch.ones(1024)), True),
    "functional": (lambda host: functional.all_reduce(host, "sum", dist.group.WORLD).wait(), False),
    "functional in place": (
        lambda host: torch.ops._c10d_functional.wait_tensor(
            torch.ops._c10d_functional.all_reduce_(host, "sum", dist.group.WORLD.group_name)
        ),
        True,
    ),
}


@pytest.mark.parametrize(("collective", "writes"), COLLECTIVES.values(), ids=COLLECTIVES)
def test_gloo_touches_cpu_tensors_on_the_host(collective, writes, gloo):
    x, host = rand(), torch.ones(1024, pin_memory=True)
    with watched() as download:
        host.copy_(x, non_blocking=True)
        collective(host)
    with watched() as upload:
        x.copy_(host, non_blocking=True)
        collective(host)
    with watched() as waited:
        host.copy_(x)
        collective(host)
    assert set(verdicts(download)) == set(HOST_RACE)
    assert set(verdicts(upload)) == set(HOST_RACE if writes else [])
    assert verdicts(waited) == []


def test_gloos_staging_of_cuda_tensors_is_no_race(gloo):
    with watched() as report:
        for _ in range(3):
            x = rand()
            dist.all_reduce(x)
            dist.broadcast(x, 0)
            dist.all_gather([rand()], x)
            x.sum()
    assert report.races == []


def device_alias(host):
    interface = {
        "shape": host.shape,
        "typestr": "<f4",
        "data": (host.data_ptr(), False),
        "version": 2,
    }
    return torch.as_tensor(types.SimpleNamespace(__cuda_array_interface__=interface), device="cuda")


@watched()
def test_a_kernel_on_an_alias_of_pinned_memory_races_with_the_host():
    host = torch.ones(1024, pin_memory=True)
    alias = device_alias(host)
    assert alias.data_ptr() == host.data_ptr()
    with watched() as both_read:
        alias.sum()
        host.sum()
    with watched() as host_writes:
        alias.sum()
        host.zero_()
    with watched() as kernel_writes:
        alias.add_(1)
        host.sum()
    assert [verdicts(each) for each in (both_read, host_writes, kernel_writes)] == [
        [],
        HOST_RACE,
        HOST_RACE,
    ]


HOST_OPERANDS = {
    "scalar": lambda x, host: x * host[0],
    "index": lambda x, host: x[host],
    "scalars": lambda x, host: torch._foreach_addcmul_([x], [x], [x], host[:1]),
}


@pytest.mark.parametrize("use", HOST_OPERANDS.values(), ids=HOST_OPERANDS)
def test_an_operand_that_no_kernel_reads_may_be_rewritten_at_once(use):
    x, host = rand(), torch.ones(4, dtype=torch.long, pin_memory=True)
    with watched() as report:
        use(x, host)
        host.zero_()
    assert verdicts(report) == []
