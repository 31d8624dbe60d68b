"""The daemon at a 256-CPU host's sample rate, and among crowds of processes, threads and JVMs.

Each case runs at a tenth of its size and at full size. Cost grows no faster than the load if the
growth, in brackets, is at most 10. "Arrival" is the daemon's CPU time while the load starts and
warms up; the other columns are measured after that. The benchmark `overload` goes past a cap.
"""

import argparse
import math
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from support import Cgroup, Daemon, compile_c, compile_java
from support.busy import PARTS, busy
from support.cost import MIB, Cost, measure
from support.environment import CPUS
from support.ledger import read_tallies
from support.programs import window
from support.table import print_header, print_row

WARM_UP_SECONDS = 10
SAMPLES_OF_256_CPUS = 12500
# The daemon's own time and the moments of idleness yield no samples, so the timer must run faster.
HEADROOM = 1.2
# A run that still falls short is repeated, faster by what it lacked and by this.
RETRY_MARGIN = 1.05
FOR_GOOD_MILLISECONDS = 10**9


@contextmanager
def crowd(kind, cgroup, count):
    with cgroup.background([compile_c("crowd.c"), kind, count]) as process:
        assert process.stdout.readline() == "ready\n"
        yield


@contextmanager
def jvms(cgroup, count):
    java = ["java", "-Xmx128m", "-XX:+UseSerialGC", "-cp", compile_java("Garbage.java")]
    with ExitStack() as stack:
        for _ in range(count):
            stack.enter_context(cgroup.background([*java, "Garbage", FOR_GOOD_MILLISECONDS]))
        yield


@contextmanager
def mix(cgroup, _samples):
    """Tomcat, PostgreSQL and a build, until the end of the block."""
    done = threading.Event()

    def keep_driving():
        while not done.is_set():
            drive(10)

    with (
        tempfile.TemporaryDirectory() as folder,
        busy(list(PARTS), cgroup, Path(folder)) as drive,
        ThreadPoolExecutor(1) as pool,
    ):
        driver = pool.submit(keep_driving)
        try:
            yield
        finally:
            done.set()
        driver.result()


def execs(cgroup, rate):
    return cgroup.background([compile_c("crowd.c"), "churn", rate, "true"])


# What each case starts, and its full size.
CASES = {
    "samples": (mix, SAMPLES_OF_256_CPUS),
    "processes": (lambda *place: crowd("processes", *place), 5000),
    "threads": (lambda *place: crowd("threads", *place), 10000),
    "execs": (execs, 500),
    "jvms": (jvms, 20),
}


@dataclass
class Result:
    arrival_seconds: float
    cost: Cost
    rate: float
    lost: int


def run_case(case, size, seconds, headroom=HEADROOM):
    flags = ["--frequency", math.ceil(size * headroom / CPUS)] if case == "samples" else []
    with tempfile.TemporaryDirectory() as folder, Cgroup() as target, Cgroup() as home:
        with Daemon(Path(folder) / "store", target, *flags, home=home) as daemon:
            started = home.cpu_seconds()
            with CASES[case][0](target, size):
                time.sleep(WARM_UP_SECONDS)
                arrival, since = home.cpu_seconds() - started, time.time()
                with measure(home, daemon.process.pid) as cost:
                    time.sleep(seconds)
        rate = daemon.json("top", *window(since, since + seconds))["samples"] / seconds
        return Result(arrival, cost, rate, sum(read_tallies(daemon).lost.values()))


def print_result(title, result, tenth=None):
    def growth(amount):
        return f" ({amount(result) / amount(tenth):.1f}x)" if tenth else ""

    def memory(of):
        return of.cost.resident + of.cost.bpf_maps

    cost = result.cost
    print_row(
        title,
        round(result.rate),
        f"{result.arrival_seconds:.2f}" + growth(lambda of: of.arrival_seconds),
        f"{cost.bpf_seconds / cost.wall_seconds:.3%}",
        f"{cost.process_seconds / cost.wall_seconds:.3%}",
        f"{cost.cpu_seconds / cost.wall_seconds:.3%}" + growth(lambda of: of.cost.cpu_seconds),
        f"{memory(result) / MIB:.1f}" + growth(memory),
        result.lost,
    )


def report_growth(case, seconds):
    """Returns whether the load was delivered."""
    size = CASES[case][1]
    tenth = run_case(case, size // 10, seconds)
    print_result(f"{size // 10} {case}", tenth)
    full = run_case(case, size, seconds)
    if case == "samples" and size / 2 < full.rate < size:
        full = run_case(case, size, seconds, HEADROOM * size / full.rate * RETRY_MARGIN)
    print_result(f"{size} {case}", full, tenth)
    return case != "samples" or full.rate >= size


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()

    print_header(
        *["Case", "Samples a second", "Arrival, s", "BPF, of a core", "Daemon, of a core"],
        *["Together", "MiB", "Lost"],
    )
    delivered = [report_growth(case, options.seconds) for case in options.cases]
    if not all(delivered):
        sys.exit(f"Under {SAMPLES_OF_256_CPUS} samples a second were taken: is the machine quiet?")


if __name__ == "__main__":
    main()
