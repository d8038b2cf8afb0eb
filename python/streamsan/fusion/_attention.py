"""Gives attention the mask that its fused kernels need. This works on Dynamo's graph."""

import torch
import torch.nn.functional as F
from torch.fx import Node

from streamsan.fusion._nodes import hint

_MASK_PLACE = 3


def make_masks_contiguous(module: torch.fx.GraphModule) -> None:
    """For a mask that is expanded or transposed, PyTorch would store every score in float32."""
    is_changed = False
    for node in module.graph.find_nodes(op="call_function", target=F.scaled_dot_product_attention):
        is_positional = len(node.args) > _MASK_PLACE
        mask = node.args[_MASK_PLACE] if is_positional else node.kwargs.get("attn_mask")
        value = mask.meta.get("example_value") if isinstance(mask, Node) else None
        if value is None or not value.is_cuda or value.dim() == 0 or hint(value.stride(-1)) == 1:
            continue
        with module.graph.inserting_before(node):
            copy = module.graph.call_method("contiguous", (mask,))
        if is_positional:
            node.update_arg(_MASK_PLACE, copy)
        else:
            node.update_kwarg("attn_mask", copy)
        is_changed = True
    if is_changed:
        module.recompile()
