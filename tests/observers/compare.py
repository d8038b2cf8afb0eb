"""Runs programs under the interposer and under CUPTI, on a GPU, and compares their events.

    compare.py [--only PREFIX,...] [--jobs N] [--keep FOLDER]

The programs are the corpus, the library tests and the native programs. Two runs are `same` if their
events are, in order, once ids and addresses are numbered as they first appear. Threads and polling
make some programs differ from run to run. Such runs are `equivalent` if they have the same events,
as often each, apart from ids, addresses and what depends on timing. A program that uses
torch.compile is compared again if it differs, since only its first run compiles and autotunes.
"""

import argparse
import difflib
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "tests" / "python"))

import building  # noqa: E402
from streamsan._environment import PACKAGE  # noqa: E402
from test_libraries import LIBRARIES, USAGES  # noqa: E402
from test_native_programs import PROGRAMS  # noqa: E402

WAYS = {"interposer": [], "cupti": ["--cupti"]}
HAND_OFFS = ("ThreadSwitched", "ThreadRequest", "HandOff", "RoleTaken", "PoolChanged")
# Where threads take turns, and how often a pool of CUDA events is found empty.
BY_TIMING = (*HAND_OFFS, "EventCreated", "EventDestroyed")
# A native program is a future, until it is built.
Command = list[str | Path | Future[Path]]


def build_printer(folder: Path) -> Path:
    command = ["g++", "-std=c++20", f"-I{ROOT}/src", f"{ROOT}/tests/observers/print_events.cpp"]
    command += [f"-L{PACKAGE}", f"-Wl,-rpath,{PACKAGE}", "-lstreamsan"]
    subprocess.run([*command, "-o", folder / "print"], check=True)
    return folder / "print"


def programs(only: tuple[str, ...], folder: Path, pool: ThreadPoolExecutor) -> dict[str, Command]:
    found: dict[str, Command] = {}
    for usage in [*USAGES, "generate_offloaded"]:
        found[f"libraries.{usage}"] = [LIBRARIES / "usages.py", usage]
    for path in sorted((ROOT / "tests" / "corpus").glob("*/*.py")):
        for variant in ["bug", "fixed"] if path.parent.name == "races" else ["clean"]:
            found[f"corpus.{path.stem}.{variant}"] = [path, variant]
    for source in PROGRAMS:
        name = f"native.{Path(source).stem}"
        variants = [each for each in ("bug", "fixed") if f"{name}.{each}".startswith(only)]
        if variants:
            (folder / name).mkdir(exist_ok=True)
            libraries = ["streamsan"] if source.startswith("declared") else []
            built = pool.submit(building.build, source, folder / name, *libraries)
            for variant in variants:
                found[f"{name}.{variant}"] = ["--", built, variant]
    return {name: command for name, command in found.items() if name.startswith(only)}


def events(command: Command, flags: list[str], recording: Path, printer: Future[Path]) -> list[str]:
    program = [word.result() if isinstance(word, Future) else word for word in command]
    run = ["timeout", "-k5", "150", sys.executable, "-m", "streamsan", "run", "--fail-on", "none"]
    subprocess.run([*run, "--record", recording, *flags, *program], capture_output=True, check=True)
    return subprocess.check_output([printer.result(), recording], text=True).splitlines()


def without_timing(lines: list[str]) -> Counter[str]:
    """A shared tensor is freed by whichever thread lets go last, so a free loses its stack."""
    kept = (line for line in lines if not line.startswith(BY_TIMING))
    return Counter(re.sub(r"#\d+|(?<=^FreeRequested).*", "", line) for line in kept)


def compare(first: list[str], second: list[str]) -> str:
    if not first:
        return "FAIL no events"
    if first == second:
        return f"same ({len(first)} events)"
    counts = without_timing(first), without_timing(second)
    if counts[0] == counts[1]:
        return f"equivalent ({len(first)} events)"
    old, new = ([f"{n} x {line[:200]}" for line, n in sorted(each.items())] for each in counts)
    difference = list(difflib.unified_diff(old, new, "interposer", "cupti", lineterm="", n=0))
    return "\n".join(["FAIL different events", *difference[:12]])


def verdict(runs: list[Future[list[str]]]) -> str:
    try:
        return compare(*(run.result() for run in runs))
    except subprocess.CalledProcessError as error:
        return f"FAIL exit {error.returncode}: {(error.stderr or b'').decode()[-600:]}"


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--only", type=lambda text: tuple(text.split(",")), default=("",))
    parser.add_argument("--jobs", type=int, default=10)
    parser.add_argument("--keep", type=Path, help="where to leave the recordings")
    options = parser.parse_args()

    totals: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        kept = options.keep or Path(scratch)
        kept.mkdir(exist_ok=True)
        printer = pool.submit(build_printer, Path(scratch))
        commands = programs(options.only, Path(scratch), pool)

        def start(name: str) -> list[Future[list[str]]]:
            return [
                pool.submit(events, commands[name], flags, kept / f"{name}.{way}.rec", printer)
                for way, flags in WAYS.items()
            ]

        runs = {name: start(name) for name in commands}
        if not runs:
            parser.error("no program matches")
        for name, pair in runs.items():
            result = verdict(pair)
            if result.startswith("FAIL different") and "compile" in name:
                result = verdict(start(name))
            totals[result.split()[0]] += 1
            print(f"{name}: {result}", flush=True)
    print(", ".join(f"{count} {result}" for result, count in totals.most_common()))
    return 1 if totals["FAIL"] else 0


if __name__ == "__main__":
    sys.exit(main())
