"""What is found between PyTorch's ops, and how it is reported."""

import pytest
import torch
from torch.testing._internal.two_tensor import TwoTensor
from watching import rand, source, sources, verdicts, watched

import streamsan


def test_check_raises_with_both_lines_the_tensor_and_the_fix(side):
    x = rand(8, 32)
    torch.cuda.synchronize()
    with pytest.raises(streamsan.RaceError) as raised, streamsan.check():
        with torch.cuda.stream(side):
            x.add_(1)
        x.sum()
    (race,) = raised.value.report.races
    assert sources(race) == ["x.add_(1)", "x.sum()"]
    assert [(a["op"], a["write"], a["stream"]) for a in race["accesses"]] == [
        ("aten::add_", True, "side"),
        ("aten::sum", False, "default"),
    ]
    assert race["memory"]["description"] == "float32[8, 32]"
    assert 'make the default stream wait for stream "side"' in str(raised.value)


def test_check_lets_the_programs_own_exception_through(side):
    x = rand()
    with pytest.raises(KeyError), streamsan.check() as report:
        with torch.cuda.stream(side):
            x.add_(1)
        x.add_(2)
        raise KeyError
    assert report.races


def test_backward_on_another_stream_than_its_input():
    first, second = torch.cuda.Stream(), torch.cuda.Stream()
    with watched() as report:
        with torch.cuda.stream(first):
            t = torch.ones(100, device="cuda", requires_grad=True)
        with torch.cuda.stream(second):
            t.sum().backward()
    assert sources(report.races[0]) == [
        't = torch.ones(100, device="cuda", requires_grad=True)',
        "t.sum().backward()",
    ]


def test_a_backward_op_names_its_forward_line(side):
    x, weight = rand(), rand(requires_grad=True)
    with watched() as report:
        loss = (weight * x).sum()
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            x.data.zero_()
        loss.backward()
    (race,) = report.races
    assert sources(race) == ["x.data.zero_()", "loss.backward()"]
    assert source(race["accesses"][1]["origin_stack"]) == "loss = (weight * x).sum()"


def test_what_a_hook_allocates_inside_an_op_is_not_the_ops_output(side):
    def pack(tensor):
        saved = tensor.clone()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            saved.sum()
        return saved

    x = rand(8, 8, requires_grad=True)
    with watched() as report, torch.autograd.graph.saved_tensors_hooks(pack, lambda saved: saved):
        product = x @ x
    assert (verdicts(report), product.requires_grad) == ([], True)


