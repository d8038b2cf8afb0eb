"""Keeps the hooks that make guards harmless in step with the libraries that Python loads."""

import _imp
import functools
from typing import Any

from streamsan import _native


def prepare() -> None:
    _follow_native_modules()
    _native.prepare_libc_hooks()


@functools.cache
def _follow_native_modules() -> None:
    create, prepare_hooks = _imp.create_dynamic, _native.prepare_libc_hooks

    @functools.wraps(create)
    def create_and_hook(*arguments: Any) -> Any:
        module = create(*arguments)
        prepare_hooks()
        return module

    _imp.create_dynamic = create_and_hook
