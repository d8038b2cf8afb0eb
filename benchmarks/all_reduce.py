"""An all-reduce by the virtual GPU's NCCL, beside gloo's of CPU tensors in the same processes.

streamsan run --virtual-devices 2 -- torchrun --nproc-per-node 2 benchmarks/all_reduce.py
"""

import os
import statistics
import time

import torch
import torch.distributed as dist

SIZES = [4 << 10, 64 << 10, 1 << 20, 16 << 20, 64 << 20]
ROUNDS = 7


def seconds(x: torch.Tensor, group: dist.ProcessGroup | None) -> float:
    calls = max(3, min(200, (32 << 20) // x.nbytes))
    dist.barrier(group)
    start = time.perf_counter()
    for _ in range(calls):
        dist.all_reduce(x, group=group)
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def main() -> None:
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl", device_id=torch.cuda.current_device())
    gloo = dist.new_group(backend="gloo")
    for size in SIZES:
        on_host = torch.zeros(size // 4)
        on_device = on_host.cuda()
        rounds = [(seconds(on_device, None), seconds(on_host, gloo)) for _ in range(ROUNDS)]
        ours, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
        if dist.get_rank() == 0:
            print(f"{size >> 10:>6} KB  ours {ours * 1e3:8.3f} ms  gloo {theirs * 1e3:8.3f} ms")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
