"""Calls that order the host without being a sync."""

import ctypes
import threading

import pytest
import torch
from watching import rand, runtime, unchecked, verdicts, watched

HOST_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def launch_host_function(stream, function):
    assert runtime("cudaLaunchHostFunc", stream.cuda_stream, function, None) == 0


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize("same_stream", [False, True])
def test_a_host_function_follows_its_own_stream_only(same_stream, as_array, side):
    x, sums, finished = torch.ones(1024, device="cuda"), [], threading.Semaphore(0)
    with watched() as report:
        host = torch.zeros(1024, pin_memory=True)
        values = host.numpy() if as_array else host

        @HOST_FUNCTION
        def consume(_):
            sums.append(float(values.sum()))
            finished.release()

        for _ in range(3):
            with torch.cuda.stream(side):
                torch.cuda._sleep(10_000_000)
                host.copy_(x, non_blocking=True)
            launch_host_function(side if same_stream else torch.cuda.default_stream(), consume)
        assert all(finished.acquire(timeout=30) for _ in range(3))
    assert verdicts(report) == ([] if same_stream else ["race missing-host-sync"])
    assert sums == [1024] * 3 or not same_stream


def test_a_host_function_may_signal_the_host(side):
    finished = threading.Event()
    signal = HOST_FUNCTION(lambda _: finished.set())
    with watched() as report:
        with torch.cuda.stream(side):
            host = torch.ones(1024, device="cuda").to("cpu", non_blocking=True)
        launch_host_function(side, signal)
        assert finished.wait(30)
        assert host.sum() == 1024
    assert (verdicts(report), unchecked(report)) == ([], ["host-function-signal"])


@pytest.mark.parametrize("is_async", [False, True])
def test_only_the_plain_memset_of_pinned_memory_blocks(is_async):
    with watched() as report:
        host = torch.zeros(1024, dtype=torch.uint8, pin_memory=True)
        torch.cuda._sleep(10_000_000)
        call = ["cudaMemsetAsync", host.data_ptr(), 5, 1024, None]
        assert runtime(*(call if is_async else ["cudaMemset", *call[1:-1]])) == 0
        assert host.sum() == 5 * 1024 or is_async
    assert verdicts(report) == (["race missing-host-sync"] if is_async else [])


def test_a_copy_from_host_to_host_blocks(side):
    with watched() as report:
        source, target = (torch.full([256], value, pin_memory=True) for value in (9.0, 0.0))
        with torch.cuda.stream(side):
            torch.cuda._sleep(10_000_000)
        addresses = target.data_ptr(), source.data_ptr()
        assert runtime("cudaMemcpyAsync", *addresses, 1024, 0, side.cuda_stream) == 0
        assert target.sum() == 9 * 256
    assert verdicts(report) == []


@pytest.mark.virtual
@pytest.mark.parametrize("reuses_event", [False, True])
def test_a_loop_that_polls_once_a_step_ends(reuses_event):
    x, done = rand(), torch.cuda.Event()
    with watched() as report:
        for _ in range(100):
            host = x.to("cpu", non_blocking=True)
            done = done if reuses_event else torch.cuda.Event()
            done.record()
            if done.query():
                break
        host.sum()
    assert verdicts(report) == []
