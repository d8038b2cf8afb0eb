"""FSDP2, with HSDP and CPU offload, frees a reduce output that is still being downloaded.
PyTorch 2.11 holds that tensor until backward ends, so this drops it, as the reported code did.
Fix: keep the block from reuse until the download ends, by record_stream in the all-reduce hook.
After pytorch/pytorch#180665. Both accesses are inside backward().
"""

import copy
import os
import sys

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import CPUOffloadPolicy, fully_shard
from torch.distributed.fsdp._fully_shard import _fsdp_param_group as groups

State = groups.AllReduceState
groups.AllReduceState = lambda tensor, event: State(None, event)


def train(model: torch.nn.Module, x: torch.Tensor) -> None:
    model(x).sum().backward()  # conflict


def run(fixed: bool) -> bool:
    def after_all_reduce(reduced: torch.Tensor) -> None:
        torch.cuda._sleep(100_000_000)
        if fixed:
            reduced.record_stream(torch.cuda.current_stream())

    model = torch.nn.Sequential(*(torch.nn.Linear(128, 128) for _ in range(4)))
    plain = copy.deepcopy(model).cuda()
    for module in (*model, model):
        fully_shard(module, mesh=mesh, offload_policy=CPUOffloadPolicy())
    for layer in model:
        layer.set_all_reduce_hook(after_all_reduce)
    x = torch.rand(8, 128, device="cuda")
    plain(x).sum().backward()

    train(model, x)  # conflict

    torch.cuda.synchronize()
    pairs = zip(model.parameters(), plain.parameters(), strict=True)
    return all(torch.allclose(a.grad.to_local(), b.grad.cpu(), atol=1e-4) for a, b in pairs)


if __name__ == "__main__":
    variant = {"bug": False, "fixed": True}[sys.argv[1]]
    os.environ["NCCL_SOCKET_IFNAME"] = "lo"
    torch.cuda.set_device(0)
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    mesh = init_device_mesh("cuda", (1, 1), mesh_dim_names=("replicate", "shard"))
    run(True)
    torch.cuda.synchronize()
    right = run(variant)
    dist.destroy_process_group()
    print("values:", "right" if right else "wrong")
