import pytest
import torch

import streamsan

CELL = """\
with streamsan.check(raise_on_race=False) as report:
    x = torch.zeros(1024, device="cuda")
    with torch.cuda.stream(side):
        x.add_({})
    torch.cuda.synchronize()
report
"""


def test_a_cell_that_is_edited_and_run_many_times(side, tmp_path):
    interactive = pytest.importorskip("IPython.core.interactiveshell")
    shell = interactive.InteractiveShell(
        user_ns={"torch": torch, "streamsan": streamsan, "side": side}, ipython_dir=str(tmp_path)
    )
    for edit in range(100):
        report = shell.run_cell(CELL.format(edit % 7)).result
        assert [race["count"] for race in report.races] == [1]
        assert f"x.add_({edit % 7})" in shell.display_formatter.format(report)[0]["text/plain"]
