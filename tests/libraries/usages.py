"""Libraries that we did not write, in ordinary use. `usages.py NAME` runs one.

Each usage gives a tensor that depends on all of its work, and is the same from run to run.
"""

import contextlib
import sys
import tempfile
from unittest import mock

import torch
import torch.distributed as dist
from torch import nn


def small_llama():
    import transformers

    torch.manual_seed(0)
    sizes = {"vocab_size": 128, "hidden_size": 64, "intermediate_size": 128}
    config = transformers.LlamaConfig(**sizes, num_hidden_layers=3, num_attention_heads=4)
    return transformers.LlamaForCausalLM(config)


def small_network(dropout=0.0):
    torch.manual_seed(0)
    blocks = [nn.Sequential(nn.Linear(64, 64), nn.GELU(), nn.Dropout(dropout)) for _ in range(4)]
    return nn.Sequential(*blocks, nn.LayerNorm(64)).cuda()


def train(model, steps=3):
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    losses = []
    for batch in torch.rand(steps, 16, 64).cuda():
        loss = (model(batch) - batch).square().mean()
        loss.backward()
        losses.append(loss.detach().clone())
        optimizer.step()
        optimizer.zero_grad()
    return torch.stack(losses)


@contextlib.contextmanager
def process_group(backend="nccl", world_size=1):
    dist.init_process_group(backend, store=dist.HashStore(), rank=0, world_size=world_size)
    try:
        yield
    finally:
        dist.destroy_process_group()


def trainer():
    import transformers

    rows = [{"input_ids": row, "labels": row} for row in torch.randint(128, (32, 16))]
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            max_steps=4,
            per_device_train_batch_size=4,
            gradient_accumulation_steps=2,
            gradient_checkpointing=True,
            bf16=True,
            dataloader_num_workers=1,
            accelerator_config={"non_blocking": True},
            logging_steps=2,
            report_to=[],
        )
        result = transformers.Trainer(small_llama(), arguments, train_dataset=rows).train()
    return torch.tensor(result.training_loss)


def generate(**options):
    model, prompt = small_llama().cuda().eval(), torch.randint(3, 128, (2, 8)).cuda()
    lengths = {"min_new_tokens": 4, "max_new_tokens": 4}
    result = model.generate(
        prompt, **lengths, output_logits=True, return_dict_in_generate=True, **options
    )
    return torch.stack(result.logits)


def generate_offloaded():
    return generate(cache_implementation="offloaded")


def generate_offloaded_mended():
    """With the wait that streamsan's report asks for."""
    from transformers import Cache

    prefetch = Cache.prefetch

    def wait_and_prefetch(cache, *arguments):
        cache.prefetch_stream.wait_stream(torch.cuda.current_stream())
        prefetch(cache, *arguments)

    with mock.patch.object(Cache, "prefetch", wait_and_prefetch):
        return generate_offloaded()


def ddp():
    with process_group():
        return train(nn.parallel.DistributedDataParallel(small_network(), bucket_cap_mb=0.02))


def train_sharded(offload):
    from torch.distributed import fsdp

    mesh = dist.init_device_mesh("cuda", (dist.get_world_size(),))
    policy = fsdp.CPUOffloadPolicy() if offload else fsdp.OffloadPolicy()
    model = small_network()
    for module in [*model[:-1], model]:
        fsdp.fully_shard(module, mesh=mesh, offload_policy=policy)
    return train(model)


def fsdp_offloaded():
    with process_group():
        return train_sharded(offload=True)


def fsdp_with_a_twin(offload=False):
    """One rank skips most of FSDP's streams, so this one has a peer that mirrors it."""
    import torch.testing._internal.distributed.fake_pg

    def all_gather(output_tensor, input_tensor, **_options):
        output_tensor.view(2, -1)[1].copy_(input_tensor)
        output_tensor.view(2, -1)[0].copy_(output_tensor.view(2, -1)[1])

    def reduce_scatter(output, input, **_options):
        torch.mean(input.view(2, -1), 0, out=output)

    collectives = {"all_gather_into_tensor": all_gather, "reduce_scatter_tensor": reduce_scatter}
    with process_group("fake", world_size=2), mock.patch.multiple(dist, **collectives):
        return train_sharded(offload)


def fsdp_offloaded_with_a_twin():
    return fsdp_with_a_twin(offload=True)


def lightning():
    import lightning as pl

    class Module(pl.LightningModule):
        def __init__(self):
            super().__init__()
            self.network = small_network(0.1)

        def training_step(self, batch):
            loss = (self.network(batch) - batch).square().mean()
            self.log("loss", loss, on_epoch=True)
            return loss

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    fitter = pl.Trainer(devices=1, max_epochs=2, precision="16-mixed", gradient_clip_val=1, **quiet)
    fitter.fit(Module(), torch.utils.data.DataLoader(torch.rand(32, 64), 8, pin_memory=True))
    return fitter.callback_metrics["loss"]


def compiled(mode="default"):
    torch._dynamo.reset()
    return train(torch.compile(small_network(0.1), mode=mode), steps=5)


def compiled_reduce_overhead():
    return compiled("reduce-overhead")


def graphed_callables():
    return train(torch.cuda.make_graphed_callables(small_network(), (torch.rand(16, 64).cuda(),)))


if __name__ == "__main__":
    assert globals()[sys.argv[1]]().isfinite().all()
