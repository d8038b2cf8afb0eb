"""The back end of torch.compile. AOTAutograd gives it graphs of ATen ops, forward and backward."""

import concurrent.futures
import contextlib
import functools
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch import config, partitioners

from streamsan import _fusion
from streamsan.fusion import _rewrites
from streamsan.fusion._attention import make_masks_contiguous
from streamsan.fusion._executor import hand_to_executors
from streamsan.fusion._fx import LikelyCall, fuse_graph
from streamsan.fusion._padding import pad_products
from streamsan.fusion._recomputation import recompute_in_backward

_MOST_COMPILERS = 16


def backend(
    module: torch.fx.GraphModule,
    inputs: Sequence[Any],
    mode: str = "default",
    options: dict[str, Any] | None = None,
) -> Any:
    forward: Any = _compile
    backward: Any = _compile
    inference: Any = _compile_for_inference
    if mode == "reduce-overhead":
        from streamsan.fusion._cuda_graphs import Recorder  # it imports much of Inductor

        recorder = Recorder()
        forward, backward = recorder.forward(forward, False), recorder.backward(backward)
        inference = recorder.forward(inference, True)
    elif mode != "default":
        warnings.warn(
            f'streamsan has the modes "default" and "reduce-overhead", and ignores {mode!r}',
            stacklevel=1,
        )
    if options:
        warnings.warn(f"streamsan has no options, and ignores {options!r}", stacklevel=1)
    make_masks_contiguous(module)
    compile_with_gradients = aot_autograd(
        fw_compiler=forward,
        bw_compiler=backward,
        inference_compiler=inference,
        partition_fn=_partition,
        keep_inference_input_mutations=True,
    )
    return compile_with_gradients(module, inputs)


def _partition(
    joint: torch.fx.GraphModule, inputs: Any, *, num_fwd_outputs: int, **others: Any
) -> Any:
    graph = joint.graph
    graph.eliminate_dead_code()
    _rewrites.skip_aliases(graph)
    _rewrites.expose_softmax_statistics(graph)
    # Where the user has said what to save, as with checkpointing, PyTorch knows how to follow that.
    has_wishes = config.activation_memory_budget < 1 or any(
        "recompute" in node.meta or "memory_budget" in node.meta for node in graph.nodes
    )
    if has_wishes:
        pad_products(graph)
        split = partitioners.min_cut_rematerialization_partition
        return split(joint, inputs, num_fwd_outputs=num_fwd_outputs, **others)
    _rewrites.share_equal_nodes(graph)
    pad_products(graph)
    results = torch.utils._pytree.tree_leaves(graph.output_node().args)[:num_fwd_outputs]
    recompute_in_backward(graph, [each for each in results if isinstance(each, torch.fx.Node)])
    graph.eliminate_dead_code()
    return partitioners.default_partition(joint, inputs, num_fwd_outputs=num_fwd_outputs, **others)


def _compile_for_inference(module: torch.fx.GraphModule, inputs: Sequence[Any]) -> Any:
    _rewrites.share_equal_nodes(module.graph)
    pad_products(module.graph)
    return _compile(module, inputs)


def _compile_ahead(calls: list[LikelyCall]) -> None:
    """In the background. The first run waits for each kernel only when it gets there."""
    threads = min(_MOST_COMPILERS, len(os.sched_getaffinity(0)))
    pool = concurrent.futures.ThreadPoolExecutor(threads, "streamsan-compiler")
    with contextlib.suppress(RuntimeError):  # a pool takes no work once the main thread has ended
        for call in {repr(call): call for call in calls}.values():
            pool.submit(_fusion.compile_ahead, *call)
    pool.shutdown(wait=False)


def _compile(module: torch.fx.GraphModule, _inputs: Sequence[Any]) -> Callable[[list[Any]], Any]:
    _rewrites.write_inputs_in_place(module.graph)
    _rewrites.batch_copies_to_inputs(module.graph)
    _compile_ahead(fuse_graph(module.graph))
    hand_to_executors(module.graph)
    # It takes a list and empties it, so that saved tensors are freed after their last use.
    run: Any
    if hasattr(torch.fx.graph, "_BoxedCodeGen"):
        module.graph.set_codegen(torch.fx.graph._BoxedCodeGen())
        code = module.graph.python_code("self")
        names = dict(code.globals)
        exec(compile(code.src, "<eval_with_key>.streamsan", "exec"), names)
        run = functools.partial(names["forward"], module)
    else:  # as in PyTorch 2.8
        module.recompile()
        run = functools.partial(_call_and_clear, module)
    run._boxed_call = True
    return run  # type: ignore[no-any-return]


def _call_and_clear(module: torch.fx.GraphModule, inputs: list[Any]) -> Any:
    outputs = module(*inputs)
    inputs.clear()
    return outputs
