"""NCCL jobs: their values, their races, and what goes wrong between their ranks."""

import json
import subprocess
import sys

import pytest

from running import STREAMSAN, TESTS, Runner, streamsan

RANKS = TESTS / "ranks"
TORCHRUN = [sys.executable, "-m", "torch.distributed.run"]


@pytest.fixture
def virtual(tmp_path):
    return Runner(tmp_path, ["--virtual-devices", "8"])


def assert_clean(outcome):
    assert (outcome.status, outcome.report["findings"]) == (0, []), outcome.stderr
    assert outcome.report["notes"] == []
    assert outcome.report["coverage"]["launches_with_unknown_accesses"] == 0


def sides_of(finding):
    return [
        (side["ranks"], next(frame for frame in side["stack"] if not frame["internal"])["source"])
        for side in finding["accesses"]
    ]


def test_values(run):
    assert_clean(run(RANKS / "values.py", 3))


def test_planted_races(run):
    ranks = [json.loads(line) for line in run(RANKS / "planted_races.py").stdout.splitlines()]
    assert len(ranks) == 2
    for races in ranks:
        assert [name for name in races if (races[name] == 0) != name.startswith("correct")] == []


def test_pytorchs_ways_of_training(run):
    ways = ["ddp", "fsdp1", "fsdp2", "tensor_parallel", "context_parallel", "pipeline"]
    assert_clean(run(RANKS / "training.py", *ways, "checkpoints"))


@pytest.mark.sweep
@pytest.mark.parametrize("library", ["accelerate", "trainer"])
def test_libraries(library, run):
    assert_clean(run(RANKS / "training.py", library))


@pytest.mark.sweep
@pytest.mark.parametrize("way", ["zero1", "zero2", "zero3", "megatron"])
def test_libraries_that_are_downloaded(way, run, path_with):
    releases = ["deepspeed==0.20.3", "hjson", "msgpack", "py-cpuinfo", "einops"]
    path = path_with(*releases if "zero" in way else ["megatron-core==0.16.1", "einops"])
    assert_clean(run(RANKS / "training.py", way, PYTHONPATH=path))


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("way", "cause"), [("lightning", "missing-wait"), ("power_sgd", "memory-reuse")]
)
def test_libraries_with_a_race(way, cause, run):
    outcome = run(RANKS / "training.py", way)
    assert (outcome.status, [race["cause"] for race in outcome.races]) == (66, [cause])


@pytest.mark.sweep
def test_three_dimensions(virtual):
    assert_clean(virtual("--", *TORCHRUN, "--nproc-per-node", 8, RANKS / "three_dimensions.py"))


# By function: the cause, and the line of rank 1.
MISMATCHES = {
    "collective": ("different-collective", "dist.broadcast(ones(), 0)"),
    "count": ("different-count", "dist.all_reduce(ones(512"),
    "dtype": ("different-type", "dist.all_reduce(ones(dtype"),
    "reduction": ("different-reduction", "dist.all_reduce(ones(), dist.ReduceOp.MAX"),
    "root": ("different-root", "dist.broadcast(ones(), 1"),
    "message_size": ("different-count", "(dist.recv if rank"),
    "skipped": ("skipped-collective", "dist.destroy_process_group()"),
    "skipped_in_a_subgroup": ("skipped-collective", None),
    "skipped_by_the_groups_first_rank": ("skipped-collective", None),
    "skipped_receive": ("skipped-receive", "dist.barrier()"),
    "crossed_groups": ("crossed-order", "dist.all_reduce(ones(), group=group)"),
    "both_send_first": ("crossed-order", "dist.send(ones(1 << 20), 1 - rank)"),
    "barrier_for_a_sum": ("different-collective", "dist.barrier()"),
    "first_receive_alone": ("skipped-send", None),
    "in_a_graph": ("skipped-collective", "dist.destroy_process_group()"),
}
ENDS_BY_ITSELF = ("skipped_by_the_groups_first_rank", "barrier_for_a_sum")
ALWAYS = ("collective", "count", "skipped", "skipped_receive", "crossed_groups", "in_a_graph")


