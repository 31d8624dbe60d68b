"""A daemon's memory and descriptors over time, and whether they are flat."""

import os
from contextlib import suppress
from statistics import median

from support import Cgroup
from support.cost import MIB, bpf_total, helpers_resident_bytes, resident_bytes

Reading = dict[str, float]

# How far the median of the last quarter may lie above that of the second. The first fills caches.
ALLOWED_GROWTH = {
    "Resident, MiB": 1,
    "Helpers, MiB": 1,
    "BPF maps, MiB": 0.1,
    "Descriptors": 2,
    "Helpers' descriptors": 2,
}


def descriptors(pid: int) -> int:
    with suppress(OSError):
        return len(os.listdir(f"/proc/{pid}/fd"))
    return 0


def read_vitals(home: Cgroup, pid: int) -> Reading:
    values = [
        resident_bytes(pid) / MIB,
        helpers_resident_bytes(home, pid) / MIB,
        bpf_total(pid, "map", "memlock") / MIB,
        descriptors(pid),
        sum(descriptors(helper) for helper in home.pids() if helper != pid),
    ]
    return dict(zip(ALLOWED_GROWTH, values, strict=True))


def medians(readings: list[Reading]) -> Reading:
    return {key: median(reading[key] for reading in readings) for key in ALLOWED_GROWTH}


def check_flat(readings: list[Reading]) -> list[tuple[bool, str]]:
    quarter = max(len(readings) // 4, 1)
    early, late = medians(readings[quarter : 2 * quarter]), medians(readings[-quarter:])
    return [
        (
            late[key] <= early[key] + allowed,
            f"{key}: from {early[key]:.1f} to {late[key]:.1f}, and may grow by {allowed}",
        )
        for key, allowed in ALLOWED_GROWTH.items()
    ]
