"""Ordering that only the driver's own functions can ask for."""

import contextlib

import pytest
import torch
from driver import cu, handle, ok
from watching import rand, unchecked, verdicts, watched

RACE = ["race missing-wait"]


@pytest.mark.parametrize("awaited", [1, 2])
def test_a_wait_on_a_value_follows_the_write_that_ends_it(awaited, side):
    x, counter = rand(), torch.zeros(1, dtype=torch.int32, device="cuda")
    x.add_(1).sum()
    with watched() as report:
        with torch.cuda.stream(side):
            ok(cu.cuStreamWriteValue32(handle(), counter.data_ptr(), 1, 0))
            x.add_(1)
            ok(cu.cuStreamWriteValue32(handle(), counter.data_ptr(), 2, 0))
        ok(cu.cuStreamWaitValue32(handle(), counter.data_ptr(), awaited, 0))
        x.sum()
    assert (verdicts(report), unchecked(report)) == (RACE if awaited == 1 else [], [])


def test_a_value_that_a_kernel_writes_is_counted(side):
    x, counter = rand(), torch.zeros(1, dtype=torch.int32, device="cuda")
    x.add_(1).sum()
    with watched() as report:
        with torch.cuda.stream(side):
            x.add_(1)
            counter.fill_(1)
        ok(cu.cuStreamWaitValue32(handle(), counter.data_ptr(), 1, 0))
        x.sum()
    assert (report.races, unchecked(report)) == ([], ["unknown-order"])


def green_contexts():
    device = ok(cu.cuDeviceGet(0))
    whole = ok(cu.cuDeviceGetDevResource(device, cu.CUdevResourceType.CU_DEV_RESOURCE_TYPE_SM))
    for part in ok(cu.cuDevSmResourceSplitByCount(2, whole, 0, 16))[0][:2]:
        yield ok(cu.cuGreenCtxCreate(ok(cu.cuDevResourceGenerateDesc([part], 1)), device, 1))


@contextlib.contextmanager
def inside(green):
    ok(cu.cuCtxPushCurrent(ok(cu.cuCtxFromGreenCtx(green))))
    yield
    ok(cu.cuCtxPopCurrent())


def by_event(first, second):
    event = ok(cu.cuEventCreate(2))
    ok(cu.cuGreenCtxRecordEvent(first, event))
    ok(cu.cuGreenCtxWaitEvent(second, event))


def sync_of(green, sync=cu.cuCtxSynchronize):
    with inside(green):
        sync()


ORDERS = {
    "nothing": (lambda first, second: None, RACE),
    "event": (by_event, []),
    "own_sync": (lambda first, second: sync_of(first), []),
    "other_sync": (lambda first, second: sync_of(second), RACE),
    "device_sync": (lambda first, second: sync_of(second, torch.cuda.synchronize), []),
    "primary_sync": (lambda first, second: torch.cuda.synchronize(), []),
}


@pytest.mark.parametrize(("order", "expected"), ORDERS.values(), ids=ORDERS)
def test_each_green_context_has_its_own_default_stream(order, expected):
    x, out = rand(), rand()
    with watched() as report:
        first, second = green_contexts()
        with inside(first):
            x.fill_(1)
        order(first, second)
        with inside(second):
            torch.add(x, 0, out=out)
    assert verdicts(report) == expected
