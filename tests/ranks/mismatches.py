"""Jobs in which rank 1 does not do as the others. The arguments are a function and the ranks.

Never run these on a real GPU, where they leave kernels spinning.
"""

import os
import signal
import sys
import threading
import time

import job
import torch
import torch.distributed as dist


def ones(count=1024, dtype=torch.float32):
    return torch.ones(count, dtype=dtype, device="cuda")


def collective(rank):
    if rank == 1:
        dist.broadcast(ones(), 0)
    else:
        dist.all_reduce(ones())


def count(rank):
    dist.all_reduce(ones(512 if rank == 1 else 1024))


def dtype(rank):
    dist.all_reduce(ones(dtype=torch.int32 if rank == 1 else torch.float32))


def reduction(rank):
    dist.all_reduce(ones(), dist.ReduceOp.MAX if rank == 1 else dist.ReduceOp.SUM)


def root(rank):
    dist.broadcast(ones(), 1 if rank == 1 else 0)


def message_size(rank):
    if rank < 2:
        (dist.recv if rank else dist.send)(ones(1024 >> rank), 1 - rank)


def skipped(rank):
    if rank != 1:
        dist.all_reduce(ones())


def skipped_in_a_subgroup(rank):
    group = dist.new_group([0, 1])
    if rank == 0:
        dist.all_reduce(ones(), group=group)
    dist.barrier()


def skipped_by_the_groups_first_rank(rank):
    group = dist.new_group([1, 2])
    if rank == 2:
        dist.all_reduce(ones(), group=group)


def skipped_receive(rank):
    for step in range(2):
        if rank == 0:
            dist.send(ones(1 << 20), 1)
        elif rank == 1 and step == 0:
            dist.recv(ones(1 << 20), 0)
    dist.barrier()


def crossed_groups(rank):
    groups = [dist.new_group(), dist.new_group()]
    for group in groups:
        dist.all_reduce(ones(), group=group)
    for group in reversed(groups) if rank == 1 else groups:
        dist.all_reduce(ones(), group=group)


def crossed_groups_on_two_streams(rank):
    groups, works = [dist.new_group(), dist.new_group()], []
    for group in groups:
        dist.all_reduce(ones(), group=group)
    for group in reversed(groups) if rank == 1 else groups:
        works.append(dist.all_reduce(ones(), group=group, async_op=True))
    for work in works:
        work.wait()


def both_send_first(rank):
    if rank < 2:
        dist.send(ones(1 << 20), 1 - rank)
        dist.recv(ones(1 << 20), 1 - rank)


def in_a_graph(rank):
    x, graph = ones(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        dist.all_reduce(x)
    for _ in range(1 if rank == 1 else 2):
        graph.replay()


def barrier_for_a_sum(rank):
    if rank == 1:
        dist.barrier()
    else:
        dist.all_reduce(ones(1))


def first_receive_alone(rank):
    if rank == 1:
        dist.recv(ones(), 0)
    dist.barrier()


def slow_thread(rank):
    """No mismatch: rank 0 makes its first call on another thread."""
    group = dist.new_group(device_id=torch.device("cuda", rank))

    def broadcast(delay):
        time.sleep(delay)
        with torch.cuda.stream(torch.cuda.Stream(rank)):
            x = torch.ones(4, device=rank)
            dist.broadcast(x, 0, group=group)
            x.tolist()

    helper = threading.Thread(target=broadcast, args=[0 if rank else 13])
    helper.start()
    if rank:
        helper.join()
    dist.barrier()
    helper.join()


def race_and_end(rank, end):
    x = ones()
    work = dist.all_reduce(x, async_op=True)
    if rank == 1:
        x.sum()
    work.wait()
    x.tolist()
    if rank == 1:
        end()
    dist.all_reduce(x)
    x.tolist()


def killed(rank):
    race_and_end(rank, lambda: os.kill(os.getpid(), signal.SIGKILL))


def crashed(rank):
    race_and_end(rank, lambda: 1 / 0)


def main():
    rank = job.join()
    dist.all_reduce(ones())
    globals()[sys.argv[1]](rank)
    torch.cuda.synchronize()
    dist.destroy_process_group()


if __name__ == "__main__":
    job.run(main, int(sys.argv[2]))
