"""Runs a usage with each of its libraries' waits disabled in turn, and one stream delayed.

`remove_waits.py NAME` prints as JSON, for each line that waits, whether its removal changed the
values and whether it was reported.
"""

import contextlib
import json
import sys
from pathlib import Path
from unittest import mock

import torch
import usages

import streamsan

DELAY_CYCLES = 4_000_000
WAITS = [
    (torch.cuda.Stream, "wait_stream"),
    (torch.cuda.Stream, "wait_event"),
    (torch.cuda.Stream, "synchronize"),
    (torch.cuda.Event, "wait"),
    (torch.cuda.Event, "synchronize"),
    (torch.Tensor, "record_stream"),
]


@contextlib.contextmanager
def waits_intercepted(sites, disabled):
    def intercepting(original):
        def wait(*arguments):
            caller = sys._getframe(1)
            site = f"{Path(caller.f_code.co_filename).name}:{caller.f_lineno}"
            if not site.startswith("streams.py"):  # where one wait is made of another
                sites.add(site)
            return None if site == disabled else original(*arguments)

        return wait

    with contextlib.ExitStack() as stack:
        for owner, name in WAITS:
            stack.enter_context(mock.patch.object(owner, name, intercepting(getattr(owner, name))))
        yield


@contextlib.contextmanager
def delayed(default_stream):
    """Stalls either the default stream or all others, at each module, switch and transfer."""
    set_stream, to = torch.cuda.set_stream, torch.Tensor.to

    def stall(*_):
        if (torch.cuda.current_stream() == torch.cuda.default_stream()) == default_stream:
            torch.cuda._sleep(DELAY_CYCLES)

    def set_stream_and_stall(stream):
        set_stream(stream)
        stall()

    def stall_and_transfer(*arguments, **options):
        if options.get("non_blocking"):
            stall()
        return to(*arguments, **options)

    with (
        torch.nn.modules.module.register_module_forward_pre_hook(stall),
        mock.patch.object(torch.cuda, "set_stream", set_stream_and_stall),
        mock.patch.object(torch.Tensor, "to", stall_and_transfer),
    ):
        yield


def spoil_free_memory():
    """Stale memory would often hold the right values, from the run before."""
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    torch.full((1 << 22,), 3.0, device="cuda")
    torch.cuda.empty_cache()


def site_of(access):
    return tuple((frame["file"], frame["line"]) for frame in access["stack"][:2])


def run(usage, sites, disabled, default_stream):
    spoil_free_memory()
    checking = streamsan.check(raise_on_race=False)
    with checking as report, waits_intercepted(sites, disabled), delayed(default_stream):
        values = usage().cpu()
        torch.cuda.synchronize()
    return values, {tuple(map(site_of, race["accesses"])) for race in report.races}


def main(usage):
    usage()
    sites = set()
    intact = {policy: run(usage, sites, None, policy) for policy in (False, True)}
    outcomes = {}
    for site in sorted(sites):
        changed = missed = reported = False
        for policy, (expected, known_races) in intact.items():
            values, races = run(usage, set(), site, policy)
            differs, is_new = not torch.equal(values, expected), bool(races - known_races)
            changed, reported, missed = (
                changed or differs,
                reported or is_new,
                missed or (differs and not is_new),
            )
        outcomes[site] = {"changed": changed, "reported": reported, "missed": missed}
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(getattr(usages, sys.argv[1]))
