"""Each way of training on two ranks gives one process's losses. The arguments name the ways."""

import copy
import os
import sys
import tempfile

import job
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.testing import assert_close

WIDTH, ROWS, STEPS, RATE = 32, 8, 3, 0.05


def new_model():
    torch.manual_seed(0)
    blocks = [
        nn.Sequential(nn.Linear(WIDTH, 64), nn.GELU(), nn.Linear(64, WIDTH)) for _ in range(4)
    ]
    return nn.Sequential(*blocks).cuda()


def batches():
    return torch.randn(STEPS, ROWS, WIDTH, generator=torch.Generator().manual_seed(1)).cuda()


def own_rows(batch):
    return batch.chunk(2)[dist.get_rank()]


def averaged(losses):
    losses = torch.stack(list(losses)).detach().cuda()
    dist.all_reduce(losses, dist.ReduceOp.AVG)
    return losses


def sgd(model):
    return torch.optim.SGD(model.parameters(), RATE, momentum=0.9)


def train(model, rows=own_rows, optimizer=None, backward=torch.Tensor.backward):
    optimizer = optimizer or sgd(model)
    for batch in batches():
        x = rows(batch)
        loss = F.mse_loss(model(x), x)
        backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        yield loss


def all_rows(batch):
    return batch


def compare(losses, tolerance=1e-5):
    expected = torch.stack(list(train(new_model(), all_rows))).detach()
    assert_close(averaged(losses), expected, rtol=tolerance, atol=0)


def ddp():
    from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
    from torch.distributed.optim import ZeroRedundancyOptimizer

    def wrapped(**options):
        return nn.parallel.DistributedDataParallel(new_model(), bucket_cap_mb=0.01, **options)

    compare(train(wrapped()))
    compare(train(wrapped(find_unused_parameters=True, gradient_as_bucket_view=True)))
    model = wrapped(static_graph=True)
    sharded = ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD, lr=RATE, momentum=0.9)
    compare(train(model, optimizer=sharded))
    hooks = {default_hooks.allreduce_hook: 1e-5, default_hooks.fp16_compress_hook: 1e-3}
    for hook, tolerance in hooks.items():
        model = wrapped()
        model.register_comm_hook(None, hook)
        compare(train(model), tolerance)


def power_sgd():
    from torch.distributed.algorithms.ddp_comm_hooks import powerSGD_hook

    model = nn.parallel.DistributedDataParallel(new_model(), bucket_cap_mb=0.01)
    model.register_comm_hook(powerSGD_hook.PowerSGDState(None, 4, 2), powerSGD_hook.powerSGD_hook)
    compare(train(model))


def fsdp1():
    from torch.distributed.fsdp import CPUOffload, FullyShardedDataParallel

    for options in {}, {"use_orig_params": True}, {"cpu_offload": CPUOffload(True)}:
        options["device_id"] = torch.cuda.current_device()
        blocks = [FullyShardedDataParallel(block, **options) for block in new_model()]
        compare(train(FullyShardedDataParallel(nn.Sequential(*blocks), **options)))


def fully_sharded(**options):
    from torch.distributed.fsdp import fully_shard

    model = new_model()
    for module in (*model, model):
        fully_shard(module, **options)
    return model


def fsdp2():
    from torch.distributed.fsdp import CPUOffloadPolicy

    replicated = init_device_mesh("cuda", (2, 1), mesh_dim_names=("replicate", "shard"))
    for options in {}, {"offload_policy": CPUOffloadPolicy()}, {"mesh": replicated}:
        compare(train(fully_sharded(**options)))


def tensor_parallel():
    from torch.distributed.tensor.parallel import (
        ColwiseParallel,
        RowwiseParallel,
        parallelize_module,
    )

    model, mesh = new_model(), init_device_mesh("cuda", (2,))
    for block in model:
        parallelize_module(block, mesh, {"0": ColwiseParallel(), "2": RowwiseParallel()})
    compare(train(model, all_rows))


def context_parallel():
    from torch.distributed.tensor.experimental import context_parallel
    from torch.nn.attention import SDPBackend, sdpa_kernel

    torch.manual_seed(0)
    mesh, weight = init_device_mesh("cuda", (2,)), torch.randn(64, 64).cuda().requires_grad_()
    tokens = torch.randn(2, 2, 256, 64).cuda()

    def loss_and_gradient(x):
        query = (x @ weight / 8).bfloat16()
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            attended = F.scaled_dot_product_attention(query, query / 8, query, is_causal=True)
        loss = attended.float().square().mean()
        return loss, torch.autograd.grad(loss, weight)[0].flatten()

    loss, gradient = loss_and_gradient(tokens)
    with context_parallel(mesh, buffers=[tokens], buffer_seq_dims=[2]):
        own_loss, own_gradient = loss_and_gradient(tokens)
    assert_close(averaged([own_loss])[0], loss.detach(), rtol=1e-2, atol=0)
    assert (averaged(own_gradient) - gradient).norm() < 0.02 * gradient.norm()


