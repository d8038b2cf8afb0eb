"""Sends the CUDA ops of a PyTorch that has been imported to the CPU."""

import atexit
import functools
import itertools
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from streamsan import _adapter, _native
from streamsan._import_hooks import after_import
from streamsan.virtual._stand_ins import STAND_INS

_adapter.load(_adapter.provide(["virtual_ops"]), "virtual_ops")

from streamsan import _virtual  # noqa: E402

_library = torch.library.Library("streamsan_stand_in", "DEF")
_numbers = itertools.count()


def start(uncompiled: bool) -> None:
    known_ops = set(torch._C._dispatch_get_all_op_names())  # older releases lack a few
    for op, function in STAND_INS.items():
        if op in known_ops:
            add_stand_in(op, function)
    _virtual.redirect_ops()
    _redirect_later_ops()
    _turn_off_cudnn()
    torch.backends.mha.set_fastpath_enabled(False)  # it runs kernels on nested tensors
    _lend_cores_to_backward()
    torch.cuda._lazy_call(_virtual.follow_allocator_blocks)
    _predict_layout_of_convolutions()
    _restride_for_compiled_code()
    if uncompiled:
        _leave_regions_uncompiled()
    # With no GPU to wait for, Python can end while autograd's thread still needs it, which aborts.
    atexit.register(time.sleep, 0.02)


def add_stand_in(op: Any, function: Callable[..., Any]) -> None:
    """Make the function an op with the same schema, which the native side can call."""
    overload = _find_overload(op)
    signature = "(" + str(overload._schema).partition("(")[2]
    arguments, _, results = signature.rpartition(") -> ")
    if torch.Tag.nondeterministic_seeded in overload.tags and _wants_generator(function, signature):
        arguments += f", {'' if '*' in arguments else '*, '}Generator? generator=None"
    name = f"op{next(_numbers)}"
    _library.define(f"{name}{arguments}) -> {results}")

    def kernel(*given: Any, **named: Any) -> Any:
        # Under `with torch.device("cuda")`, its own tensors would else not be on the CPU.
        with torch._C.DisableTorchFunction():
            return function(*given, **named)

    _library.impl(name, kernel, "CompositeExplicitAutograd")
    _virtual.redirect_to_stand_in(overload.name(), f"{_library.ns}::{name}")


def _wants_generator(function: Callable[..., Any], signature: str) -> bool:
    defaults = getattr(function, "__kwdefaults__", None) or {}
    return "generator" in defaults and "Generator" not in signature


def _find_overload(op: Any) -> Any:
    if not isinstance(op, str):
        op = getattr(op, "_opoverload", op)
        return op if isinstance(op, torch._ops.OpOverload) else op.default
    namespace, _, rest = op.partition("::")
    name, _, overload = rest.partition(".")
    try:
        return getattr(getattr(getattr(torch.ops, namespace), name), overload or "default")
    except AttributeError:
        raise ValueError(f"there is no op named {op!r}: define or load it first") from None


def _redirect_later_ops() -> None:
    """An extension's kernels are all registered by the time that Python first asks for its op."""
    look_up = torch._ops._OpNamespace.__getattr__
    load_library = torch._ops._Ops.load_library

    def look_up_and_redirect(namespace: Any, name: str) -> Any:
        packet = look_up(namespace, name)
        if namespace.name not in ("aten", "prims"):
            _virtual.redirect_op(f"{namespace.name}::{name}")
        return packet

    def load_and_redirect(ops: Any, path: str) -> None:
        load_library(ops, path)
        _virtual.redirect_ops()

    torch._ops._OpNamespace.__getattr__ = look_up_and_redirect
    torch._ops._Ops.load_library = load_and_redirect


def _turn_off_cudnn() -> None:
    """PyTorch chooses cuDNN above the kernels that we replace, so it must stay off."""
    torch._C._set_cudnn_enabled(False)
    torch._C._set_cudnn_enabled = lambda enabled: None
    vars(type(torch.backends.cudnn))["enabled"].setter = torch._C._set_cudnn_enabled


def _lend_cores_to_backward() -> None:
    run_backward = torch.autograd._engine_run_backward

    def release_and_run(*arguments: Any, **options: Any) -> Any:
        _virtual.release_thread_pool()
        return run_backward(*arguments, **options)

    torch.autograd._engine_run_backward = release_and_run


def _predict_layout_of_convolutions() -> None:
    """Like cuDNN, the CPU's keep channels last. Without cuDNN, fake tensors would not expect it."""
    predict = torch._C._conv_determine_backend_memory_format

    def as_with_cudnn(values: Any, weight: Any, backend: Any) -> Any:
        layouts = {torch._prims_common.suggest_memory_format(each) for each in (values, weight)}
        layouts.discard(torch.contiguous_format)
        if values.device.type == "cuda" and layouts:
            return layouts.pop()
        return predict(values, weight, backend)

    torch._C._conv_determine_backend_memory_format = as_with_cudnn


def _restride_for_compiled_code() -> None:
    """Inductor's code states the strides of each result, and a CPU kernel may choose others."""
    guards = torch._C._dynamo.guards
    check = guards.assert_size_stride

    def restride(result: Any, sizes: Any, strides: Any, *source: Any) -> Any:
        try:
            return check(result, sizes, strides, *source)
        except AssertionError:
            if not (source and str(source[0]).startswith("torch.ops.")) or result.shape != sizes:
                raise
        with torch.no_grad():
            result.data = result.new_empty_strided(sizes, strides).copy_(result)
        return True

    guards.assert_size_stride = restride


def _leave_regions_uncompiled() -> None:
    compile_region = torch.compile

    @functools.wraps(compile_region)
    def count_region(model: Any = None, **options: Any) -> Any:
        if model is not None:
            _native.note_uncompiled_region()
        return compile_region(model, **options)

    def force_eager(_dynamo: ModuleType) -> None:
        torch.compiler.set_stance("force_eager")

    torch.compile = count_region
    after_import("torch._dynamo", force_eager)
