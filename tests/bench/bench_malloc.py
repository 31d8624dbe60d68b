"""What `record -e malloc` costs a program that does nothing but allocate, beside async-profiler.

usage: tests/bench/run malloc

Each round of the workload makes 10 allocations and 4 frees. The time is the least of five batches.
"""

import subprocess
import tempfile
import time
from pathlib import Path

from support import RETROPROF, Profile, background, compile_c
from support.amounts import printed_amounts
from support.java import async_profiler_library
from support.process import Command, ask
from support.table import print_header, print_row

BATCHES, REQUESTS, CALLS_PER_REQUEST = 5, 10, 14_000


def nanoseconds_per_call(prefix: Command) -> tuple[float, dict[str, int]]:
    """Also what the workload says that it asked for."""
    command = [*prefix, compile_c("leak.c"), "serve"]
    with background(command, bufsize=1, stderr=subprocess.DEVNULL) as server:
        times = []
        for _ in range(BATCHES):
            start = time.monotonic_ns()
            for _ in range(REQUESTS):
                ask(server, "")
            times.append(time.monotonic_ns() - start)
        truth = printed_amounts("\n".join(server.communicate()[0].splitlines()[-5:]))
    return min(times) / REQUESTS / CALLS_PER_REQUEST, truth


def main(folder: Path) -> None:
    ours = Profile(folder / "malloc.rprof")
    peer = ["env", f"LD_PRELOAD={async_profiler_library(folder)}"]
    profilers: dict[str, Command] = {
        "None": [],
        "retroprof": [RETROPROF, "record", "-e", "malloc", "-o", ours.path, "--"],
        "async-profiler, `nativemem`": [
            *peer,
            f"ASPROF_COMMAND=start,nativemem,file={folder}/1.jfr",
        ],
        "async-profiler, `nativemem=512k`": [
            *peer,
            f"ASPROF_COMMAND=start,nativemem=512k,file={folder}/2.jfr",
        ],
    }
    print_header("Profiler", "ns a call", "Slowdown")
    results = {name: nanoseconds_per_call(prefix) for name, prefix in profilers.items()}
    for name, (cost, _) in results.items():
        print_row(name, f"{cost:,.0f}", f"{cost / results['None'][0]:.1f}x")

    leaks = {name: size for name, size in results["retroprof"][1].items() if name != "churn"}
    rows = ours.json("top", "-e", "malloc", "--label", "freed=no")["rows"]
    found = {row["function"]: row["self"] for row in rows}
    worst = max(abs(found[name] / size - 1) for name, size in leaks.items())
    print(f"\nThe unfreed bytes of each of {len(leaks)} functions are within {worst:.1%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
