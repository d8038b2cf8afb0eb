"""First-step and step times of GPT-2 and a small Llama: eager, Inductor and the fuser. Needs a GPU.

Each runs in a process of its own with empty caches. They start together, and then take turns.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

BACKENDS = ["eager", "inductor", "streamsan"]


def serve(family: str, backend: str) -> None:
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.GPT2Config(resid_pdrop=0, embd_pdrop=0, attn_pdrop=0)
    if family == "llama":
        config = transformers.LlamaConfig(
            hidden_size=1024, intermediate_size=2816, num_hidden_layers=8, num_attention_heads=16
        )
    with torch.device("cuda"):
        model = transformers.AutoModelForCausalLM.from_config(config)
        tokens = torch.randint(config.vocab_size, (8, 512))
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    call = model if backend == "eager" else torch.compile(model, backend=backend)
    while True:
        start = time.perf_counter()
        with torch.autocast("cuda", torch.bfloat16):
            loss = call(tokens, labels=tokens, use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(loss.item(), time.perf_counter() - start, flush=True)
        if not sys.stdin.readline():
            return


def start(family: str, backend: str, caches: str) -> subprocess.Popen[str]:
    folders = ["STREAMSAN_FUSER_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"]
    variables = os.environ | {name: f"{caches}/{family}-{backend}/{name}" for name in folders}
    return subprocess.Popen(
        [sys.executable, __file__, family, backend],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=variables,
        text=True,
    )


def read(worker: subprocess.Popen[str]) -> list[float]:
    assert worker.stdout is not None
    return [float(word) for word in worker.stdout.readline().split()]


def main() -> None:
    os.environ["STREAMSAN_FUSER_DISABLE_FALLBACK"] = "1"
    with tempfile.TemporaryDirectory() as caches:
        workers = {(f, b): start(f, b, caches) for f in ("gpt2", "llama") for b in BACKENDS}
        firsts = {key: read(worker) for key, worker in workers.items()}
        for (family, backend), worker in workers.items():
            steps = []
            for _ in range(20):
                print(file=worker.stdin, flush=True)
                steps.append(read(worker))
            worker.communicate()
            (first_loss, first), step = (
                firsts[family, backend],
                statistics.median(s for _, s in steps),
            )
            print(
                f"{family:<6} {backend:<10} first step {first:5.1f} s  "
                f"step {1e3 * step:5.1f} ms  loss {first_loss:.4f} to {steps[-1][0]:.4f}"
            )


if __name__ == "__main__":
    serve(*sys.argv[1:]) if sys.argv[1:] else main()
