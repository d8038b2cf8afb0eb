"""The fuser's workloads. Each is a step that returns a number to compare."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
import transformers

Step = Callable[[], float]
Compile = Callable[[Any], Any]

_TEXT_BATCHES, _IMAGE_BATCHES = 51, 8
_DECODED_TOKENS = 16


def _small_llama() -> Any:
    return transformers.LlamaConfig(
        hidden_size=1024, intermediate_size=2816, num_hidden_layers=8, num_attention_heads=16
    )


def _qwen3_600m() -> Any:
    return transformers.Qwen3Config(
        hidden_size=1024,
        intermediate_size=3072,
        num_hidden_layers=28,
        num_attention_heads=16,
        num_key_value_heads=8,
        tie_word_embeddings=True,
    )


def _text_batch(config: Any, rows: int) -> dict[str, Any]:
    # Some tokens are far more common than others, as in text, so there is something to learn.
    tokens = (config.vocab_size ** torch.rand(rows, 512)).long() - 1
    return {"input_ids": tokens, "labels": tokens}


def _image_batch(rows: int) -> dict[str, Any]:
    return {"pixel_values": torch.randn(rows, 3, 224, 224), "labels": torch.randint(1000, (rows,))}


def model_and_batches(name: str) -> tuple[Any, list[dict[str, Any]]]:
    images = {"num_labels": 1000, "problem_type": "single_label_classification"}
    config = {
        "gpt2": transformers.GPT2Config,
        "llama": _small_llama,
        "qwen": _qwen3_600m,
        "bert": transformers.BertConfig,
        "vit": lambda: transformers.ViTConfig(**images),
        "resnet": lambda: transformers.ResNetConfig(**images),
    }[name]()
    if name in ("vit", "resnet"):
        model = transformers.AutoModelForImageClassification.from_config(config)
        return model, [_image_batch(32 if name == "vit" else 64) for _ in range(_IMAGE_BATCHES)]
    if name == "bert":
        model = transformers.AutoModelForMaskedLM.from_config(config)
        return model, [_text_batch(config, 8) for _ in range(_TEXT_BATCHES)]
    rows = 4 if name == "qwen" else 8
    batches = [_text_batch(config, rows) | {"use_cache": False} for _ in range(_TEXT_BATCHES)]
    return transformers.AutoModelForCausalLM.from_config(config), batches


def training(name: str, compile_model: Compile) -> Step:
    with torch.device("cuda"):
        model, batches = model_and_batches(name)
    optimizer = torch.optim.AdamW(model.parameters(), 3e-5, fused=True)
    call, upcoming = compile_model(model.train()), itertools.cycle(batches)

    def step() -> float:
        with torch.autocast("cuda", torch.bfloat16):
            loss = call(**next(upcoming)).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return float(loss.item())

    return step


def decoding(compile_model: Compile) -> Step:
    """A step is several tokens of the small Llama in bfloat16, with a static cache."""
    config = _small_llama()
    with torch.device("cuda"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
        prompt = torch.randint(config.vocab_size, (1, 64))
        tokens = torch.randint(config.vocab_size, (_DECODED_TOKENS, 1, 1))
    cache = transformers.StaticCache(config, max_cache_len=1024)
    with torch.no_grad():
        model(prompt, past_key_values=cache)
    call = compile_model(model)

    @torch.no_grad()
    def step() -> float:
        for token in tokens:
            best = call(token, past_key_values=cache).logits.amax()
        return float(best.item())

    return step


def make_step(name: str, compile_model: Compile, seed: int = 0) -> Step:
    torch.manual_seed(seed)
    return decoding(compile_model) if name == "decode" else training(name, compile_model)