WRITERS = {
    "out": lambda x: torch.add(torch.ones_like(x), 1, out=x),
    "second out": lambda x: torch.aminmax(rand(2, 1024), dim=0, out=(torch.empty_like(x), x)),
    "list": lambda x: torch._foreach_add_([rand(), x], 1),
    "transposed view": lambda x: x.view(32, 32).t()[3:5].zero_(),
    "random": lambda x: x.normal_(),
    "running mean": lambda x: torch.nn.functional.batch_norm(
        rand(4, 1024), x, rand(), training=True
    ),
    "indexed": lambda x: x.index_fill_(0, torch.arange(2, device="cuda"), 1),
    "subclass": lambda x: TwoTensor(rand(), x).add_(1),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_writes_are_seen(write, side):
    x = rand()
    with watched() as report:
        with torch.cuda.stream(side):
            write(x)
        x.clone()
    assert verdicts(report) == ["race missing-wait"]


NON_READERS = {
    "like": torch.zeros_like,
    "new": lambda x: x.new_ones(3),
    "ignored addend": lambda x: torch.addmm(x, rand(2, 2), rand(2, 1024), beta=0),
    "empty slice": lambda x: x[5:5] + 1,
    "meta": lambda x: x.to("meta") + 1,
}


@pytest.mark.parametrize("use", NON_READERS.values(), ids=NON_READERS)
def test_uses_without_data_do_not_race(use, side):
    x = rand()
    with watched() as report:
        with torch.cuda.stream(side):
            x.zero_()
        use(x)
    assert verdicts(report) == []


HOST_USES = {
    "op": (lambda host: host * 2, "race"),
    "item": (lambda host: host[3].item(), "race"),
    "tolist": (lambda host: host.tolist(), "race"),
    "cast": (lambda host: host.double(), "race"),
    "cat": (lambda host: torch.cat([torch.ones(2), host]), "race"),
    "numpy": (lambda host: host.numpy(), "possible"),
    "views": (lambda host: (host.view(2, -1).t(), host[1:].is_pinned(), host.contiguous()), None),
    "upload": (lambda host: host.to("cuda", non_blocking=True), None),
}


@pytest.mark.parametrize(("use", "category"), HOST_USES.values(), ids=HOST_USES)
def test_the_host_against_a_download(use, category):
    x = rand()
    with watched() as report:
        host = x.to("cpu", non_blocking=True)
        use(host)
    assert verdicts(report) == ([f"{category} missing-host-sync"] if category else [])


def test_record_stream_with_the_wrong_stream(side):
    with watched() as report:
        x = rand()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            kept = x * 2
        x.record_stream(torch.cuda.current_stream())
        del x
        torch.zeros_like(kept)
    assert verdicts(report) == ["race record-stream-wrong-stream"]


def test_a_free_that_was_safe_by_luck(side):
    with watched() as report:
        small = rand()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            small.sum()
        del small
        rand(1 << 20)
    assert verdicts(report) == ["hazard unordered-free"]
    assert source(report.findings[0]["memory"]["freed_at"]) == "del small"


EMPTY_WAITS = {
    "wait_event": lambda: torch.cuda.current_stream().wait_event(torch.cuda.Event()),
    "wait": lambda: torch.cuda.Event().wait(),
    "generic wait": lambda: torch.Event().wait(),
    "generic wait_event": lambda: torch.Stream().wait_event(torch.Event()),
}


@pytest.mark.parametrize("wait", EMPTY_WAITS.values(), ids=EMPTY_WAITS)
def test_a_wait_on_an_event_that_was_never_recorded(wait):
    with watched() as report:
        wait()
    assert verdicts(report) == ["hazard event-never-recorded"]


def test_an_unnamed_stream_goes_by_where_it_was_made():
    x = rand()
    with watched() as report:
        with torch.Stream(priority=-1):
            x.zero_()
        x.sum()
    line = report.races[0]["accesses"][0]["stack"][0]["line"] - 1
    assert report.races[0]["accesses"][0]["stream"].endswith(f"made at test_races.py:{line}")


BLOCKING = {
    "item": lambda x: x[0].item(),
    "cpu": lambda x: x.cpu(),
    "equal": lambda x: torch.equal(x, x + 0),
    "nonzero": lambda x: x.nonzero(),
    "mask": lambda x: x[x > 0],
    "host index": lambda x: x[torch.tensor([1, 2])],
    "unique": lambda x: x.unique(),
    "repeat": lambda x: x.repeat_interleave(torch.ones_like(x, dtype=torch.long)),
    "inv": lambda x: torch.linalg.inv(x.view(32, 32)),
}
NON_BLOCKING = {
    "index": lambda x: x[torch.arange(2, device="cuda")],
    "where": lambda x: torch.where(x > 0, x, 0),
    "sort": lambda x: x.sort(),
    "sized repeat": lambda x: x.repeat_interleave(
        torch.ones_like(x, dtype=torch.long), output_size=1024
    ),
}


@pytest.mark.parametrize("name", [*BLOCKING, *NON_BLOCKING])
def test_a_sync_inside_an_op_orders_later_work(name, side):
    x, y = rand(), rand()
    call = (BLOCKING | NON_BLOCKING)[name]
    call(y)
    with watched() as report:
        with torch.cuda.stream(side):
            x.zero_()
            call(y)
        x.sum()
    assert verdicts(report) == ([] if name in BLOCKING else ["race missing-wait"])


def test_unusual_tensors_keep_their_values():
    x = rand(4, 4)
    with watched() as report:
        assert torch.equal(x.to_sparse().sqrt().values(), x.sqrt().flatten())
        assert torch.equal(x.to_sparse_csr().values(), x.flatten())
        for layout in (torch.strided, torch.jagged):
            nested = torch.nested.nested_tensor([x, x[:2]], layout=layout)
            assert torch.equal((nested * 2).unbind()[1], x[:2] * 2)
        assert torch.equal(torch.vmap(torch.func.grad(lambda row: row.square().sum()))(x), 2 * x)
        assert torch.equal(torch._lazy_clone(x) + 0, x)
        assert torch.empty(0, 3, device="cuda").sum().item() == 0
        with torch._subclasses.FakeTensorMode() as mode:
            assert (mode.from_tensor(x) @ mode.from_tensor(x)).shape == (4, 4)
    assert verdicts(report) == []


def test_two_devices():
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two devices")
    with watched() as report:
        x = torch.ones(8, device="cuda:1")
        assert x.to("cuda:0", torch.float64).tolist() == [1] * 8
        with torch.cuda.stream(torch.cuda.Stream(1)):
            torch.cuda.synchronize(1)
            x.add_(1)
        torch.cuda.synchronize(0)
        x.sum()
    assert [sources(race) for race in report.findings] == [["x.add_(1)", "x.sum()"]]
