"""Data, tensor and pipeline parallelism on eight ranks give one process's losses."""

import job
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.pipelining import PipelineStage, Schedule1F1B
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

VOCABULARY, WIDTH, HEAD, STEPS = 1024, 256, 32, 3


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.first_norm, self.second_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.query, self.key, self.value, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x):
        normed = self.first_norm(x)
        heads = [
            part(normed).unflatten(2, (-1, HEAD)).transpose(1, 2)
            for part in (self.query, self.key, self.value)
        ]
        attended = F.scaled_dot_product_attention(*heads, is_causal=True)
        x = x + self.out(attended.transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.second_norm(x))))


def new_model():
    torch.manual_seed(0)
    blocks = [Block() for _ in range(4)]
    return nn.Sequential(nn.Embedding(VOCABULARY, WIDTH), *blocks, nn.Linear(WIDTH, VOCABULARY))


def loss_of(logits, tokens):
    return F.cross_entropy(logits.flatten(0, 1), tokens.flatten())


def train(model, step):
    optimizer, losses = torch.optim.AdamW(model.parameters(), foreach=False), []
    generator = torch.Generator().manual_seed(1)
    for tokens in torch.randint(VOCABULARY, (STEPS, 16, 64), generator=generator).cuda():
        losses.append(step(tokens).detach())
        optimizer.step()
        optimizer.zero_grad()
    return torch.stack(losses)


def in_parallel():
    mesh = init_device_mesh("cuda", (2, 2, 2), mesh_dim_names=("pipeline", "data", "tensor"))
    stage, replica = mesh["pipeline"].get_local_rank(), mesh["data"].get_local_rank()
    model = new_model()[3 * stage : 3 * stage + 3].cuda()
    plan = {name: ColwiseParallel() for name in ("query", "key", "value", "up")}
    plan |= {name: RowwiseParallel() for name in ("out", "down")}
    for block in model:
        if isinstance(block, Block):
            fully_shard(parallelize_module(block, mesh["tensor"], plan), mesh=mesh["data"])
    fully_shard(model, mesh=mesh["data"])
    device = torch.device("cuda", torch.cuda.current_device())
    own = PipelineStage(model, stage, 2, device, group=mesh["pipeline"].get_group())
    schedule = Schedule1F1B(own, 4, loss_fn=loss_of)

    def step(tokens):
        rows, losses = tokens.chunk(2)[replica], []
        schedule.step(target=rows, losses=losses) if stage else schedule.step(rows)
        loss = torch.stack(losses).mean().detach() if stage else torch.zeros((), device="cuda")
        dist.all_reduce(loss)
        return loss / 4

    return train(model, step)


def alone():
    model = new_model().cuda()

    def step(tokens):
        loss = loss_of(model(tokens), tokens)
        loss.backward()
        return loss

    return train(model, step)


def main():
    rank = job.join()
    losses = in_parallel()
    if rank == 0:
        print(losses.tolist())
        torch.testing.assert_close(losses, alone(), rtol=1e-4, atol=0)
    dist.destroy_process_group()


if __name__ == "__main__":
    job.run(main, 8)
