"""The executor gives an H100's answers. tests/executor/answers.py made the sample."""

import sys
from pathlib import Path

import numpy
import pytest

FOLDER = Path(__file__).parents[1] / "executor"
sys.path.append(str(FOLDER))

from answers import differences  # noqa: E402
from instructions import GROUPS  # noqa: E402


@pytest.mark.parametrize("group", GROUPS, ids=lambda group: group.__name__)
def test_the_answers_are_an_h100s(group):
    assert list(differences(group, dict(numpy.load(FOLDER / "h100_answers.npz")))) == []
