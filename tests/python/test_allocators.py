"""Allocators that PyTorch must be given before it starts."""

import subprocess

import pytest

FRESH_OUTPUT = """
import sys, torch
x, side = torch.ones(1024, device="cuda"), torch.cuda.Stream()
torch.cuda.synchronize()
with torch.cuda.stream(side):
    y = x * 2
if "waits" in sys.argv:
    torch.cuda.current_stream().wait_stream(side)
y.sum()
"""
# One arena, from which the last block that was freed is handed out first, whatever its stream.
POOL = """
#include <dlfcn.h>
#include <stddef.h>
static char *arena, *freed;
void* allocate(size_t bytes, int device, void* stream) {
  int (*device_malloc)(char**, size_t) = dlsym(RTLD_DEFAULT, "cudaMalloc");
  if (!arena) device_malloc(&arena, 1 << 26);
  char* block = freed ? freed : (arena += 1 << 16);
  freed = NULL;
  return block;
}
void release(void* block, size_t bytes, int device, void* stream) { freed = block; }
"""


@pytest.fixture
def pool(tmp_path):
    (tmp_path / "pool.c").write_text(POOL)
    command = ["gcc", "-D_GNU_SOURCE", "-shared", "-fPIC", "pool.c", "-o", "pool.so"]
    subprocess.run(command, cwd=tmp_path, check=True)
    return """
        import torch
        allocator = torch.cuda.memory.CUDAPluggableAllocator("./pool.so", "allocate", "release")
        torch.cuda.memory.change_current_allocator(allocator)
        """


def causes(outcome):
    assert outcome.status in (0, 66), outcome.stderr
    return [finding["cause"] for finding in outcome.report["findings"]]


@pytest.mark.parametrize("order", ["races", "waits"])
@pytest.mark.parametrize("allocator", ["uncached", "pool"])
def test_an_ops_output_is_seen(allocator, order, run, pool):
    if allocator == "pool":
        outcome = run(run.script(pool, FRESH_OUTPUT), order)
    else:
        outcome = run(run.script(FRESH_OUTPUT), order, PYTORCH_NO_CUDA_MEMORY_CACHING="1")
    assert causes(outcome) == ([] if order == "waits" else ["missing-wait"])


def test_a_pool_reuses_a_block_under_another_streams_read(run, pool):
    program = """
        x, out = torch.ones(1024, device="cuda"), torch.ones(1024, device="cuda")
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.mul(x, 2, out=out)
        del x
        torch.zeros(1024, device="cuda")
        """
    assert causes(run(run.script(pool, program))) == ["memory-reuse"]


def test_a_replay_writes_stream_ordered_memory_that_has_a_new_owner(run):
    program = """
        import torch
        neighbour, x = torch.zeros(1024, device="cuda"), torch.zeros(1024, device="cuda")
        address, graph = x.data_ptr(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            x.add_(1).mul(2).sum()
        graph.replay()
        del x
        newcomers = [torch.zeros_like(neighbour) for _ in range(8)]
        assert address in [each.data_ptr() for each in newcomers]
        graph.replay()
        torch.cuda.synchronize()
        """
    outcome = run(run.script(program), PYTORCH_CUDA_ALLOC_CONF="backend:cudaMallocAsync")
    assert (outcome.status, set(causes(outcome))) == (66, {"graph-uses-freed-memory"})
