import sys
import threading
import warnings

import pytest
import torch
from watching import rand

import streamsan
from streamsan import SyncError, SyncWarning, sync_mode

SYNC = "called a synchronizing CUDA operation"


@pytest.fixture(autouse=True)
def default_mode():
    yield
    streamsan.set_sync_mode("default")


def warned(call, *mode, **options):
    with warnings.catch_warnings(record=True) as seen, sync_mode(*(mode or ["warn"]), **options):
        warnings.simplefilter("always")
        call()
    return [warning for warning in seen if warning.category is SyncWarning]


def in_thread(call):
    results = []
    thread = threading.Thread(target=lambda: results.append(call()))
    thread.start()
    thread.join()
    return results[0]


def release_memory():
    torch.empty(1 << 24, device="cuda")
    torch.cuda.empty_cache()


BLOCKING = {
    "aten::item.*keep the value": lambda x: x[0].item(),
    "aten::is_nonzero": lambda x: 1 if x[0] else 0,
    "aten::index .*torch.where": lambda x: x[x > 0.5],
    "aten::nonzero": lambda x: x.nonzero(),
    "aten::repeat_interleave.*output_size": lambda x: x.repeat_interleave(x.long()),
    "aten::_to_copy.*pin the buffer": lambda x: x.cpu(),
    "aten::copy_.*a download blocks": lambda x: torch.empty(1024).copy_(x, non_blocking=True),
    "an upload blocks": lambda x: torch.empty(1 << 22).to("cuda", non_blocking=True),
    "make the tensor on the GPU": lambda x: torch.tensor([1.0], device="cuda"),
    "cudaFree.*empty_cache": lambda x: release_memory(),
    "cudaDeviceSynchronize": lambda x: torch.cuda.synchronize(),
    "cudaEventSynchronize": lambda x: torch.cuda.current_stream().record_event().synchronize(),
}


@pytest.mark.parametrize("pattern", BLOCKING)
def test_each_blocking_call_is_named_once_at_the_users_line(pattern):
    x, call = rand(), BLOCKING[pattern]
    (warning,) = warned(lambda: call(x))
    assert warning.filename == __file__
    with pytest.raises(RuntimeError, match=f"{SYNC}.*{pattern}"), sync_mode(2):
        call(x)


def test_calls_that_do_not_block():
    x, pinned = rand(), torch.ones(1 << 20).pin_memory()
    with sync_mode("error"):
        y = torch.where(x > 0.5, x, 0).repeat_interleave(2)
        pinned.to("cuda", non_blocking=True)
        torch.ones(1 << 19).to("cuda", non_blocking=True)
        pinned[:1024].copy_(x, non_blocking=True)
        torch.cuda.current_stream().query()
    assert len(y) == 2048


def test_the_error_comes_before_the_next_statement_and_inside_its_try():
    x, steps = rand(), []
    with sync_mode("error"):
        for _ in range(300):  # until Python has specialised the loop
            try:
                x[x > 0.5]
            except SyncError:
                steps.append("caught")
            try:
                x[x > 0.5]
                steps.append("went on")
            except SyncError as error:
                lines = error.__traceback__.tb_lineno, sys._getframe().f_lineno
    assert steps == ["caught"] * 300
    assert lines[0] == lines[1] - 3


def test_repeats_follow_pythons_filters():
    x = rand()
    for action, count in ("default", 1), ("always", 3), ("default", 1):
        with warnings.catch_warnings(record=True) as seen, sync_mode("warn"):
            warnings.simplefilter(action)
            for _ in range(3):
                x.nonzero()
        assert len(seen) == count


def test_a_tracer_keeps_working():
    x, lines = rand(), []

    def traced():
        x.sum().item()
        return len(lines)

    def trace(frame, event, _argument):
        lines.append(event)
        return trace if frame.f_code is traced.__code__ else None

    def run():
        sys.settrace(trace)
        traced()
        kept = sys.gettrace()
        sys.settrace(None)
        assert kept is trace

    assert len(warned(run)) == 1
    assert [event for event in lines if event != "call"] == ["line", "line", "return"]


def test_modes_nest_and_belong_to_their_thread():
    x = rand()
    with sync_mode("error"):
        assert in_thread(lambda: len(x.tolist())) == 1024
        assert warned(x.tolist, "default") == []
        assert len(warned(x.tolist, 1)) == 1
        with pytest.raises(SyncError):
            x.tolist()
    x.tolist()


def test_the_mode_of_the_process():
    x = rand()
    streamsan.set_sync_mode(2)
    assert streamsan.get_sync_mode() == "error"

    def fail():
        with pytest.raises(SyncError) as caught:
            x.nonzero()
        return caught

    assert "aten::nonzero" in str(in_thread(fail).value)
    with sync_mode("default"):
        x.nonzero()


def test_as_a_decorator():
    @sync_mode("error")
    def read(x):
        return x.sum().item()

    @sync_mode("error")
    def doubles(x):
        yield x * 2
        yield x.nonzero()

    with pytest.raises(SyncError):
        read(rand())
    generator = doubles(rand())
    next(generator).tolist()
    with pytest.raises(SyncError):
        next(generator)


def test_explicit_syncs_can_be_let_through():
    assert warned(torch.cuda.synchronize, allow_explicit=True) == []
    assert warned(torch.cuda.current_stream().synchronize, allow_explicit=True) == []
    assert len(warned(rand().cpu, allow_explicit=True)) == 1
    assert len(warned(release_memory, allow_explicit=True)) == 1


@pytest.mark.parametrize("in_hook", [False, True])
def test_the_backward_pass_is_covered(in_hook):
    def loss():
        x = rand(requires_grad=True)
        if in_hook:
            x.register_hook(lambda gradient: gradient * gradient[0].item())
        return x.sum() if in_hook else x.masked_scatter(x > 0.5, x).sum()

    (warning,) = warned(loss().backward)[:1]
    assert warning.filename == __file__
    value = loss()
    with pytest.raises(RuntimeError, match=SYNC), sync_mode("error"):
        value.backward()
    with sync_mode("error"):
        in_thread(lambda: loss().backward())


@pytest.mark.parametrize("mode", ["Warn", 3, -1, True, None, 1.0])
def test_a_bad_mode_is_a_clear_error(mode):
    for function in (sync_mode, streamsan.set_sync_mode):
        with pytest.raises(ValueError, match="a sync mode is 'default', 'warn' or 'error'"):
            function(mode)
