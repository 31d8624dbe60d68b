"""How much each event slows its worst case, beside offcputime and async-profiler.

usage: tests/bench/run events [ROUNDS [CASE]...]

Each round runs a case without a profiler and under each profiler, in a shuffled order. "Slowdown"
is the change in the time that the same work takes. "CPU" is the change in the workload's CPU time,
which holds that of the BPF programs and of an agent. Each is the median over the rounds, with the
quartiles in brackets. "Daemon" is the CPU time of retroprofd's own processes as a share of the
workload's.

"In BPF" is the programs' run time by the kernel's statistics, as such a share, from one more run.
It leaves out the kernel's way to them, but a noisy machine hardly moves it; with 0 rounds it is all
that is measured. The case `idle` measures the store.
"""

import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from support import Cgroup, Daemon, compile_c, compile_java, require_tool, wait_for
from support.cost import bpf_seconds, bpf_statistics
from support.java import async_profiler_library
from support.loads import LOADS
from support.process import Command, background, run
from support.segments import store_size
from support.table import print_header, print_row

WITHOUT_WAITS = "cpu,disk,fault"
OFFCPUTIME = "offcputime"
SERVER_SECONDS = 4
# A new daemon samples finely for its first ten seconds.
SETTLING_SECONDS = 11
IDLE_THREADS = 10_000
IDLE_SECONDS = 20


@dataclass
class Run:
    """Seconds for one unit of work: elapsed, and then of CPU."""

    elapsed: float
    workload: float
    daemon: float = 0
    bpf: float = 0


# Does the work once under a profiler: our list of events, a peer, or "" for none.
Trial = Callable[[str], Run]
# The CPU seconds so far of the daemon's processes and of its BPF programs.
Meter = Callable[[], tuple[float, float]]


@contextmanager
def our_daemon(cgroup: Cgroup, folder: Path, events: str) -> Iterator[Meter]:
    with (
        Cgroup() as home,
        Daemon(folder / "store", cgroup, "--events", events, home=home) as daemon,
    ):
        pid = daemon.process.pid
        yield lambda: (home.cpu_seconds(), bpf_seconds(pid))


def no_meter() -> tuple[float, float]:
    return 0, 0


def cost_since(before: tuple[float, float], meter: Meter) -> tuple[float, float]:
    daemon, bpf = meter()
    return daemon - before[0], bpf - before[1]


