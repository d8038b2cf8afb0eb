"""Races around collectives, on two ranks. Prints how many each function has on each rank."""

import json
import time

import job
import torch
import torch.distributed as dist

import streamsan


def ones(count=1024):
    return torch.ones(count, device="cuda")


def side_stream():
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    return torch.cuda.stream(stream)


def read_before_wait(delay=0):
    x = ones()
    work = dist.all_reduce(x, async_op=True)
    time.sleep(delay)
    x.sum()
    work.wait()


def read_before_wait_by_a_slow_host():
    read_before_wait(0.3)


def overwrite_before_wait_by_a_slow_host():
    x = ones()
    work = dist.all_reduce(x, async_op=True)
    time.sleep(0.3)
    x.zero_()
    work.wait()


def message_used_before_wait():
    x, rank = ones(), dist.get_rank()
    work = (dist.irecv if rank else dist.isend)(x, 1 - rank)
    x.mul_(2)
    work.wait()


def no_wait_before_all_reduce():
    x = ones()
    with torch.cuda.stream(torch.cuda.Stream()):
        dist.all_reduce(x)


def no_wait_after_all_gather():
    x, gathered = ones(), ones(2048)
    with side_stream():
        dist.all_gather_into_tensor(gathered, x)
    gathered.sum()


def no_wait_after_reduce_scatter():
    x, part = ones(2048), ones()
    with side_stream():
        dist.reduce_scatter_tensor(part, x)
    part.sum()


def prefetch_without_record_stream():
    loader, host = torch.cuda.Stream(), torch.ones(1024).pin_memory()
    for _ in range(4):
        with torch.cuda.stream(loader):
            batch = host.cuda(non_blocking=True)
        torch.cuda.current_stream().wait_stream(loader)
        dist.all_reduce(batch * 2)


def coalesced_read_before_wait():
    x, y = ones(), ones()
    with dist._coalescing_manager(async_ops=True) as work:
        dist.all_reduce(x)
        dist.all_reduce(y)
    y.sum()
    work.wait()


def batched_receive_read_before_wait():
    sent, received, peer = ones(), ones(), 1 - dist.get_rank()
    calls = [dist.P2POp(dist.isend, sent, peer), dist.P2POp(dist.irecv, received, peer)]
    works = dist.batch_isend_irecv(calls)
    received.sum()
    for work in works:
        work.wait()


def replay_read_without_wait():
    x, graph = ones(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        dist.all_reduce(x)
    with side_stream():
        graph.replay()
    x.sum()
    torch.cuda.synchronize()


def correct_wait():
    x = ones()
    dist.all_reduce(x, async_op=True).wait()
    x.sum()


def correct_read_of_the_input():
    x, gathered = ones(), ones(2048)
    work = dist.all_gather_into_tensor(gathered, x, async_op=True)
    x.sum()
    work.wait()


def correct_read_of_the_own_part():
    gathered = ones(2048)
    own = gathered.chunk(2)[dist.get_rank()]
    work = dist.all_gather_into_tensor(gathered, own, async_op=True)
    own.sum()
    work.wait()


def correct_read_by_the_root():
    x = ones()
    work = dist.broadcast(x, 0, async_op=True)
    if dist.get_rank() == 0:
        x.sum()
    work.wait()


def correct_order_of_one_communicator():
    x = ones()
    work = dist.all_reduce(x, async_op=True)
    dist.all_reduce(x)  # on another stream, but NCCL runs a communicator's calls in turn
    work.wait()


FUNCTIONS = [
    read_before_wait,
    read_before_wait_by_a_slow_host,
    overwrite_before_wait_by_a_slow_host,
    message_used_before_wait,
    no_wait_before_all_reduce,
    no_wait_after_all_gather,
    no_wait_after_reduce_scatter,
    prefetch_without_record_stream,
    coalesced_read_before_wait,
    batched_receive_read_before_wait,
    replay_read_without_wait,
    correct_wait,
    correct_read_of_the_input,
    correct_read_of_the_own_part,
    correct_read_by_the_root,
    correct_order_of_one_communicator,
]


def main():
    job.join()
    races = {}
    for function in FUNCTIONS:
        with streamsan.check(raise_on_race=False) as report:
            function()
            torch.cuda.synchronize()
        races[function.__name__] = len(report.races)
        dist.barrier()
    print(json.dumps(races) + "\n", end="", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    job.run(main)
