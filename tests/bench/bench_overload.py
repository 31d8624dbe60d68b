"""Past a cap: the daemon is stopped until its ring overflows. It must count that, and recover.

Every CPU runs a stack of 500 frames, beside 500 short processes a second. One more program starts
while the ring is full, so that the daemon misses its start and has to find it afterwards.
"""

import signal
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support import Cgroup, Daemon, compile_c, wait_for
from support.cost import bpf_total, mib, resident_bytes
from support.environment import CPUS
from support.ledger import POINT_EVENTS, count_rows, read_tallies
from support.programs import window
from support.stacks import CHAIN, calls_through
from support.table import print_checks, print_header, print_row
from support.workloads import FOR_GOOD_MILLISECONDS

FREQUENCY = 999
DEPTH = 500
BYTES_A_FRAME = 8
PHASE_SECONDS = 4


def overload(daemon, cgroup, stack):
    """Returns each phase's times and resident memory, and the loss before the last phase."""
    phases, pid = {}, daemon.process.pid

    @contextmanager
    def phase(title):
        since = time.time()
        yield
        time.sleep(PHASE_SECONDS)
        phases[title] = (since, time.time(), resident_bytes(pid))

    def start(source, *arguments):
        stack.enter_context(cgroup.background([compile_c(source), *arguments]))

    with phase("Starting"):
        start("crowd.c", "churn", 500, "true")
        for _ in range(CPUS):
            start("shapes.c", "deep", FOR_GOOD_MILLISECONDS, DEPTH)
    with phase("Before"):
        # The ring is one of the maps, so this many seconds of samples are more than it holds.
        seconds_to_fill = bpf_total(pid, "map", "memlock") / (FREQUENCY * DEPTH * BYTES_A_FRAME)
    with phase("Stopped"):
        daemon.process.send_signal(signal.SIGSTOP)
        stack.callback(daemon.process.send_signal, signal.SIGCONT)
        cgroup.await_cpu(seconds_to_fill)
        start("chain.c", FOR_GOOD_MILLISECONDS)
    with phase("Catching up"):
        daemon.process.send_signal(signal.SIGCONT)
        wait_for(lambda: read_tallies(daemon).lost, "the loss to be counted")
    with phase("After"):
        shed = sum(read_tallies(daemon).lost.values())
    return phases, shed


def report(daemon, phases, shed):
    print_header("Phase", "Seconds", "Samples stored a second", "Whole stacks", "Resident, MiB")
    for title, (since, until, resident) in phases.items():
        status = daemon.json("status", *window(since, until))
        rate, whole = status["samples"] / (until - since), status["quality"]["whole_stacks"]
        print_row(title, round(until - since), round(rate), f"{whole:.1%}", mib(resident))

    tallies = read_tallies(daemon)
    lost, rows = sum(tallies.lost.values()), sum(count_rows(daemon, e) for e in POINT_EVENTS)
    late = daemon.stacks("--process", "chain", *window(*phases["After"][:2]))
    whole = sum(stack[0] == "_start" and calls_through(stack, CHAIN) for stack in late)
    print(f"\n{tallies.lost | tallies.missed}")
    return [
        (tallies.taken == rows + lost, f"{tallies.taken} taken = {rows} rows + {lost} lost"),
        (lost == shed, f"{lost - shed} lost after catching up"),
        (0 < whole == len(late), f"the missed program has {whole} of {len(late)} stacks whole"),
    ]


def main():
    with tempfile.TemporaryDirectory() as folder, Cgroup() as cgroup:
        # Only these events' rows can be counted against the samples taken.
        flags = ["--frequency", FREQUENCY, "--events", ",".join(POINT_EVENTS)]
        with Daemon(Path(folder), cgroup, *flags) as daemon, ExitStack() as stack:
            phases, shed = overload(daemon, cgroup, stack)
        checks = report(daemon, phases, shed)
    sys.exit(not print_checks(checks))


if __name__ == "__main__":
    main()
