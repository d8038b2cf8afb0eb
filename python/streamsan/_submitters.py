"""Tells each thread which line gave it its work, for the stacks that have no line of the user's."""

import functools
from typing import Any

from streamsan import _native
from streamsan._import_hooks import after_import


@functools.cache
def follow() -> None:
    after_import("threading", lambda module: _link(module.Thread, "start", "_bootstrap_inner"))
    after_import(
        "concurrent.futures.thread", lambda module: _link(module._WorkItem, "__init__", "run")
    )


def _link(task: type, submitting: str, running: str) -> None:
    submit, run = getattr(task, submitting), getattr(task, running)
    stack_of_submitter, run_on_behalf_of = _native.stack_of_submitter, _native.run_on_behalf_of

    @functools.wraps(submit)
    def note_and_submit(self: Any, /, *args: Any, **options: Any) -> Any:
        vars(self)["_streamsan_submitter"] = stack_of_submitter()
        return submit(self, *args, **options)

    @functools.wraps(run)
    def tell_and_run(self: Any, /, *args: Any) -> Any:
        run_on_behalf_of(vars(self).pop("_streamsan_submitter", 0))
        return run(self, *args)

    setattr(task, submitting, note_and_submit)
    setattr(task, running, tell_and_run)
