"""Races that libraries really shipped are found, and the releases that mend them are clean."""

import pytest

from running import TESTS

# By pull request: the program, the last release with the bug, the first without, and the cause.
BUGS = {
    "diffusers 12721": (
        ["group_offloading.py", "record_stream"],
        ("diffusers==0.35.2", "diffusers==0.36.0"),
        "record-stream-wrong-stream",
    ),
    "diffusers 14657": (
        ["group_offloading.py", "disk"],
        ("diffusers==0.40.0", "diffusers==0.41.0"),
        "memory-reuse",
    ),
    "trl 7195, clone": (
        ["activation_offloading.py", "default"],
        ("trl==1.13.0", "trl==1.14.0"),
        "memory-reuse",
    ),
    "trl 7195, stream": (
        ["activation_offloading.py", "side"],
        ("trl==1.13.0", "trl==1.14.0"),
        "missing-wait",
    ),
}


@pytest.mark.sweep
@pytest.mark.parametrize(("program", "releases", "cause"), BUGS.values(), ids=BUGS)
def test_found_and_then_clean(program, releases, cause, virtual, path_with):
    script, argument = program
    racy, mended = (
        virtual(TESTS / "libraries" / script, argument, PYTHONPATH=path_with(release))
        for release in releases
    )
    assert racy.status == 66, racy.stderr
    assert cause in {race["cause"] for race in racy.races}
    assert (mended.status, mended.report["findings"]) == (0, []), mended.stderr
