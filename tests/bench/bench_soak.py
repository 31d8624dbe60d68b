"""An hour of churn: fails unless memory is flat, both caps hold and no sample is unaccounted.

Two daemons watch the same cgroup, with short segments and a small cap. One records every event. As
a wait is stored as a varying number of rows, the other records all but waits: its rows, in every
segment that it ever wrote, must equal the samples that the kernel took less those counted as lost.
It also has a cap on its memory that is hardly more than it needs.

Flat means that the median of the last quarter of the run is no more than a little above that of
the second. Caches take some minutes to fill, so a short run can fail that.
"""

import argparse
import os
import shutil
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from bench.soak.churn import SECONDS_BETWEEN_LOOKS, churn, operator_chores, workload_chores
from bench.soak.runtimes import check_runtimes, runtime_chores
from bench.soak.store_watch import StoreWatch
from bench.soak.vitals import ALLOWED_GROWTH, check_flat, medians, read_vitals
from support import Cgroup, Daemon
from support.cost import MIB, mib, peak_under_cap
from support.ledger import POINT_EVENTS, count_rows, read_tallies
from support.table import print_checks, print_header, print_row

NO_WAITS = [*POINT_EVENTS, "growth"]
EVENTS = {"all": [*NO_WAITS, "off-cpu", "lock"], "no waits": NO_WAITS}
MAX_MEMORY = {"all": 64 * MIB, "no waits": 50 * MIB}
MAX_SIZE = 1 << 20  # with every runtime, the names in one segment can take a tenth of that
FLAGS = ["--frequency", 199, "--segment-span", "5s", "--max-size", MAX_SIZE]
# On a loaded machine the churn must starve neither the stores' rewrites nor the looks at them.
CHURN_NICENESS, OBSERVER_NICENESS = 10, -10
TABLE_STEPS = 12
# Sealing, thinning and deletion must each happen this often, or the run has shown too little.
SECONDS_A_FATE = 300


class Subject:
    """A daemon under observation."""

    def __init__(self, stack, name, target, folder):
        folder.mkdir()
        self.name, self.config, self.readings = name, folder / "retroprof.conf", []
        self.config.touch()
        self.peak_memory = 0
        self.home = stack.enter_context(Cgroup())
        daemon = Daemon(
            *(folder / "store", target, *FLAGS, "--events", ",".join(EVENTS[name])),
            *("--max-memory", MAX_MEMORY[name]),
            config=self.config,
            env={"CACHE_DIRECTORY": str(folder)},
            home=self.home,
        )
        self.daemon = stack.enter_context(daemon)
        self.watch = StoreWatch(daemon.path, folder / "history")

    def take_reading(self):
        assert self.daemon.process.poll() is None, f"retroprofd ended:\n{self.daemon.log}"
        self.readings.append(read_vitals(self.home, self.daemon.process.pid))

    def print_step(self, second, step):
        vitals = (f"{value:.1f}" for value in medians(self.readings[-step:]).values())
        print_row(self.name, second, *vitals, self.watch.size >> 10, *self.watch.fates().values())


def set_niceness(value):
    """Of this thread, and of the threads and processes that it starts from now on."""
    os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), value)


def look_at_stores(subjects):
    for subject in subjects:
        subject.watch.look()


def observe(subjects, go_on, seconds):
    print_header("Events", "Second", *ALLOWED_GROWTH, "Store, KiB", "Sealed", "Thinned", "Deleted")
    start, step = time.monotonic(), max(seconds // TABLE_STEPS, 1)
    set_niceness(OBSERVER_NICENESS)
    last = 0
    while last < seconds:
        go_on(SECONDS_BETWEEN_LOOKS)
        second = int(time.monotonic() - start)
        for subject in subjects:
            if second > last:
                subject.take_reading()
            if second // step > last // step:
                subject.print_step(second, step)
        last = second


def check_store(watch, seconds):
    yield watch.peak_size <= MAX_SIZE, f"at most {watch.peak_size} bytes, of a cap of {MAX_SIZE}"
    fates = watch.fates()
    yield min(fates.values()) >= seconds // SECONDS_A_FATE, f"segments: {fates}"
    # Segments that came and went while this script was starved would spoil the ledger.
    gaps = watch.history.json("status")["gaps"]
    yield not gaps, f"gaps in the segments that were seen: {gaps}"
    verify = watch.history.query("verify", status=None)
    yield verify.returncode == 0, f"verify: {(verify.stdout + verify.stderr).strip()}"


def check_memory(subject):
    peak, cap = subject.peak_memory, MAX_MEMORY[subject.name]
    tallies = subject.watch.history.json("status")["tallies"]
    given_up = {name: times for name, times in tallies.items() if name.startswith("memory.")}
    yield peak <= cap, f"at most {mib(peak)} MiB with BPF maps, of a cap of {mib(cap)} {given_up}"


def check_ledger(history, events):
    tallies = read_tallies(history)
    lost = sum(tallies.lost.values())
    yield (
        tallies.taken == tallies.stored + lost,
        f"{tallies.taken} taken, {tallies.stored} tallied as stored, {lost} lost"
        f" {tallies.lost | tallies.missed}",
    )
    rows = {event: count_rows(history, event) for event in events}
    yield all(rows.values()), f"rows of each event: {rows}"
    if events == NO_WAITS:
        total = sum(rows.values())
        yield tallies.taken == total + lost, f"{tallies.taken} taken = {total} rows + {lost} lost"
    else:
        total = sum(rows.values()) - rows["lock"]  # which off-cpu has too
        yield tallies.taken <= total + lost, f"{tallies.taken} taken <= {total} rows + {lost} lost"


def judge(subject, seconds):
    checks = [
        *check_flat(subject.readings),
        *check_memory(subject),
        *check_runtimes(subject.watch.history),
        *check_store(subject.watch, seconds),
        *check_ledger(subject.watch.history, EVENTS[subject.name]),
    ]
    print(f"\nEvents: {subject.name}")
    return print_checks(checks)


def soak(folder, seconds):
    with ExitStack() as stack:
        target = stack.enter_context(Cgroup())
        subjects = [Subject(stack, name, target, folder / name) for name in EVENTS]
        chores = workload_chores(target, folder) + runtime_chores(target)
        for subject in subjects:
            chores += operator_chores(subject.daemon, subject.config)
        set_niceness(CHURN_NICENESS)
        with churn(target, chores, partial(look_at_stores, subjects)) as go_on:
            observe(subjects, go_on, seconds)
        for subject in subjects:
            subject.peak_memory = peak_under_cap(subject.daemon.process.pid)
        print(f"\nThe churn used {target.cpu_seconds() / seconds:.0%} of a core.")
    look_at_stores(subjects)
    for subject in subjects:
        subject.config.with_name("log").write_text(subject.daemon.log)
    return [judge(subject, seconds) for subject in subjects]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=int, default=3600)
    options = parser.parse_args()
    if options.seconds < 20:
        parser.error("--seconds must be 20 or more, for every kind of churn to happen")
    # Not in /tmp, which may have no disk below it.
    folder = Path(tempfile.mkdtemp(prefix="retroprof-soak-", dir="/var/tmp"))
    if not all(soak(folder, options.seconds)):
        sys.exit(f"The soak failed. The stores, their histories and the logs are in {folder}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
