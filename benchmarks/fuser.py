"""The fuser beside eager, Inductor and NNC. All but `compile` need a GPU.

bandwidth: kernel time on bfloat16 [16384, 4096], beside a copy of as many bytes
sweep:     the same for other row lengths, dtypes and layouts, as a share of the copy's speed
calls:     host time of a hot call on [4, 4096]
compile:   time for a kernel with all caches off, and for a disk hit
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import types
import warnings
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from streamsan import fusion

Function = Callable[[Tensor, Tensor, Tensor], Tensor]


def bias_gelu(x: Tensor, y: Tensor, w: Tensor) -> Tensor:
    return F.gelu(x + w, approximate="tanh") + y


def swiglu(x: Tensor, y: Tensor, w: Tensor) -> Tensor:
    return F.silu(x) * y


def rms_norm(x: Tensor, y: Tensor, w: Tensor) -> Tensor:
    h = (x + y).float()
    return (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6)).type_as(x) * w


def softmax(x: Tensor, y: Tensor, w: Tensor) -> Tensor:
    return torch.softmax(x * 0.125 + y, -1)


def layer_norm(x: Tensor, y: Tensor, w: Tensor) -> Tensor:
    return F.layer_norm(x + y, w.shape, w, w)


FUNCTIONS = [bias_gelu, swiglu, rms_norm, softmax, layer_norm]


def make_inputs(
    rows: int, columns: int, dtype: torch.dtype = torch.bfloat16, device: str = "cuda"
) -> list[Tensor]:
    return [
        torch.randn(sizes, dtype=dtype, device=device)
        for sizes in [(rows, columns), (rows, columns), (columns,)]
    ]


def fresh(function: Function) -> Any:
    """Compilers keep their results by the function or its code."""
    copy = types.FunctionType(function.__code__.replace(), function.__globals__)
    copy.__annotations__ = function.__annotations__
    return copy


def scripted(function: Function, inputs: list[Tensor], ours: bool = True) -> Function:
    fusion.set_script_fusion(ours)
    torch._C._jit_set_texpr_fuser_enabled(not ours)
    result: Function = torch.jit.script(fresh(function))
    for _ in range(3):
        result(*inputs)
    return result


def contenders(function: Function, inputs: list[Tensor]) -> dict[str, Function]:
    return {
        "eager": function,
        "NNC": scripted(function, inputs, ours=False),
        "Inductor": torch.compile(fresh(function), dynamic=False),
        "streamsan.compile": torch.compile(fresh(function), backend="streamsan", dynamic=False),
        "streamsan.script": scripted(function, inputs),
    }


def device_microseconds(call: Callable[[], object], calls: int = 20) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    call()
    torch.cuda._sleep(4_000_000)  # so that the host is ahead
    start.record()
    for _ in range(calls):
        call()
    end.record()
    end.synchronize()
    return 1e3 * start.elapsed_time(end) / calls


def host_microseconds(call: Callable[[], object], calls: int = 500) -> float:
    call()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    torch.cuda.synchronize()
    return 1e6 * (time.perf_counter() - start) / calls


def copier(x: Tensor) -> Callable[[], object]:
    """It moves as many bytes as reading two such tensors and writing one."""
    source = torch.empty(x.nbytes * 3 // 2, dtype=torch.uint8, device="cuda").random_()
    return lambda target=torch.empty_like(source): target.copy_(source)  # noqa: B008


def compare(
    inputs: list[Tensor], timer: Callable[..., float], **others: Callable[[], object]
) -> None:
    for function in FUNCTIONS:
        calls = {
            name: (lambda each=each: each(*inputs))
            for name, each in contenders(function, inputs).items()
        } | others
        rounds = [{name: timer(call) for name, call in calls.items()} for _ in range(7)]
        medians = (f"{name} {statistics.median(r[name] for r in rounds):.1f}" for name in calls)
        print(f"{function.__name__:<11}", "  ".join(medians), "us", flush=True)


def bandwidth() -> None:
    inputs = make_inputs(16384, 4096)
    compare(inputs, device_microseconds, copy=copier(inputs[0]))


def calls() -> None:
    compare(make_inputs(4, 4096), host_microseconds)


def sweep() -> None:
    fused = [scripted(function, make_inputs(4, 64)) for function in FUNCTIONS]
    lengths = [64, 256, 1000, 1024, 4096, 4097, 16384, 32768, 50257, 65536, 131072]
    cases = [(dtype, length, "") for dtype in (torch.bfloat16, torch.float32) for length in lengths]
    cases += [
        (dtype, 4096, which) for dtype in (torch.bfloat16, torch.float32) for which in ("x", "xy")
    ]
    print("share of the copy's speed (eager's):", *(each.__name__ for each in FUNCTIONS))
    for dtype, length, transposed in cases:
        inputs = make_inputs((1 << 26) // length, length, dtype)
        for index in range(len(transposed)):
            inputs[index] = inputs[index].t().contiguous().t()
        copy = device_microseconds(copier(inputs[0]))
        shares = [
            [copy / device_microseconds(lambda f=f, inputs=inputs: f(*inputs), 5) for f in pair]
            for pair in zip(fused, FUNCTIONS, strict=True)
        ]
        label = f"{dtype} {length} {transposed and 'transposed ' + transposed}"
        print(
            f"{label:<36}", *(f"{ours:4.0%} ({eager:3.0%})" for ours, eager in shares), flush=True
        )


def warm_up(x: Tensor, y: Tensor, w: Tensor) -> Tensor:
    """Its time includes the first use of NVRTC."""
    return y - x.abs()


def first_calls() -> None:
    """Prints what each function's kernel adds to a first call: with a GPU, its loading too."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    inputs = make_inputs(4, 4096, device=device)
    for function in [warm_up, *FUNCTIONS]:
        graph = torch.jit.script(function).inlined_graph
        torch._C._jit_pass_constant_propagation(graph)
        fusion.fuse_script_graph(graph)
        node = graph.findNode("streamsan::FusionGroup")
        given = dict(zip(graph.inputs(), inputs, strict=True))
        arguments = [given.get(value, [4096]) for value in node.inputs()]  # or w.shape
        group, start = fusion.Group(node.i("group")), time.perf_counter()
        group(*arguments) if device == "cuda" else group.explain(*arguments, compile=True)
        print(f"{function.__name__} {1e3 * (time.perf_counter() - start):.1f}", end="  ")
    print("ms")


def compile_times() -> None:
    with tempfile.TemporaryDirectory() as folder:
        variables = os.environ | {"STREAMSAN_FUSER_CACHE_DIR": folder, "CUDA_CACHE_DISABLE": "1"}
        for name in ("cold:", "disk:"):
            print(name, end=" ", flush=True)
            subprocess.run([sys.executable, __file__, "first_calls"], env=variables, check=True)


def main() -> None:
    parts = {
        "bandwidth": bandwidth,
        "sweep": sweep,
        "calls": calls,
        "compile": compile_times,
        "first_calls": first_calls,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="+", choices=parts)
    os.environ["STREAMSAN_FUSER_DISABLE_FALLBACK"] = "1"
    warnings.simplefilter("ignore")
    for part in parser.parse_args().parts:
        parts[part]()


if __name__ == "__main__":
    main()
