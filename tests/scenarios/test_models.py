"""Ordinary models give the CPU's numbers, and no finding."""

import copy

import pytest
import torch
import transformers
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset
from watching import rand, verdicts, watched

pytestmark = pytest.mark.virtual


def language_loss(model, tokens):
    return model(tokens, labels=tokens).loss


def output_loss(model, batch):
    output = model(batch)
    return (output[0] if isinstance(output, tuple) else output).sin().mean()


def gpt2():
    sizes = {"vocab_size": 64, "n_embd": 32, "n_layer": 2, "n_head": 2}
    config = transformers.GPT2Config(**sizes, resid_pdrop=0.0, embd_pdrop=0.0, attn_pdrop=0.0)
    return transformers.GPT2LMHeadModel(config), torch.randint(64, (2, 16)), language_loss


def llama():
    config = transformers.LlamaConfig(
        vocab_size=64,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
    )
    return transformers.LlamaForCausalLM(config), torch.randint(64, (2, 16)), language_loss


def convolutional():
    layers = [nn.Conv2d(3, 8, 3, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.ConvTranspose2d(8, 4, 2), nn.GroupNorm(2, 4), nn.Flatten(), nn.Linear(144, 5)]
    return nn.Sequential(*layers), torch.rand(4, 3, 12, 12), output_loss


def sequence(make):
    return lambda: (make(), torch.rand(5, 3, 8), output_loss)


MODELS = {
    "gpt2": gpt2,
    "llama": llama,
    "convolutional": convolutional,
    "lstm": sequence(lambda: nn.LSTM(8, 6, 2, bidirectional=True)),
    "gru": sequence(lambda: nn.GRU(8, 6, 2)),
    "gru without bias": sequence(lambda: nn.GRU(8, 6, bias=False)),
    "rms norm": sequence(lambda: nn.Sequential(nn.Linear(8, 8), nn.RMSNorm(8))),
    "encoder": sequence(lambda: nn.TransformerEncoderLayer(8, 2, 16, dropout=0)),
}


def train(model, batch, loss, **optimizer_options):
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9, **optimizer_options)
    losses = []
    for _ in range(4):
        losses.append(loss(model, batch))
        optimizer.zero_grad()
        losses[-1].backward()
        optimizer.step()
    return [value.item() for value in losses]


@pytest.mark.parametrize("fused", [False, True], ids=["foreach", "fused"])
@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_losses_match_the_cpus(make, fused):
    torch.manual_seed(0)
    model, batch, loss = make()
    expected = train(copy.deepcopy(model), batch, loss)
    with watched() as report:
        losses = train(model.cuda(), batch.cuda(), loss, fused=fused, foreach=not fused)
    assert losses == pytest.approx(expected, rel=1e-4, abs=1e-6)
    assert losses[-1] < losses[0]
    assert verdicts(report) == []
    assert report.coverage["launches"] > 50
    assert report.coverage["launches_with_unknown_accesses"] == 0


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_autocast_with_a_grad_scaler(make, dtype):
    torch.manual_seed(0)
    model, batch, loss = make()
    expected = loss(model, batch).item()
    optimizer = torch.optim.AdamW(model.cuda().parameters(), fused=True)
    scaler = torch.amp.GradScaler(init_scale=16)
    with watched() as report:
        with torch.autocast("cuda", dtype):
            value = loss(model, batch.cuda())
        scaler.scale(value).backward()
        scaler.step(optimizer)
        scaler.update()
    assert value.item() == pytest.approx(expected, abs=0.05)
    assert all(parameter.isfinite().all() for parameter in model.parameters())
    assert verdicts(report) == []


def test_seeding_repeats_random_numbers_and_spares_the_cpus():
    def draw():
        return torch.cat([F.dropout(torch.ones(64, device="cuda")), rand(4)]).tolist()

    torch.manual_seed(1)
    host_state, first = torch.get_rng_state(), draw()
    saved, second = torch.cuda.get_rng_state(), draw()
    assert first != second
    assert set(first[:64]) == {0, 2}
    assert torch.equal(torch.get_rng_state(), host_state)
    torch.cuda.set_rng_state(saved)
    assert draw() == second
    torch.manual_seed(1)
    assert draw() == first


def test_a_data_loader_with_workers_and_pinned_memory():
    data = torch.rand(32, 8)
    loader = DataLoader(TensorDataset(data), 4, num_workers=2, pin_memory=True)
    with watched() as report:
        batches = [batch.cuda(non_blocking=True) for (batch,) in loader if batch.is_pinned()]
        assert torch.equal(torch.cat(batches).cpu(), data)
    assert verdicts(report) == []