@contextmanager
def offcputime(pid: int) -> Iterator[None]:
    command = [require_tool(OFFCPUTIME), "-p", pid]
    with background(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as peer:
        descriptors = Path(f"/proc/{peer.pid}/fd")
        wait_for(lambda: any("link" in os.readlink(fd) for fd in descriptors.iterdir()), "its hook")
        yield
        peer.send_signal(signal.SIGINT)


def is_ours(profiler: str) -> bool:
    return profiler not in ("", OFFCPUTIME) and not profiler.startswith("async-profiler")


@contextmanager
def command_trial(folder: Path, command: Command, text: str = "") -> Iterator[Trial]:
    def trial(profiler: str) -> Run:
        environment = dict(os.environ)
        if event := profiler.partition("async-profiler ")[2]:
            options = f"start,event={event},collapsed,file={folder}/peer.txt"
            environment["JAVA_TOOL_OPTIONS"] = f"-agentpath:{library}={options}"
        gated = ["sh", "-c", 'read -r _ && exec "$@"', "sh", *command]
        with ExitStack() as stack:
            cgroup = stack.enter_context(Cgroup())
            process = stack.enter_context(
                cgroup.background(gated, env=environment, stderr=subprocess.DEVNULL)
            )
            meter: Meter = no_meter
            if is_ours(profiler):
                meter = stack.enter_context(our_daemon(cgroup, folder, profiler))
            elif profiler == OFFCPUTIME:
                stack.enter_context(offcputime(process.pid))
            before, start = meter(), time.monotonic()
            process.communicate("\n" + text)
            elapsed = time.monotonic() - start
            assert process.returncode == 0, command
            return Run(elapsed, cgroup.cpu_seconds(), *cost_since(before, meter))

    library = async_profiler_library(folder)
    yield trial


@contextmanager
def server_trial(folder: Path, load: str) -> Iterator[Trial]:
    def trial(profiler: str) -> Run:
        with our_daemon(cgroup, folder, profiler) if profiler else nullcontext(no_meter) as meter:
            drive(SETTLING_SECONDS if profiler else 1)
            workload, before = cgroup.cpu_seconds(), meter()
            rate = drive(SERVER_SECONDS)
            daemon, bpf = cost_since(before, meter)
            used = cgroup.cpu_seconds() - workload
            return Run(1 / rate, used / rate, daemon / rate, bpf / rate)

    with Cgroup() as cgroup, LOADS[load](cgroup, folder) as drive:
        yield trial


def disk_trial(folder: Path, step: str) -> AbstractContextManager[Trial]:
    command = [compile_c("disk.c"), folder / "data"]
    run([*command, "write:16:1024"])
    return command_trial(folder, [*command, step])


def java(name: str, *arguments: object) -> Command:
    return ["java", "-XX:+UseSerialGC", "-cp", compile_java(f"{name}.java"), name, *arguments]


CASES: dict[str, tuple[Callable[[Path], AbstractContextManager[Trial]], list[str]]] = {
    "ping-pong": (
        lambda folder: command_trial(folder, [compile_c("waits.c"), "ping-pong", 100_000]),
        [WITHOUT_WAITS, "off-cpu", "lock", OFFCPUTIME],
    ),
    "contention": (
        lambda folder: command_trial(folder, ["taskset", "1", *java("Contention", 200_000)]),
        ["lock", "async-profiler lock"],
    ),
    "reads": (lambda folder: disk_trial(folder, "read:10000:4"), [WITHOUT_WAITS]),
    "faults": (lambda folder: disk_trial(folder, "fault:10000"), [WITHOUT_WAITS]),
    "allocation": (
        lambda folder: command_trial(folder, java("Allocations"), "5000000\n"),
        ["alloc", "async-profiler alloc"],
    ),
    "postgresql": (lambda folder: server_trial(folder, "postgresql"), [WITHOUT_WAITS, "off-cpu"]),
    "tomcat": (lambda folder: server_trial(folder, "tomcat"), [WITHOUT_WAITS, "off-cpu"]),
}


def quartiles(changes: list[float]) -> str:
    if len(changes) < 2:
        return ""
    low, median, high = statistics.quantiles(changes, method="inclusive")
    return f"{median:+.1%} ({low:+.1%} to {high:+.1%})"


def report(case: str, rounds: int, folder: Path) -> None:
    prepare, profilers = CASES[case]
    generator = random.Random(1)
    with prepare(folder) as trial:
        orders = [generator.sample(["", *profilers], len(profilers) + 1) for _ in range(rounds)]
        results = [{profiler: trial(profiler) for profiler in order} for order in orders]
        with bpf_statistics():
            timed = {profiler: trial(profiler) for profiler in filter(is_ours, profilers)}
    for profiler in profilers:
        changes = (
            quartiles([runs[profiler].elapsed / runs[""].elapsed - 1 for runs in results]),
            quartiles([runs[profiler].workload / runs[""].workload - 1 for runs in results]),
        )
        if ours := timed.get(profiler):
            shares = (f"{part / ours.workload:.1%}" for part in (ours.bpf, ours.daemon))
            print_row(case, f"retroprof {profiler}", *changes, *shares)
        elif results:
            print_row(case, profiler, *changes, "", "")


def idle_growth(store: Path, events: str) -> tuple[int, float]:
    """A sealed segment's size, and how many bytes a second it grew by once all were seen."""

    command = [compile_c("waits.c"), "stuck", IDLE_THREADS]
    with Cgroup() as cgroup, cgroup.background(command) as process:
        assert process.stdout and process.stdout.readline() == "stuck\n"
        with Daemon(store, cgroup, "--events", events) as daemon:
            if "off-cpu" in events:
                wait_for(lambda: len(daemon.samples("-e", "off-cpu")) >= IDLE_THREADS, "all waits")
            start = store_size(store)
            time.sleep(IDLE_SECONDS)
            growth = (store_size(store) - start) / IDLE_SECONDS
    return store_size(store), growth


def report_idle(folder: Path) -> None:
    base_size, base_growth = idle_growth(folder / "without", "cpu")
    size, growth = idle_growth(folder / "with", "cpu,off-cpu")
    daily = 24 * (size - base_size) + 86400 * max(growth - base_growth, 0)
    print(
        f"\n{IDLE_THREADS} idle threads add {size - base_size} bytes to each hour's segment and"
        f" {growth - base_growth:.1f} bytes a second: {daily / 1e6:.2f} MB a day"
    )


if __name__ == "__main__":
    print_header("Case", "Profiler", "Slowdown", "CPU", "In BPF", "Daemon")
    for chosen in sys.argv[2:] or [*CASES, "idle"]:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
            if chosen == "idle":
                report_idle(Path(name))
            else:
                report(chosen, int(sys.argv[1]) if len(sys.argv) > 1 else 11, Path(name))
