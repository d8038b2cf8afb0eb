import io

import pytest
import torch
from watching import rand, sources, watched

import streamsan.ops  # noqa: F401

ops = torch.ops.streamsan


@pytest.fixture(autouse=True)
def last():
    """The last device, which is not the current one if there are several."""
    yield torch.cuda.device_count() - 1
    for index in reversed(range(torch.cuda.device_count())):
        torch.cuda.set_stream(torch.cuda.default_stream(index))


def identity(stream):
    return stream.device, stream.stream_id


def test_streams_by_device_index_or_none(last):
    side = torch.cuda.Stream(last)
    ops.set_stream(side)
    assert (torch.cuda.current_device(), torch.cuda.current_stream()) == (last, side)
    for device in ([], [None], [last], [torch.device("cuda", last)], [torch.device("cuda")]):
        assert identity(ops.current_stream(*device)) == identity(side)
        assert identity(ops.default_stream(*device)) == identity(torch.cuda.default_stream(last))


def test_devices(last):
    assert (ops.device_count(), ops.current_device()) == (torch.cuda.device_count(), 0)
    assert ops.device_index(torch.device("cuda", last)) == last
    for exchange in (ops.exchange_device, ops.maybe_exchange_device):
        assert (exchange(last), exchange(-3), torch.cuda.current_device()) == (0, -1, last)
        ops.set_device(0)
        assert torch.cuda.current_device() == 0


def test_synchronize_orders_its_device_and_keeps_the_current_one(last):
    x = torch.zeros(4, device=last)
    for device in (last, torch.device("cuda", last)):
        torch.cuda.synchronize(last)
        with watched() as report:
            with torch.cuda.stream(torch.cuda.Stream(last)):
                x.add_(1)
            ops.synchronize(device)
            x.add_(1)
        assert (report.findings, torch.cuda.current_device()) == ([], 0)


@pytest.mark.parametrize(
    "call",
    [
        lambda: ops.set_device(99),
        lambda: ops.set_device(256),
        lambda: ops.exchange_device(99),
        lambda: ops.current_stream(99),
        lambda: ops.synchronize(torch.device("cpu")),
        lambda: ops.set_stream(torch.Stream("cpu")),
    ],
)
def test_a_bad_device_is_a_clear_error(call):
    with pytest.raises(RuntimeError, match=r"there is no CUDA device|expected a CUDA"):
        call()


def relay(x: torch.Tensor, waits: bool) -> torch.Tensor:
    main = torch.ops.streamsan.current_stream()
    doubled = x * 2
    ready = torch.ops.streamsan.record_event()
    torch.ops.streamsan.set_stream(torch.ops.streamsan.new_stream())
    if waits:
        torch.ops.streamsan.wait_event(ready)
    total = doubled.sum()
    torch.ops.streamsan.synchronize()
    torch.ops.streamsan.set_stream(main)
    return total


def saved_and_loaded(function):
    file = io.BytesIO()
    torch.jit.save(torch.jit.script(function), file)
    return torch.jit.load(io.BytesIO(file.getvalue()))


def compiled(function):
    def run(*arguments):
        with torch.compiler.set_stance("default"):
            return torch.compile(function, backend="aot_eager")(*arguments)

    return run


@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.parametrize(
    "prepare", [lambda function: function, torch.jit.script, saved_and_loaded, compiled]
)
def test_no_pass_drops_or_reorders_them(prepare, waits):
    x, function = rand(), prepare(relay)
    for _ in range(4):  # TorchScript optimises after its first runs
        with watched() as report:
            function(x, waits)
        assert [[a["op"] for a in race["accesses"]] for race in report.findings] == (
            [] if waits else [["aten::mul", "aten::sum"]]
        )
        assert torch.cuda.current_stream() == torch.cuda.default_stream()
    if not waits and prepare is not compiled:
        assert sources(report.races[0]) == ["doubled = x * 2", "total = doubled.sum()"]
