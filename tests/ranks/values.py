"""Every collective gives the right values. The argument is the number of ranks."""

import ctypes
import functools
import itertools
import os
import sys
import time

import job
import torch
import torch.distributed as dist
from torch.testing import assert_close

import streamsan.virtual

TYPES = [torch.int8, torch.uint8, torch.int32, torch.int64, torch.half, torch.bfloat16]
TYPES += [torch.float32, torch.float64]
REDUCTIONS = {
    dist.ReduceOp.SUM: torch.add,
    dist.ReduceOp.PRODUCT: torch.mul,
    dist.ReduceOp.MIN: torch.minimum,
    dist.ReduceOp.MAX: torch.maximum,
}


def data(rank, count=12, dtype=torch.float32):
    return ((torch.arange(count) * (rank + 1) + rank) % 4).to("cuda", dtype)


def everyones(size, *arguments):
    return [data(rank, *arguments) for rank in range(size)]


def reductions(rank, size):
    for dtype, (op, combine) in itertools.product(TYPES, REDUCTIONS.items()):
        x = data(rank, 12, dtype)
        dist.all_reduce(x, op)
        assert_close(x, functools.reduce(combine, everyones(size, 12, dtype)))
    for op, factor in [
        (dist.ReduceOp.AVG, 1 / size),
        (dist._make_nccl_premul_sum(0.5), 0.5),
        (dist._make_nccl_premul_sum(torch.tensor([3.0], device="cuda")), 3),
    ]:
        x = data(rank)
        dist.all_reduce(x, op)
        assert_close(x, sum(everyones(size)) * factor)
    for count in 0, 1, 300_001:
        x = data(rank, count)
        dist.all_reduce(x)
        assert_close(x, sum(everyones(size, count)))


def with_a_root(rank, size):
    for root in range(size):
        x = data(rank)
        dist.broadcast(x, root)
        assert_close(x, data(root))
        x = data(rank)
        dist.reduce(x, root)
        assert_close(x, sum(everyones(size)) if rank == root else data(rank))
        dist.scatter(x, everyones(size) if rank == root else None, root)
        assert_close(x, data(rank))
        parts = [data(0) for _ in range(size)] if rank == root else None
        dist.gather(x, parts, root)
        assert_close(parts, everyones(size) if rank == root else None)


def in_parts(rank, size):
    whole, part = data(0, 12 * size), data(0)
    dist.all_gather_into_tensor(whole, data(rank))
    assert_close(whole, torch.cat(everyones(size)))
    dist.reduce_scatter_tensor(part, data(rank, 12 * size))
    assert_close(part, sum(everyones(size, 12 * size)).chunk(size)[rank])
    dist.all_to_all_single(whole, data(rank, 12 * size))
    assert_close(whole, torch.cat([x.chunk(size)[rank] for x in everyones(size, 12 * size)]))
    uneven = [data(0, other + 1) for other in range(size)]
    dist.all_to_all(uneven, [data(other, rank + 1) for other in range(size)])
    assert_close(uneven, [data(rank, other + 1) for other in range(size)])
    objects = [None] * size
    dist.all_gather_object(objects, {"rank": rank})
    assert objects == [{"rank": other} for other in range(size)]


def messages(rank, size):
    after, before = (rank + 1) % size, (rank - 1) % size
    x = data(0, 200_000)
    calls = [dist.P2POp(dist.isend, data(rank, 200_000), after), dist.P2POp(dist.irecv, x, before)]
    for work in dist.batch_isend_irecv(calls):
        work.wait()
    assert_close(x, data(before, 200_000))
    for step in range(20):
        x = data(step if rank == 0 else 0)
        if rank > 0:
            dist.recv(x, before)
        if after > 0:
            dist.send(x, after)
        assert_close(x, data(step))


def subgroups(rank, size):
    evens = list(range(0, size, 2))
    for group in dist.new_group(evens), dist.split_group(split_ranks=[evens]):
        if rank in evens:
            x = data(rank)
            dist.all_reduce(x, group=group)
            assert_close(x, sum(map(data, evens)))


def replayed(rank, size):
    x, graph = data(rank), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        y = x * 2
        dist.all_reduce(y)
        y += 1
    for step in range(3):
        x.copy_(data(rank) + step)
        graph.replay()
        assert_close(y, 2 * (sum(everyones(size)) + step * size) + 1)


def only_enqueued(rank, size):
    """The first rank goes on to a host barrier, which the others pass before their own calls."""
    if not streamsan.virtual.is_active():
        return  # a GPU can block the host to load a kernel
    hosts, x = dist.new_group(backend="gloo"), data(rank)
    if rank > 0:
        dist.barrier(hosts)
    dist.all_reduce(x)
    y = (x * 2).clone().relu()
    if rank == 0:
        dist.barrier(hosts)
    assert_close(y, 2 * sum(everyones(size)))


def with_a_slow_rank(rank, size):
    x = data(rank)
    time.sleep(3 if rank == 1 else 0)
    dist.all_reduce(x)
    assert_close(x, sum(everyones(size)))


class UniqueId(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_byte * 128)]


def through_ctypes(rank, size):
    nccl, identity, communicator = ctypes.CDLL("libnccl.so.2"), UniqueId(), ctypes.c_void_p()
    assert rank > 0 or nccl.ncclGetUniqueId(ctypes.byref(identity)) == 0
    shared = [bytes(identity)]
    dist.broadcast_object_list(shared, 0)
    identity = UniqueId.from_buffer_copy(shared[0])
    assert nccl.ncclCommInitRank(ctypes.byref(communicator), size, identity, rank) == 0
    x, float32, add = data(rank), 7, 0
    address, count = ctypes.c_void_p(x.data_ptr()), ctypes.c_size_t(x.numel())
    assert nccl.ncclAllReduce(address, address, count, float32, add, communicator, None) == 0
    assert_close(x, sum(everyones(size)))
    assert nccl.ncclCommDestroy(communicator) == 0


def main():
    job.share_one_gpu()
    rank = job.join(device_id=int(os.environ["LOCAL_RANK"]))
    for check in (
        reductions,
        with_a_root,
        in_parts,
        messages,
        subgroups,
        replayed,
        only_enqueued,
        with_a_slow_rank,
        through_ctypes,
    ):
        check(rank, dist.get_world_size())
    dist.destroy_process_group()


if __name__ == "__main__":
    job.run(main, int(sys.argv[1]))
