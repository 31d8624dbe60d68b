"""How many samples a second `import` takes, with real stacks.

A recording of Tomcat, g++ and PostgreSQL is replayed at the pace of 16 busy CPUs, so new stacks
keep coming, and exported. That file is imported as it is, then with only the required keys, spaced
as Python writes them, and then also with only the innermost frames. The files are in the page
cache. Times include sealing and syncing, and are the best of three runs. It fails unless each store
then has the original's self times.
"""

import argparse
import json
import resource
import shutil
import tempfile
import time
from pathlib import Path

from bench.recordings import record_mix, replay
from support import Profile, retroprof
from support.table import print_header, print_row

REQUIRED = ["time", "event", "value", "pid", "tid", "cpu", "process", "thread", "cgroup", "stack"]
RUNS = 3
SHORT_DEPTH = 8
RECORDING_SECONDS = 20


def keep_required_keys(source: Path, target: Path, depth: int | None = None) -> None:
    with source.open() as lines, target.open("w") as output:
        for sample in map(json.loads, lines):
            sample["stack"] = sample["stack"][-depth:] if depth else sample["stack"]
            print(json.dumps({key: sample[key] for key in REQUIRED}), file=output)


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_import(file: Path, store: Path) -> tuple[float, float]:
    """Returns the seconds that passed, and those of CPU."""
    shutil.rmtree(store, ignore_errors=True)
    start, cpu = time.monotonic(), children_cpu_seconds()
    retroprof("import", "--store", store, file, timeout=None)
    return time.monotonic() - start, children_cpu_seconds() - cpu


def self_times(profile: Profile) -> dict[str, int]:
    totals: dict[str, int] = {}
    for row in profile.json("top", "--limit", 0)["rows"]:
        totals[row["function"]] = totals.get(row["function"], 0) + row["self"]
    return {function: total for function, total in totals.items() if total}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--recording", type=Path, help="a store to replay, in place of a new one")
    parser.add_argument("--samples", type=int, default=500_000)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        recording = options.recording or record_mix(folder / "mix", RECORDING_SECONDS)
        original = Profile(replay(recording, folder / "original", options.samples))
        files = {"As exported": folder / "whole.jsonl", "Required keys": folder / "bare.jsonl"}
        original.query("export", "--format", "jsonl", "-o", files["As exported"])
        keep_required_keys(*files.values())
        files[f"And {SHORT_DEPTH} frames"] = short = folder / "short.jsonl"
        keep_required_keys(files["Required keys"], short, SHORT_DEPTH)

        print_header("Lines", "Bytes a line", "Samples a second", "A second of CPU")
        for case, file in files.items():
            runs = [time_import(file, folder / "store") for _ in range(RUNS)]
            assert self_times(Profile(folder / "store")) == self_times(original), case
            rates = (f"{options.samples / min(times):,.0f}" for times in zip(*runs, strict=True))
            print_row(case, file.stat().st_size // options.samples, *rates)


if __name__ == "__main__":
    main()
