"""Each part of an installed streamsan, for `pytest --streamsan-virtual`. Needs only PyTorch."""

import os
import shutil
import subprocess
import sys
import time

import pytest
import torch
import torch.distributed as dist

import streamsan

RACY_TEST = """\
import torch
def test_it():
    x = torch.zeros(8, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        x.add_(1)
"""


def causes_of(action):
    with streamsan.check(raise_on_race=False) as report:
        action()
    return [finding["cause"] for finding in report.findings]


def test_the_plugin_fails_a_test_that_races(tmp_path):
    (tmp_path / "test_racy.py").write_text(RACY_TEST)
    command = [sys.executable, "-m", "pytest", "--streamsan-virtual", "test_racy.py"]
    apart = {name: value for name, value in os.environ.items() if name != "STREAMSAN_OPTIONS"}
    done = subprocess.run(command, cwd=tmp_path, env=apart, capture_output=True, text=True)
    assert done.returncode == 1
    assert "write  test_racy.py:5  x.add_(1)" in done.stdout


def test_a_training_step_is_clean_and_right():
    model, batch = torch.nn.Linear(8, 8), torch.rand(4, 8)
    (expected,) = torch.autograd.grad(model(batch).square().sum(), model.weight)
    model.cuda()(batch.pin_memory().cuda(non_blocking=True)).square().sum().backward()
    torch.testing.assert_close(model.weight.grad.cpu(), expected)


@pytest.mark.streamsan_expect_race
def test_numpy_on_pinned_memory_is_seen():
    buffer = torch.zeros(1024, pin_memory=True)
    view = buffer.numpy()
    buffer.cuda(non_blocking=True)
    view[0] = 1
    assert buffer.cuda()[0].item() == 1


def test_the_sync_mode_sees_a_hidden_sync():
    x = torch.ones(4, device="cuda")
    with pytest.raises(streamsan.SyncError, match="nonzero"), streamsan.sync_mode("error"):
        x.nonzero()


def test_the_pinned_allocator_keeps_its_other_functions():
    kept = torch.empty(1 << 20, pin_memory=True)
    assert torch.cuda.host_memory_stats()["allocated_bytes.current"] >= kept.nbytes


@pytest.mark.skipif(torch.__version__ < "2.11", reason="gloo is followed from 2.11 on")
def test_gloos_threads_are_recognised():
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    x = torch.ones(8, device="cuda")

    def reduce():
        work = dist.all_reduce(x, async_op=True)
        while not work.is_completed():
            time.sleep(0.01)
        x.sum()

    def reduce_without_waiting():
        work = dist.all_reduce(x, async_op=True)
        time.sleep(1)
        x.sum()
        work.wait()

    assert causes_of(reduce) == []
    assert causes_of(reduce_without_waiting) == ["ordered-by-another-thread"]
    dist.destroy_process_group()


def test_the_stream_ops():
    import streamsan.ops  # noqa: F401

    assert torch.ops.streamsan.device_count() == 1


def test_the_fuser_generates_and_compiles_a_kernel():
    from streamsan import fusion

    graph = fusion.Graph()
    x, y = graph.input(), graph.input()
    group = graph.register(graph.call("mul", graph.call("silu", x), y))
    a, b = torch.rand(2, 4, 64)
    explanation = group.explain(a, b, compile=True)
    assert [output.sizes for output in explanation.outputs] == [(4, 64)]
    assert len(explanation.kernels) == 1
    with pytest.warns(UserWarning, match="streamsan"):  # CPU tensors run op by op
        torch.testing.assert_close(group(a, b)[0], torch.nn.functional.silu(a) * b)


@pytest.mark.parametrize(
    "options", [{"mode": "reduce-overhead"}, {"backend": "streamsan"}], ids=str
)
def test_compiled_code_runs(options):
    if "mode" in options and shutil.which("gcc") is None:
        pytest.skip("Triton needs a C compiler")

    def attend(x):
        return torch.nn.functional.scaled_dot_product_attention(x.sin() * 2, x, x).softmax(-1)

    x, compiled = torch.rand(2, 2, 8, 16, device="cuda"), torch.compile(attend, **options)
    with streamsan.check() as report:
        for _ in range(3):
            torch.testing.assert_close(compiled(x.add_(0.1)), attend(x))
    assert report.coverage["unchecked"] == []


def test_the_fuser_takes_a_script_graph():
    from streamsan import fusion

    graph = torch.parse_ir("""
        graph(%x : Tensor):
          %a : Tensor = aten::relu(%x)
          %b : Tensor = aten::tanh(%a)
          return (%b)""")
    fusion.fuse_script_graph(graph)
    assert [node.kind() for node in graph.nodes()] == ["streamsan::FusionGroup"]