def pipeline():
    from torch.distributed import pipelining

    rank, device = dist.get_rank(), torch.device("cuda", torch.cuda.current_device())

    def losses_of(kind, stage_count):
        parts = dict(enumerate(zip(*[iter(new_model())] * (4 // stage_count), strict=True)))
        own = {index: nn.Sequential(*parts[index]) for index in range(rank, stage_count, 2)}
        stages = [pipelining.PipelineStage(own[i], i, stage_count, device) for i in own]
        schedule = kind(stages if stage_count > 2 else stages[0], 4, loss_fn=F.mse_loss)
        optimizer = sgd(nn.ModuleList(own.values()))
        for batch in batches():
            losses = []
            schedule.step(batch) if rank == 0 else schedule.step(target=batch, losses=losses)
            optimizer.step()
            optimizer.zero_grad()
            yield 2 * torch.stack(losses).mean() if losses else batch.new_zeros(())

    compare(losses_of(pipelining.ScheduleGPipe, 2))
    compare(losses_of(pipelining.Schedule1F1B, 2))
    compare(losses_of(pipelining.ScheduleInterleaved1F1B, 4))


def checkpoints():
    import torch.distributed.checkpoint as dcp

    with tempfile.TemporaryDirectory() as own:
        folder, model = [own], fully_sharded()
        dist.broadcast_object_list(folder)
        dcp.save(model.state_dict(), checkpoint_id=folder[0])
        list(train(model))
        dcp.load(model.state_dict(), checkpoint_id=folder[0])
        model.load_state_dict(model.state_dict())
        compare(train(model))


def accelerate():
    from accelerate import Accelerator

    accelerator, model = Accelerator(), new_model()
    model, optimizer = accelerator.prepare(model, sgd(model))
    compare(train(model, optimizer=optimizer, backward=accelerator.backward))


class WithLoss(nn.Module):
    def __init__(self):
        super().__init__()
        self.model, self.losses = new_model(), []

    def forward(self, x):
        loss = F.mse_loss(self.model(x), x)
        self.losses.append(loss.detach().clone())
        return loss


def trainer():
    import transformers

    class Trainer(transformers.Trainer):
        def compute_loss(self, model, inputs, **_):
            return model(inputs["x"])

        def _get_train_sampler(self, *_):
            return torch.utils.data.SequentialSampler(self.train_dataset)

    model, rows = WithLoss(), [{"x": row} for row in batches().flatten(0, 1).cpu()]
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=ROWS // 2,
            num_train_epochs=1,
            lr_scheduler_type="constant",
            max_grad_norm=0,
            save_strategy="no",
            report_to=[],
            disable_tqdm=True,
        )
        Trainer(model, arguments, train_dataset=rows, optimizers=(sgd(model), None)).train()
    compare(model.losses)


def lightning():
    import lightning

    class Model(WithLoss, lightning.LightningModule):
        def training_step(self, x, _):
            return self(own_rows(x))

        def configure_optimizers(self):
            return sgd(self)

    model, nodes = Model(), 1 if torch.cuda.device_count() > 1 else 2
    os.environ |= {"GROUP_RANK": str(dist.get_rank() % nodes), "TORCHELASTIC_RUN_ID": "none"}
    lightning.Trainer(
        devices=2 // nodes,
        num_nodes=nodes,
        strategy="ddp",
        max_epochs=1,
        barebones=True,
        use_distributed_sampler=False,
    ).fit(model, torch.utils.data.DataLoader(batches().cpu(), batch_size=None, pin_memory=True))
    compare(model.losses)


def with_deepspeed(stage):
    import deepspeed

    model = new_model()
    zero = {"stage": stage, "overlap_comm": True, "reduce_bucket_size": 2500}
    zero |= {"stage3_param_persistence_threshold": 0, "stage3_prefetch_bucket_size": 2500}
    config = {
        "train_micro_batch_size_per_gpu": ROWS // 2,
        "zero_optimization": zero,
        "zero_allow_untested_optimizer": True,
    }
    engine, *_ = deepspeed.initialize(model=model, optimizer=sgd(model), config=config)
    compare(train(engine, optimizer=engine, backward=engine.backward))


def zero1():
    with_deepspeed(1)


def zero2():
    with_deepspeed(2)


def zero3():
    with_deepspeed(3)


def megatron():
    from megatron.core import parallel_state, tensor_parallel
    from megatron.core.models.gpt import GPTModel
    from megatron.core.models.gpt.gpt_layer_specs import get_gpt_layer_local_spec
    from megatron.core.transformer import TransformerConfig

    tokens = torch.randint(128, (4, 16), generator=torch.Generator().manual_seed(1)).cuda()
    positions = torch.arange(16, device="cuda").expand(4, 16)
    mask = torch.ones(1, 1, 16, 16, dtype=torch.bool, device="cuda").triu(1)
    config = TransformerConfig(
        num_layers=2,
        hidden_size=64,
        num_attention_heads=4,
        hidden_dropout=0,
        attention_dropout=0,
        use_cpu_initialization=True,
    )

    def losses_of(parts):
        parallel_state.initialize_model_parallel(parts)
        tensor_parallel.model_parallel_cuda_manual_seed(0)
        torch.manual_seed(0)
        own = copy.copy(config)
        own.tensor_model_parallel_size = parts
        model = GPTModel(own, get_gpt_layer_local_spec(), 128, 16).cuda()
        optimizer, losses = sgd(model), []
        for _ in range(STEPS):
            losses.append(model(tokens, positions, mask, labels=tokens).mean())
            losses[-1].backward()
            optimizer.step()
            optimizer.zero_grad()
        parallel_state.destroy_model_parallel()
        return losses

    assert_close(losses_of(2), losses_of(1), rtol=1e-4, atol=0)


def main():
    job.join()
    for way in sys.argv[1:]:
        globals()[way]()
    dist.destroy_process_group()


if __name__ == "__main__":
    job.run(main)
