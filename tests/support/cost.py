"""What a profiler costs: CPU time in its processes and its BPF programs, and memory."""

import ctypes
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from support.cgroup import Cgroup

MIB = 1 << 20
RESET_PEAK_RESIDENT = "5"
BPF_ENABLE_STATS = 32
SYS_BPF = {"x86_64": 321, "aarch64": 280}


@dataclass
class Cost:
    wall_seconds: float = 0
    process_seconds: float = 0
    helper_seconds: float = 0  # a part of process_seconds
    bpf_seconds: float = 0
    # Peaks, in bytes.
    resident: int = 0
    helpers_resident: int = 0
    bpf_maps: int = 0

    @property
    def cpu_seconds(self) -> float:
        return self.process_seconds + self.bpf_seconds


def mib(size: float) -> str:
    return f"{size / MIB:.1f}"


@contextmanager
def bpf_statistics() -> Iterator[None]:
    """The kernel times BPF programs for as long as this descriptor is open."""
    libc = ctypes.CDLL(None, use_errno=True)
    run_time = ctypes.c_uint32(0)
    fd = libc.syscall(SYS_BPF[os.uname().machine], BPF_ENABLE_STATS, ctypes.byref(run_time), 4)
    if fd < 0:
        raise OSError(ctypes.get_errno(), "BPF_ENABLE_STATS failed")
    try:
        yield
    finally:
        os.close(fd)


def bpf_objects(pid: int, kind: str) -> dict[str, dict[str, str]]:
    """The fdinfo of the process's BPF objects of one kind, `prog` or `map`, by their ids."""
    objects = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(OSError):
            info = dict(re.findall(r"^(\w+):\s*(\S+)", path.read_text(), re.MULTILINE))
            if f"{kind}_type" in info:
                objects[info[f"{kind}_id"]] = info
    return objects


def bpf_total(pid: int, kind: str, field: str) -> int:
    return sum(int(info[field]) for info in bpf_objects(pid, kind).values())


def bpf_seconds(pid: int) -> float:
    """The run time of the process's programs while bpf_statistics() was on."""
    return bpf_total(pid, "prog", "run_time_ns") / 1e9


def status_bytes(pid: int, field: str) -> int:
    """A size in /proc/PID/status, or 0 for a process that is gone."""
    with suppress(OSError):
        status = Path(f"/proc/{pid}/status").read_text(errors="replace")
        if found := re.search(rf"^{field}:\s+(\d+) kB", status, re.MULTILINE):
            return int(found[1]) << 10
    return 0


def resident_bytes(pid: int, field: str = "VmRSS") -> int:
    """Leaves out mapped BPF maps, which are counted as maps."""
    smaps = Path(f"/proc/{pid}/smaps").read_text(errors="replace")
    mapped = re.findall(r"bpf-map\n(?:.*\n)*?Rss: +(\d+)", smaps)
    return status_bytes(pid, field) - (sum(map(int, mapped)) << 10)


def helpers_resident_bytes(home: Cgroup, pid: int) -> int:
    return sum(status_bytes(helper, "VmRSS") for helper in home.pids() if helper != pid)


def process_cpu_seconds(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # the clock of clock_getcpuclockid()


def cpu_seconds_so_far(home: Cgroup, pid: int) -> tuple[float, float, float]:
    """In all processes of `home`, in `pid` alone, and in its BPF programs."""
    own = process_cpu_seconds(pid)
    return home.cpu_seconds(), own, bpf_seconds(pid)


@contextmanager
def measure(home: Cgroup, pid: int) -> Iterator[Cost]:
    """The cost, during the block, of the profiler `pid` and its helpers, which are all in `home`.

    The helpers' memory is polled ten times a second, so a shorter peak can be missed.
    """
    cost, done = Cost(), threading.Event()

    def poll() -> None:
        while not done.wait(0.1):
            cost.helpers_resident = max(cost.helpers_resident, helpers_resident_bytes(home, pid))

    poller = threading.Thread(target=poll)
    Path(f"/proc/{pid}/clear_refs").write_text(RESET_PEAK_RESIDENT)
    with bpf_statistics():
        start, before = time.monotonic(), cpu_seconds_so_far(home, pid)
        poller.start()
        try:
            yield cost
        finally:
            done.set()
            poller.join()
        cost.wall_seconds = time.monotonic() - start
        cost.process_seconds, own, cost.bpf_seconds = (
            now - then for now, then in zip(cpu_seconds_so_far(home, pid), before, strict=True)
        )
    cost.helper_seconds = max(cost.process_seconds - own, 0)
    cost.resident = resident_bytes(pid, "VmHWM")
    cost.bpf_maps = bpf_total(pid, "map", "memlock")


def perf_rings_bytes(pid: int) -> int:
    """The part that is not counted as resident."""
    smaps = Path(f"/proc/{pid}/smaps").read_text(errors="replace")
    rings = re.findall(r"\[perf_event\]\nSize: +(\d+).*\n(?:.*\n)*?Rss: +(\d+)", smaps)
    return sum(int(size) - int(resident) for size, resident in rings) << 10


def peak_under_cap(pid: int) -> int:
    """The most that the daemon has had of what max-memory limits, by the kernel's own peak."""
    return resident_bytes(pid, "VmHWM") + bpf_total(pid, "map", "memlock") + perf_rings_bytes(pid)
