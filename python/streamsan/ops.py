"""Importing this registers the stream ops, `torch.ops.streamsan`."""

from types import ModuleType

import torch

from streamsan import _adapter
from streamsan._import_hooks import after_import

torch.ops.load_library(_adapter.load(_adapter.provide(["ops"]), "ops")._name)


def _keep_out_of_compiled_graphs(dynamo: ModuleType) -> None:
    """A graph would run them while it is traced, and then drop or reorder them."""
    for name in torch._C._dispatch_get_all_op_names():
        if name.startswith("streamsan::"):
            base, _, overload = name.removeprefix("streamsan::").partition(".")
            packet = getattr(torch.ops.streamsan, base)
            for op in (packet, getattr(packet, overload or "default")):
                dynamo.trace_rules._disallowed_callable_ids.add(id(op))


after_import("torch._dynamo", _keep_out_of_compiled_graphs)
