import sys

import pytest

from running import streamsan

JOIN = """
import os, torch, torch.distributed as dist
dist.init_process_group("gloo", init_method="file://" + os.path.abspath("rendezvous"),
                        rank=int(os.environ["RANK"]), world_size=2)
"""
LEAVE = """
dist.barrier()
dist.destroy_process_group()
"""

RANK = """
x = torch.ones(1024, device="cuda")
dist.all_reduce(x)
assert x[0].item() == 2
x.mul_(2)
with torch.cuda.stream(torch.cuda.Stream()):
    x.add_(1)
torch.cuda.synchronize()
"""

SYNC_BATCH_NORM = """
torch.manual_seed(0)
whole = torch.rand(6, 3, 4, requires_grad=True)
own = [slice(0, 2), slice(2, 6)][dist.get_rank()]
part = whole[own].detach().cuda().requires_grad_()
plain, synced = torch.nn.BatchNorm1d(3), torch.nn.SyncBatchNorm(3).cuda()
for norm, batch in (plain, whole), (synced, part):
    norm(batch).sin().sum().backward()
dist.all_reduce(synced.weight.grad)
ours = part.grad, synced.weight.grad, synced.running_var
expected = whole.grad[own], plain.weight.grad, plain.running_var
torch.testing.assert_close(ours, expected, check_device=False, atol=1e-4, rtol=1e-4)
"""

CHILDREN = """
import multiprocessing, sys, torch
def race():
    x = torch.zeros(4, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        x.add_(1)
if __name__ == "__main__":
    children = [multiprocessing.get_context(sys.argv[1]).Process(target=race) for _ in range(2)]
    for child in children: child.start()
    for child in children: child.join()
    sys.exit(sum(child.exitcode for child in children))
"""


def assert_one_race_of_two_processes(outcome, run):
    assert outcome.status == 66, outcome.stderr
    assert (outcome.report["processes"], [race["count"] for race in outcome.races]) == (2, [2])
    assert outcome.stderr.count("x.add_(1)") == 1
    recordings = list(run.folder.glob("run.rec*"))
    assert len(recordings) == 2
    assert "(2 times)" in streamsan("check", *recordings).stderr


def under_torchrun(run, program, *options):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    arguments = [
        *options,
        "--",
        *torchrun,
        "--local-addr=127.0.0.1",
        run.script(JOIN, program, LEAVE),
    ]
    return run(*arguments, GLOO_SOCKET_IFNAME="lo")


def test_torchrun_gives_one_report(run):
    assert_one_race_of_two_processes(under_torchrun(run, RANK, "--record", "run.rec"), run)


def test_sync_batch_norm_over_two_ranks_equals_batch_norm_over_all(virtual):
    outcome = under_torchrun(virtual, SYNC_BATCH_NORM)
    assert (outcome.status, outcome.report["findings"]) == (0, []), outcome.stderr


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing_children_are_followed(method, run):
    assert_one_race_of_two_processes(run("--record", "run.rec", run.script(CHILDREN), method), run)
