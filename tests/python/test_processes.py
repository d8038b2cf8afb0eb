import sys

import pytest

from running import streamsan

RANK = """
import os, torch, torch.distributed as dist
dist.init_process_group("gloo", init_method="file://" + os.path.abspath("rendezvous"),
                        rank=int(os.environ["RANK"]), world_size=2)
x = torch.ones(1024, device="cuda")
dist.all_reduce(x)
assert x[0].item() == 2
x.mul_(2)
with torch.cuda.stream(torch.cuda.Stream()):
    x.add_(1)
torch.cuda.synchronize()
dist.barrier()
dist.destroy_process_group()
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


def test_torchrun_gives_one_report(run):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    arguments = ["--record", "run.rec", "--", *torchrun, "--local-addr=127.0.0.1", run.script(RANK)]
    assert_one_race_of_two_processes(run(*arguments, GLOO_SOCKET_IFNAME="lo"), run)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing_children_are_followed(method, run):
    assert_one_race_of_two_processes(run("--record", "run.rec", run.script(CHILDREN), method), run)
