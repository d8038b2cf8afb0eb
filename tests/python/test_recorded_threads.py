import json

from running import TESTS, streamsan


def test_a_recording_keeps_the_threads_hand_offs(run):
    recording, replayed = run.folder / "run.rec", run.folder / "replayed.json"
    program = TESTS / "threads" / "logger_thread.py"
    outcome = run("--record", recording, "--fail-on", "race,hazard", program)
    assert outcome.status == 66
    assert "ordered-by-another-thread" in [each["cause"] for each in outcome.report["findings"]]
    streamsan("check", "--json", replayed, recording)
    assert json.loads(replayed.read_text())["findings"] == outcome.report["findings"]
