"""Attaches the native observers to a PyTorch that has been imported."""

import functools
import os
import tempfile
import warnings
from types import ModuleType
from typing import Any

import torch

from streamsan import _adapter, _environment, _hand_offs, _interposer, _native, _ranks
from streamsan._adapter.objects import object_layout

_adapter.load(_adapter.provide(["torch"]), "torch")

from streamsan import _torch  # noqa: E402

_torch.set_object_layout(*object_layout())

_PROFILER_NOTE = (
    "torch.profiler gets no CUDA events, because CUPTI serves one tool at a time: only a "
    "streamsan run on a GPU, without --cupti, --exact, --timeline or --html, leaves it free"
)


def start() -> None:
    if note := _adapter.require_torch().note():
        _native.add_note(note)
    _prepare_once()
    prepare_for_producers()
    _dispatch_custom_ops_natively()
    _hand_offs.follow_torch()
    _ranks.follow()
    _torch.start_observing()
    torch.cuda._lazy_call(_torch.watch_device_allocator)


def stop() -> None:
    _torch.stop_observing()


def serve_sync_modes() -> None:
    _prepare_once()
    _torch.serve_sync_modes()


@functools.cache
def prepare_for_producers() -> ModuleType:
    """The table of producers holds tensors weakly, which swapping them forbids."""
    swap = torch._C._swap_tensor_impl

    def forget_and_swap(first: Any, second: Any) -> None:
        _torch.forget_producer(first)
        _torch.forget_producer(second)
        swap(first, second)

    torch._C._swap_tensor_impl = forget_and_swap
    return _torch


@functools.cache
def _prepare_once() -> None:
    packages = os.path.dirname(os.path.dirname(torch.__file__))
    for package in ("torch", "triton", "cupy", "numpy"):
        _native.add_internal_prefix(os.path.join(packages, package, ""))
    inductor_cache = os.path.join(tempfile.gettempdir(), "torchinductor_")
    _native.add_internal_prefix(os.environ.get("TORCHINDUCTOR_CACHE_DIR") or inductor_cache)
    for generated_code in ("<eval_with_key>", "<string>:launcher"):
        _native.add_internal_prefix(generated_code)
    _keep_profiler_off_cupti()
    _show_ops_to_profilers()


@functools.cache
def _dispatch_custom_ops_natively() -> None:
    """PyTorch 2.16 has a short cut for Python's custom ops, which passes by all observers."""
    switch = getattr(torch._ops.OpOverload, "_enable_pyobj_dispatch", None)
    if switch is not None:
        torch._ops.OpOverload._enable_pyobj_dispatch = lambda op, enabled=True: switch(op, False)
        for definition in list(torch._library.custom_ops.OPDEFS.values()):
            switch(definition._opoverload, False)


def _show_ops_to_profilers() -> None:
    enable = torch.autograd.profiler._enable_profiler

    def show_and_enable(*arguments: Any, **named: Any) -> Any:
        _torch.show_all_ops()
        return enable(*arguments, **named)

    torch.autograd.profiler._enable_profiler = show_and_enable


def _keep_profiler_off_cupti() -> None:
    prepare = torch.autograd.profiler._prepare_profiler

    def prepare_without_cuda(config: Any, activities: set[Any], *more: Any, **named: Any) -> None:
        activity = torch.profiler.ProfilerActivity
        holds_cupti = _native.session_is_active() or _environment.users_of_cupti
        is_taken = (holds_cupti and not _interposer.is_loaded()) or _environment.uses_sanitizer
        if is_taken and activity.CUDA in activities:
            activities.remove(activity.CUDA)
            activities.add(activity.CPU)
            _native.add_note(_PROFILER_NOTE)
            warnings.warn(_PROFILER_NOTE, stacklevel=2)
        prepare(config, activities, *more, **named)

    torch.autograd.profiler._prepare_profiler = prepare_without_cuda
