"""x is read before work.wait(). gloo's worker thread orders that by luck, or not at all."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
m, x = torch.ones(512, 512, device="cuda"), torch.ones(1024, device="cuda")
work = dist.all_reduce(x, async_op=True)
m @ m
x.sum()  # conflict
work.wait()