@pytest.mark.parametrize(
    "function",
    [
        name if name in ALWAYS else pytest.param(name, marks=pytest.mark.sweep)
        for name in MISMATCHES
    ],
)
def test_a_mismatch_ends_the_job(function, virtual):
    cause, line = MISMATCHES[function]
    outcome = virtual(RANKS / "mismatches.py", function, 3)
    (finding,) = outcome.report["findings"]
    assert (finding["kind"], finding["certainty"], finding["cause"]) == (
        "mismatch",
        "certain",
        cause,
    )
    assert outcome.status == 66
    assert "NCCL error" in outcome.stderr or function in ENDS_BY_ITSELF
    if line:
        assert any(ranks == [1] and text.startswith(line) for ranks, text in sides_of(finding))
    if line and cause != "crossed-order":
        assert finding["message"].startswith("rank 1 ")


def test_an_order_that_nccl_may_survive_is_only_possible(virtual):
    outcome = virtual(RANKS / "mismatches.py", "crossed_groups_on_two_streams", 2)
    (finding,) = outcome.report["findings"]
    assert (outcome.status, finding["certainty"], finding["cause"]) == (
        0,
        "possible",
        "crossed-order",
    )


@pytest.mark.sweep
def test_a_slow_thread_is_no_mismatch(virtual):
    assert_clean(virtual(RANKS / "mismatches.py", "slow_thread", 2))


@pytest.mark.parametrize("ending", ["killed", "crashed"])
def test_the_others_get_an_error_and_no_finding_is_lost(ending, virtual):
    outcome = virtual(RANKS / "mismatches.py", ending, 3)
    assert [(f["kind"], f["ranks"]) for f in outcome.report["findings"]] == [("race", [1])]
    assert "NCCL error" in outcome.stderr
    assert "has exited" in outcome.stderr


def test_two_nodes_and_their_recordings(tmp_path):
    sys.path.append(str(RANKS))
    from job import free_port

    job = ["--nnodes", 2, "--nproc-per-node", 2, "--master-port", free_port()]
    job += ["--master-addr", "127.0.0.1", RANKS / "mismatches.py", "count", 4]
    nodes = []
    for node in range(2):
        run = ["run", "--virtual-devices", 2, "--record", tmp_path / f"node{node}.rec", "--"]
        command = [*STREAMSAN, *run, *TORCHRUN, "--node-rank", node, *job]
        nodes.append(subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL))
    assert [node.wait(300) for node in nodes] == [66, 66]
    together = streamsan("check", *tmp_path.glob("node*"))
    assert together.status == 66
    assert "rank 1 gives another count than ranks 0, 2 and 3" in together.stdout + together.stderr
    alone = streamsan("check", *tmp_path.glob("node1*"))
    assert alone.status == 0
    assert "among only 2 of 4 ranks" in alone.stdout + alone.stderr


@pytest.mark.parametrize("way", ["sync", "event", "event_sync", "other_half"])
def test_processes_that_take_turns_on_shared_memory(way, run):
    assert_clean(run(RANKS / "sharing.py", way))


@pytest.mark.parametrize(("way", "first"), [("nothing", "write"), ("reader_not_awaited", "read")])
def test_races_on_shared_memory(way, first, run):
    outcome = run(RANKS / "sharing.py", way)
    assert outcome.status == 66
    assert {race["cause"] for race in outcome.races} == {"missing-wait-between-processes"}
    assert first in [race["accesses"][0]["action"] for race in outcome.races]


def test_data_parallel(virtual):
    program = """
        import copy, torch
        model, x = torch.nn.Linear(32, 4).cuda(), torch.randn(16, 32)
        alone = copy.deepcopy(model)
        torch.nn.DataParallel(model)(x).square().sum().backward()
        alone(x.cuda()).square().sum().backward()
        torch.testing.assert_close(model.weight.grad, alone.weight.grad)
    """
    assert_clean(virtual(virtual.script(program)))


def test_gloo_on_cuda_tensors_is_noted(virtual):
    program = """
        import torch, torch.distributed as dist
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
        dist.all_reduce(torch.ones(4, device="cuda"))
    """
    outcome = virtual(virtual.script(program), GLOO_SOCKET_IFNAME="lo")
    assert any("orders more than NCCL" in note for note in outcome.report["notes"])
