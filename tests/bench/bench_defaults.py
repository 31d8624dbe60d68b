"""What sampled waits and growth find at the defaults, and what they add to the cost.

usage: tests/bench/run defaults [CASE]...

convoys    A lock convoy of 15 s in each language, and a leak of 200 MB, beside the program's own
           figure. `convoys-busy` runs them beside Tomcat, PostgreSQL and a build.
mix, idle  Two daemons record the same load at once, one with the events of the first release. The
           difference of their CPU times is what the new ones add. For growth's program at each page
           fault the kernel's statistics are added, which overstate it by two readings of a clock.
ping-pong  The CPU time of a pipe ping-pong and of touching fresh pages, in alternating rounds. Also
           with a hook on context switches that does nothing, and what attaching that costs: the
           least that recording every wait for a share of the time would take.
"""

import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path

from support import Cgroup, Daemon, background, compile_c
from support.busy import kept_busy
from support.convoys import WAITERS, convoy_command, run_convoy
from support.cost import bpf_objects, bpf_statistics, process_cpu_seconds
from support.process import Command, run
from support.segments import store_size
from support.table import print_header, print_row

FIRST_RELEASE = ("--events", "cpu,disk,fault")
CONVOY_MILLISECONDS = 15_000
HOLD_MICROSECONDS = {"c": [100, 20_000], "java": [2_000], "python": [10_000]}
LEAK_MEGABYTES = 200
WARM_UP_SECONDS, SECONDS = 40, 60
IDLE_THREADS = 10_000
ROUNDS = 10


def print_finding(case: str, function: str | None, found: int, truth: int) -> None:
    print_row(case, function, f"{found / truth - 1:+.1%}")


def report_convoys(folder: Path, cgroup: Cgroup) -> None:
    print_header("Case", "First row of `top`", "Its error")
    for language, holds in HOLD_MICROSECONDS.items():
        for hold in holds:
            unit = cgroup.child(f"convoy-{language}-{hold}")
            command = convoy_command(language, CONVOY_MILLISECONDS, hold)
            with Daemon(folder / unit.path.name, cgroup) as daemon:
                time.sleep(2)
                waited = run_convoy(daemon, unit, command, "lock").waited
            flags = ["-e", "off-cpu", "--leaf", "own", "--idle", "hide", "--cgroup", unit.name]
            rows = daemon.json("top", *flags)["rows"]
            found = sum(row["self"] for row in rows if row["function"] == WAITERS[language])
            print_finding(f"{language}, held for {hold} µs", rows[0]["function"], found, waited)
    for pages in ("pages", "huge"):
        with Daemon(folder / pages, cgroup) as daemon:
            time.sleep(2)
            cgroup.child(pages).run([compile_c("leak.c"), pages, LEAK_MEGABYTES])
        first = daemon.json("top", "-e", "growth", "--app", "leak")["rows"][0]
        print_finding(f"leak of {pages}", first["function"], first["self"], LEAK_MEGABYTES << 20)


def seconds_so_far(daemon: Daemon) -> tuple[float, float]:
    """An iterator runs in the daemon's own time, so it is left out of BPF's."""
    programs = bpf_objects(daemon.process.pid, "prog").values()
    listed = run(["bpftool", "prog", "show", "name", "survey_threads"], None).stdout
    iterators = {line.partition(":")[0] for line in listed.splitlines()}
    bpf = sum(int(info["run_time_ns"]) for info in programs if info["prog_id"] not in iterators)
    return process_cpu_seconds(daemon.process.pid), bpf / 1e9


def report_cost(case: str, folder: Path, cgroup: Cgroup) -> None:
    with (
        Daemon(folder / "old", cgroup, *FIRST_RELEASE) as old,
        Daemon(folder / "new", cgroup) as new,
        bpf_statistics(),
    ):
        time.sleep(WARM_UP_SECONDS)
        before = [seconds_so_far(daemon) for daemon in (old, new)]
        time.sleep(SECONDS)
        after = [seconds_so_far(daemon) for daemon in (old, new)]
    machine = SECONDS * (os.cpu_count() or 1)
    shares = [[(after[i][j] - before[i][j]) / machine for j in (0, 1)] for i in (0, 1)]
    added = [shares[1][j] - shares[0][j] for j in (0, 1)]
    print_header("Load", "Old events", "Added in the daemon", "In BPF", "Together", "Store")
    figures = [f"{share:.3%}" for share in (sum(shares[0]), *added, sum(added))]
    print_row(case, *figures, f"{store_size(new.path) / store_size(old.path):.2f}x")


@contextmanager
def empty_hook(costs: list[int]) -> Iterator[None]:
    with background([compile_c("switch_hook.c")]) as hook:
        assert hook.stdout
        costs.append(int(hook.stdout.readline()))
        yield


def least_cpu_seconds(cgroup: Cgroup, command: Command) -> float:
    """Neighbours only ever add to it."""
    times = []
    for _ in range(5):
        before = cgroup.cpu_seconds()
        cgroup.run(command)
        times.append(cgroup.cpu_seconds() - before)
    return min(times)


def report_slowdown(folder: Path, cgroup: Cgroup) -> None:
    attach_costs: list[int] = []
    commands = {
        "ping-pong": [compile_c("waits.c"), "ping-pong", 20_000],
        "page faults": [compile_c("leak.c"), "pages", 100],
    }

    def setting(name: str) -> AbstractContextManager[object]:
        if name == "an empty hook":
            return empty_hook(attach_costs)
        return Daemon(folder / "store", cgroup, *(FIRST_RELEASE if name == "old" else ()))

    names = ["old", "the defaults", "an empty hook"]
    times: dict[tuple[str, str], list[float]] = {}
    for _ in range(ROUNDS):
        for name in random.sample(names, len(names)):
            with setting(name):
                for load, command in commands.items():
                    times.setdefault((load, name), []).append(least_cpu_seconds(cgroup, command))
    print_header("Load", "With", "Change from the old events", "Quartiles")
    for load in commands:
        for name in names[1:]:
            pairs = zip(times[load, name], times[load, "old"], strict=True)
            low, middle, high = statistics.quantiles([new / old - 1 for new, old in pairs])
            print_row(load, name, f"{middle:+.1%}", f"{low:+.1%} to {high:+.1%}")
    print(f"Attaching and detaching the hook takes {statistics.median(attach_costs) / 1e3:.0f} µs")


def report(case: str, folder: Path) -> None:
    with Cgroup() as cgroup, ExitStack() as load:
        load.enter_context(kept_busy(cgroup) if case in ("mix", "convoys-busy") else nullcontext())
        if case == "idle":
            command = [compile_c("crowd.c"), "threads", IDLE_THREADS]
            crowd = load.enter_context(cgroup.background(command))
            assert crowd.stdout and crowd.stdout.readline() == "ready\n"
        if case in ("mix", "idle"):
            report_cost(case, folder, cgroup)
        else:
            (report_slowdown if case == "ping-pong" else report_convoys)(folder, cgroup)


if __name__ == "__main__":
    for chosen in sys.argv[1:] or ["convoys", "convoys-busy", "mix", "idle", "ping-pong"]:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
            report(chosen, Path(name))
        print()
