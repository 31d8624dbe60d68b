"""The daemon at a 256-CPU host's sample rate, and among crowds of processes, threads and JVMs.

Each case runs at a tenth of its size and at full size. Cost grows no faster than the load if the
growth, in brackets, is at most 10. "Arrival" is the daemon's CPU time while the load starts and
warms up. Rates, CPU and memory are measured after that; the counts of lost samples, incomplete
stacks and missed side events are of the whole run. It fails if a sample is lost, or if the timer
cannot be made to deliver 12,500 a second. The benchmark `overload` goes past a cap.

The segment is young here and none is sealed: `segment` has the cost over the life of one. MiB is
the daemon's resident memory and its maps, without its other processes.
"""

import argparse
import math
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from support import Cgroup, Daemon, compile_c, compile_java
from support.busy import kept_busy
from support.cost import Cost, measure, mib
from support.environment import CPUS
from support.ledger import Tallies, read_tallies
from support.programs import window
from support.table import print_checks, print_header, print_row
from support.workloads import FOR_GOOD_MILLISECONDS

WARM_UP_SECONDS = 10
SAMPLES_OF_256_CPUS = 12500
# The daemon's own time and the moments of idleness yield no samples, so the timer must run faster.
HEADROOM = 1.2
# A run that still falls short is repeated, faster by what it lacked and by this.
RETRY_MARGIN = 1.05
MAX_FREQUENCY = 20000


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


def execs(cgroup, rate):
    return cgroup.background([compile_c("crowd.c"), "churn", rate, "true"])


# What each case starts, and its full size.
CASES = {
    "samples": (lambda cgroup, _size: kept_busy(cgroup), SAMPLES_OF_256_CPUS),
    "processes": (lambda *place: crowd("processes", *place), 5000),
    "threads": (lambda *place: crowd("threads", *place), 10000),
    "execs": (execs, 500),
    "jvms": (jvms, 20),
}


@dataclass
class Result:
    title: str
    arrival_seconds: float
    cost: Cost
    rate: float
    tallies: Tallies


def run_case(case, size, seconds, frequency=None):
    flags = ["--frequency", frequency] if frequency else []
    title = f"{size} {case}" + (f", at {frequency} Hz" if frequency else "")
    with tempfile.TemporaryDirectory() as folder, Cgroup() as target, Cgroup() as home:
        with Daemon(Path(folder) / "store", target, *flags, home=home) as daemon:
            started = home.cpu_seconds()
            with CASES[case][0](target, size):
                time.sleep(WARM_UP_SECONDS)
                arrival, since = home.cpu_seconds() - started, time.time()
                with measure(home, daemon.process.pid) as cost:
                    time.sleep(seconds)
        rate = daemon.json("top", *window(since, since + seconds))["samples"] / seconds
        return Result(title, arrival, cost, rate, read_tallies(daemon))


def print_result(result, tenth=None):
    def growth(amount):
        return f" ({amount(result) / amount(tenth):.1f}x)" if tenth else ""

    def memory(of):
        return of.cost.resident + of.cost.bpf_maps

    cost, tallies = result.cost, result.tallies
    print_row(
        result.title,
        round(result.rate),
        f"{result.arrival_seconds:.2f}" + growth(lambda of: of.arrival_seconds),
        f"{cost.bpf_seconds / cost.wall_seconds:.3%}",
        f"{cost.process_seconds / cost.wall_seconds:.3%}",
        f"{cost.cpu_seconds / cost.wall_seconds:.3%}" + growth(lambda of: of.cost.cpu_seconds),
        mib(memory(result)) + growth(memory),
        sum(tallies.lost.values()),
        f"{sum(tallies.incomplete.values())} of {tallies.stored}",
        sum(tallies.missed.values()),
    )


def runs_of(case, size, seconds):
    """One run. For samples, as many as it takes to reach the rate or the highest frequency."""
    if case != "samples":
        yield run_case(case, size, seconds)
        return
    wanted = size * HEADROOM / CPUS
    while True:
        frequency = min(math.ceil(wanted), MAX_FREQUENCY)
        result = run_case(case, size, seconds, frequency)
        yield result
        if result.rate >= size or frequency == MAX_FREQUENCY:
            return
        wanted = frequency * size / max(result.rate, 1) * RETRY_MARGIN


def report_growth(case, seconds):
    """Returns every run; the last is the one at full size."""
    size, results = CASES[case][1], []
    for tenth in runs_of(case, size // 10, seconds):
        print_result(tenth)
        results.append(tenth)
    for full in runs_of(case, size, seconds):
        print_result(full, tenth)
        results.append(full)
    return results


def checks_of(case, results):
    for result in results:
        tallies = result.tallies
        reasons = tallies.lost | tallies.incomplete | tallies.missed
        yield (
            tallies.taken == tallies.stored and not any(tallies.lost.values()),
            f"{result.title}: {tallies.stored} of {tallies.taken} samples stored {reasons}",
        )
    if case == "samples":
        rate = results[-1].rate
        yield rate >= SAMPLES_OF_256_CPUS, f"{rate:.0f} samples a second were delivered"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()

    print_header(
        *["Case", "Samples a second", "Arrival, s", "BPF, of a core", "Daemon, of a core"],
        *["Together", "MiB", "Lost", "Incomplete", "Missed"],
    )
    checks = [
        check
        for case in options.cases
        for check in checks_of(case, report_growth(case, options.seconds))
    ]
    print()
    sys.exit(not print_checks(checks))


if __name__ == "__main__":
    main()
