"""One kernel loads all layers of a KV cache through a table of pointers; a reader does not wait.
Fix: the reader waits for the load's event, as the cache's other accessors do.
After sgl-project/sglang#22811, with a transfer kernel shaped like LMCache's and SGLang's.
"""

import sys

import torch
import triton
import triton.language as tl

LAYERS, SLOTS, WIDTH, LOADED = 4, 256, 128, 32
load = torch.cuda.Stream()


@triton.jit
def scatter_layers(layer_table, chunk, slots, count, BLOCK: tl.constexpr):
    layer, token = tl.program_id(0), tl.program_id(1)
    base = tl.load(layer_table + layer).to(tl.pointer_type(tl.float32))
    columns = tl.arange(0, BLOCK)
    row = tl.load(chunk + (layer * count + token) * BLOCK + columns)
    tl.store(base + tl.load(slots + token) * BLOCK + columns, row)


@triton.jit
def gather_rows(cache, slots, out, BLOCK: tl.constexpr):
    token, columns = tl.program_id(0), tl.arange(0, BLOCK)
    row = tl.load(cache + tl.load(slots + token) * BLOCK + columns)
    tl.store(out + token * BLOCK + columns, row)


def run(fixed: bool) -> bool:
    caches = [torch.zeros(SLOTS, WIDTH, device="cuda") for _ in range(LAYERS)]
    table = torch.tensor([cache.data_ptr() for cache in caches], device="cuda")
    slots = torch.randperm(SLOTS, device="cuda")[:LOADED].clone()
    chunk = torch.rand(LAYERS, LOADED, WIDTH, device="cuda")
    keys = torch.zeros(LOADED, WIDTH, device="cuda")
    torch.cuda.synchronize()

    with torch.cuda.stream(load):
        torch.cuda._sleep(200_000_000)
        scatter_layers[(LAYERS, LOADED)](table, chunk, slots, LOADED, WIDTH)  # conflict
        loaded = load.record_event()
    if fixed:
        loaded.wait()
    gather_rows[(LOADED,)](caches[2], slots, keys, WIDTH)  # conflict

    torch.cuda.synchronize()
    return torch.equal(keys, chunk[2])


if __name__ == "__main__":
    variant = {"bug": False, "fixed": True}[sys.argv[1]]
    run(True)
    torch.cuda.synchronize()
    print("values:", "right" if run(variant) else "wrong")
