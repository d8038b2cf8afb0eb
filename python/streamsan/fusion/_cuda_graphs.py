"""mode="reduce-overhead". PyTorch's CUDA graph trees record and replay, as they do for Inductor."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dynamo.backends import cudagraphs
from torch._inductor import cudagraph_trees, cudagraph_utils
from torch._inductor.utils import count_tangents, get_first_incompatible_cudagraph_node

Compiled = Callable[[list[Any]], Any]
Compiler = Callable[[torch.fx.GraphModule, Sequence[Any]], Compiled]


def _waits_for_gpu(module: torch.fx.GraphModule) -> str | None:
    """PyTorch's own check overlooks control flow, and the graphs inside other ops."""
    for part in module.modules():
        if not isinstance(part, torch.fx.GraphModule):
            continue
        for node in part.graph.nodes:
            is_higher_order = isinstance(node.target, torch._ops.HigherOrderOperator)
            if is_higher_order and node.target.name().startswith(("cond", "while_loop", "switch")):
                return f"skipping cudagraphs due to {node.target.name()}, which waits for the GPU"
        if part is not module and (node := get_first_incompatible_cudagraph_node(part)):
            return f"skipping cudagraphs due to incompatible op ({node.name})"
    return None


_record = cudagraph_trees.CUDAGraphNode._record


def _record_and_wait(node: Any, model: Compiled, *others: Any, **named: Any) -> Any:
    """PyTorch resets the graph's random numbers on the capturing stream, and replays at once on
    another. On a busy GPU the reset can come last, and a dropout then repeats an old mask.
    """
    outputs = _record(node, model, *others, **named)
    # Inductor's graphs stay as they are.
    if hasattr(model, "waits_for_capture"):
        torch.cuda.current_stream(node.device).wait_stream(node.stream)
    return outputs


cudagraph_trees.CUDAGraphNode._record = _record_and_wait


class Recorder:
    """Wraps the compilers of one region's graphs. Its backward graph follows its forward one."""

    def __init__(self) -> None:
        self.device: int | None = None  # once a forward graph is recorded

    def forward(self, compiler: Compiler, is_inference: bool) -> Compiler:
        return functools.partial(self._compile, compiler, False, is_inference)

    def backward(self, compiler: Compiler) -> Compiler:
        return functools.partial(self._compile, compiler, True, False)

    def _compile(
        self,
        compiler: Compiler,
        is_backward: bool,
        is_inference: bool,
        module: torch.fx.GraphModule,
        inputs: Sequence[Any],
    ) -> Compiled:
        if is_backward and self.device is None:
            return compiler(module, inputs)
        # Parameters and saved tensors stay at their addresses. Other inputs are copied.
        static = (
            list(range(count_tangents(module)))
            if is_backward
            else torch._guards.TracingContext.get().fw_metadata.static_input_indices
        )
        # The trees decide at each call whether an input that is written stays at its address.
        if reason := cudagraphs.check_for_skip(module, len(inputs)) or _waits_for_gpu(module):
            cudagraph_utils.log_cudagraph_skip_and_bump_counter(reason)
            compiled = compiler(module, inputs)
            return self._ending_the_step(compiled) if is_backward else compiled
        self.device = cudagraphs.get_device_index(module)
        facts = {
            "stack_traces": cudagraphs.get_stack_traces(module),
            "placeholders": tuple(cudagraph_utils.get_placeholder_info(module.graph)),
            "mutated_input_idxs": tuple(cudagraphs.find_input_mutations(module.graph)),
        }
        model: Any = compiler(module, inputs)
        model.waits_for_capture = True
        replay: Any = cudagraph_trees.cudagraphify_impl(
            model,
            # There is a graph for each value of those that are integers.
            [0 if isinstance(each, torch.SymInt) else each for each in inputs],
            static,
            device_index=self.device,
            is_backward=is_backward,
            is_inference=is_inference,
            **facts,
        )
        replay._boxed_call = True
        return replay  # type: ignore[no-any-return]

    def _ending_the_step(self, compiled: Compiled) -> Compiled:
        """The trees must learn that the forward graph's outputs are no longer needed."""

        def run(inputs: list[Any]) -> Any:
            if manager := cudagraph_trees.get_manager(self.device, create_if_none_exists=False):
                manager.set_to_running_backward()
            return compiled(inputs)

        run._boxed_call = True  # type: ignore[attr-defined]
        return run
