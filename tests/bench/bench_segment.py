"""The daemon's memory with a full segment and while it is sealed, here and for 16 CPUs.

At the defaults a segment takes up to an hour to fill. Here Tomcat, PostgreSQL and a build are
sampled at a high frequency until the daemon ends the segment by itself, at its limit of nodes or
rows. More samples then wait for names than at the defaults, so resident memory errs on the high
side, most of all in the first seconds.

The ring buffer grows with the frequency, so its size is taken from a second daemon at the defaults,
which for the last row is told that there are 16 CPUs. What the kernel keeps for each CPU (some
maps, and the rings of perf events) is scaled. Workers are apart, as in the budget.
"""

import argparse
import re
import tempfile
import time
from pathlib import Path

from support import Cgroup, Daemon, Profile, compile_c
from support.busy import kept_busy
from support.cost import bpf_objects, measure, mib
from support.environment import CPUS
from support.segments import segment_flags
from support.table import print_header, print_row

BUDGET_CPUS = 16
RING_TYPES = {"27"}
PER_CPU_TYPES = {"5", "6", "10"}
# The next journal appears with its first flush, so sealing may have begun this long before.
FLUSH_SECONDS = 6


def maps_bytes(pid, types):
    maps = bpf_objects(pid, "map").values()
    return sum(int(info["memlock"]) for info in maps if info["map_type"] in types)


def perf_rings_bytes(pid):
    """The part that is not counted as resident."""
    smaps = Path(f"/proc/{pid}/smaps").read_text(errors="replace")
    rings = re.findall(r"\[perf_event\]\nSize: +(\d+).*\n(?:.*\n)*?Rss: +(\d+)", smaps)
    return sum(int(size) - int(resident) for size, resident in rings) << 10


def default_ring_bytes(cpus):
    library = compile_c("many_cpus.c", "-shared", "-fPIC", f"-DCPUS={cpus}")
    with (
        tempfile.TemporaryDirectory() as store,
        Cgroup() as empty,
        Daemon(Path(store), empty, env={"LD_PRELOAD": str(library)}) as daemon,
    ):
        return maps_bytes(daemon.process.pid, RING_TYPES)


def cost_of_a_second(daemon, home):
    assert daemon.process.poll() is None, daemon.log
    with measure(home, daemon.process.pid) as cost:
        time.sleep(1)
    return cost


def follow_first_segment(daemon, home):
    """Returns it, and the cost of each second while it was filled and while it was sealed."""
    costs, segments = [], []
    while len(segments) < 2:
        costs.append(cost_of_a_second(daemon, home))
        segments = sorted(daemon.path.glob("*.rprof"))
    filling = max(len(costs) - FLUSH_SECONDS, 1)
    while not segment_flags(segments[0]):
        costs.append(cost_of_a_second(daemon, home))
    return segments[0], costs[:filling], [*costs[filling:], cost_of_a_second(daemon, home)]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--frequency", type=int, default=10000 // CPUS)
    parser.add_argument("--span", default="1h", help="a shorter one gives a trial run")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, Cgroup() as target, Cgroup() as home:
        flags = ["--frequency", options.frequency, "--segment-span", options.span]
        with kept_busy(target), Daemon(Path(folder), target, *flags, home=home) as daemon:
            segment, before, during = follow_first_segment(daemon, home)
            costs = before + during
            pid = daemon.process.pid
            per_cpu_maps, perf_rings = maps_bytes(pid, PER_CPU_TYPES), perf_rings_bytes(pid)
            fixed_maps = costs[-1].bpf_maps - per_cpu_maps - maps_bytes(pid, RING_TYPES)
        samples = Profile(segment).json("top")["samples"]

    filled = before[-1].resident
    sealing, peak = (max(cost.resident for cost in some) for some in (during, costs))
    seconds = sum(cost.wall_seconds for cost in costs)
    print(f"The segment was sealed after {seconds:.0f} s and {samples} cpu samples.")
    print(f"The workers' peak was {mib(max(cost.helpers_resident for cost in costs))} MiB.\n")
    print_header(
        *["MiB", "Resident before sealing", "While sealing", "Peak of the run"],
        *["BPF maps", "Perf rings", "Together, while sealing", "At the peak"],
    )
    for cpus in CPUS, BUDGET_CPUS:
        maps = fixed_maps + per_cpu_maps * cpus / CPUS + default_ring_bytes(cpus)
        kernel = [maps, perf_rings * cpus / CPUS]
        totals = [sealing + sum(kernel), peak + sum(kernel)]
        print_row(f"{cpus} CPUs", *map(mib, [filled, sealing, peak, *kernel, *totals]))


if __name__ == "__main__":
    main()
