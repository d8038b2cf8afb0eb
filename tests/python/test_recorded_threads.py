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


def test_the_end_of_the_main_thread_hands_off_both_ways(virtual):
    program = """
        import atexit, threading, torch
        x, side = torch.zeros(8, device="cuda"), torch.cuda.Stream()
        def after_main():
            threading.main_thread().join()
            with torch.cuda.stream(side):
                x.add_(1)
            side.synchronize()
        threading.Thread(target=after_main).start()
        atexit.register(lambda: print(x.sum().item()))
        x.add_(1)
        torch.cuda.synchronize()
    """
    outcome = virtual(virtual.script(program))
    assert (outcome.stdout, outcome.report["findings"]) == ("16.0\n", [])
