"""The virtual GPU of `streamsan run --virtual`."""

from collections.abc import Callable
from typing import Any, TypeVar

from streamsan.virtual._runtime import is_active

__all__ = ["is_active", "stand_in"]

Function = TypeVar("Function", bound=Callable[..., Any])


def stand_in(op: Any) -> Callable[[Function], Function]:
    """Run the decorated function in place of the op's CUDA kernel, on the virtual GPU only.

    `op` is a name such as "mylib::scale" or "mylib::scale.out", or the op itself. The function
    takes the op's arguments, with CPU tensors on the same memory, and returns CPU tensors.
    """

    def register(function: Function) -> Function:
        if is_active():
            import torch  # noqa: F401 (first, since the run then imports the redirection itself)

            from streamsan.virtual import _redirection

            _redirection.add_stand_in(op, function)
        return function

    return register
