"""The daemon's memory while its segments grow as large as its default cap allows, and are sealed.

At the defaults 16 busy CPUs need 40 minutes to fill a segment. So Tomcat, PostgreSQL and a build
are first sampled at the rate of 256 CPUs. Then they are frozen for most of the time, which leaves
the rate of 16 CPUs, and after a minute of that the last segment is sealed. The default cap leaves
the same room beside the maps at this frequency as on 16 CPUs.

The ring buffer grows with the frequency, so its size is taken from a second daemon at the defaults,
which for the last row is told that there are 16 CPUs. What the kernel keeps for each CPU (some
maps, and the rings of perf events) is scaled. The daemon's other processes are apart: the workers,
as in the budget, and with them the opener and the dispatcher.
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import Cgroup, Daemon, compile_c
from support.busy import kept_busy
from support.cost import bpf_objects, measure, mib, perf_rings_bytes
from support.environment import CPUS
from support.ledger import read_tallies
from support.table import print_header, print_row

BUDGET_CPUS = 16
RING_TYPES = {"27"}
PER_CPU_TYPES = {"5", "6", "10"}
FILLING_RATE, BUDGET_RATE = 14400, BUDGET_CPUS * 49
# Without a cap, this load reaches a segment's 500,000 nodes after 1.8 to 2 million samples.
SAMPLES = 2_000_000
PACED_SECONDS = 60
PACING_PERIOD = 0.01


def maps_bytes(pid, types):
    maps = bpf_objects(pid, "map").values()
    return sum(int(info["memlock"]) for info in maps if info["map_type"] in types)


def default_ring_bytes(cpus):
    library = compile_c("many_cpus.c", "-shared", "-fPIC", f"-DCPUS={cpus}")
    with (
        tempfile.TemporaryDirectory() as store,
        Cgroup() as empty,
        Daemon(Path(store), empty, env={"LD_PRELOAD": str(library)}) as daemon,
    ):
        return maps_bytes(daemon.process.pid, RING_TYPES)


def fill(daemon, samples):
    """Returns how many were stored in the end."""
    time.sleep(5)  # for the first flush
    while (stored := read_tallies(daemon).stored) < samples:
        assert daemon.process.poll() is None, daemon.log
        time.sleep(2)
    return stored


def pace(target, done):
    """Grants the load the CPU time that yields the budget's rate."""
    freeze, cpus = target.path / "cgroup.freeze", CPUS * BUDGET_RATE / FILLING_RATE
    start, used = time.monotonic(), target.cpu_seconds()
    try:
        while not done():
            is_ahead = target.cpu_seconds() - used > (time.monotonic() - start) * cpus
            freeze.write_text("1" if is_ahead else "0")
            time.sleep(PACING_PERIOD)
    finally:
        freeze.write_text("0")


def pace_for(target, seconds):
    end = time.monotonic() + seconds
    pace(target, lambda: time.monotonic() > end)


def follow_segment(daemon, target, home, samples):
    """Returns the costs of filling it, of recording at the budget's rate, and of sealing it."""
    pid = daemon.process.pid
    with measure(home, pid) as filling:
        filled = fill(daemon, samples)
    taken = read_tallies(daemon).taken
    with measure(home, pid) as paced:
        pace_for(target, PACED_SECONDS)
    rate = (read_tallies(daemon).taken - taken) / paced.wall_seconds
    with measure(home, pid) as sealing, ThreadPoolExecutor(1) as pool:
        sealed = pool.submit(daemon.seal)
        pace(target, sealed.done)
    sealed.result()

    tallies = read_tallies(daemon)
    busy = (filling.process_seconds + sealing.process_seconds) / filling.wall_seconds
    print(f"{tallies.stored} samples were stored, and {sum(tallies.lost.values())} lost.")
    print(f"Filling ran at {filled / filling.wall_seconds:.0f} samples a second.")
    print(f"With its warm-up and the sealing, the daemon took {busy:.1%} of a core for that.")
    print(f"The rest ran at {rate:.0f} samples a second.")
    print(f"The workers' peak was {mib(filling.helpers_resident)} MiB.")
    status = daemon.json("status")
    sums = len(list(daemon.path.glob("*.sum")))
    print(f"It made {status['store']['segments']} segments and {sums} sums.")
    print(status["notes"].get("memory", "The cap was not reached."))
    return filling, paced, sealing


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--samples", type=int, default=SAMPLES)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, Cgroup() as target, Cgroup() as home:
        store, config = Path(folder) / "store", Path(folder) / "retroprof.conf"
        config.touch()
        flags = ["--frequency", FILLING_RATE // CPUS]
        with kept_busy(target), Daemon(store, target, *flags, config=config, home=home) as daemon:
            costs = follow_segment(daemon, target, home, options.samples)
            pid = daemon.process.pid
            per_cpu_maps, perf_rings = maps_bytes(pid, PER_CPU_TYPES), perf_rings_bytes(pid)
            fixed_maps = costs[-1].bpf_maps - per_cpu_maps - maps_bytes(pid, RING_TYPES)

    filling, paced, sealing = (cost.resident for cost in costs)
    print_header(
        *["Peaks, MiB", "Resident while filling", "At the rate of 16 CPUs", "While sealing"],
        *["BPF maps", "Perf rings", "Together, at most"],
    )
    for cpus in CPUS, BUDGET_CPUS:
        maps = fixed_maps + per_cpu_maps * cpus / CPUS + default_ring_bytes(cpus)
        kernel = [maps, perf_rings * cpus / CPUS]
        together = max(filling, paced, sealing) + sum(kernel)
        print_row(f"{cpus} CPUs", *map(mib, [filling, paced, sealing, *kernel, together]))


if __name__ == "__main__":
    main()
