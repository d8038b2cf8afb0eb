"""Starts the ranks of the programs in this folder, or joins those that torchrun has started."""

import os
import socket
import sys
import traceback

import torch
import torch.distributed as dist

import streamsan.virtual


def share_one_gpu():
    """NCCL refuses two ranks on a GPU, unless it takes them for two machines."""
    if streamsan.virtual.is_active() or torch.cuda.device_count() >= int(os.environ["WORLD_SIZE"]):
        return
    os.environ |= {
        "NCCL_HOSTID": f"host{os.environ['RANK']}",
        "NCCL_SOCKET_IFNAME": "lo",
        "NCCL_IB_DISABLE": "1",
        "LOCAL_RANK": "0",
    }


def join(**options):
    share_one_gpu()
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl", **options)
    return dist.get_rank()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _as_rank(main, rank, size, port):
    os.environ |= {
        "RANK": str(rank),
        "LOCAL_RANK": str(rank),
        "WORLD_SIZE": str(size),
        "LOCAL_WORLD_SIZE": str(size),
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "GLOO_SOCKET_IFNAME": "lo",
    }
    torch.set_num_threads(1)
    try:
        main()
    except Exception:
        sys.exit(f"rank {rank} raised\n{traceback.format_exc()}")


def run(main, size=2):
    """Forks, which saves importing PyTorch again. Unlike torchrun, it stops no rank that hangs."""
    if "RANK" in os.environ:
        return main()
    context, port = torch.multiprocessing.get_context("fork"), free_port()
    ranks = [context.Process(target=_as_rank, args=(main, r, size, port)) for r in range(size)]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join()
    sys.exit(any(rank.exitcode for rank in ranks))
