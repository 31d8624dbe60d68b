"""Time and memory of reports on a large store, and on one recording beside perf and pprof.

The store replays a real recording of the mix of bench_disk.py, so it gains new stacks at that
recording's rate (see replay.c). Times are the best of several runs, with the files cached.
With --beside, another release's command answers the same questions on the smaller store.
"""

import argparse
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from bench.recordings import REPLAY_CPUS, REPLAY_RATE, REPLAY_START, record_mix, replay
from support import RETROPROF, Cgroup, Daemon, require_tool
from support.loads import LOADS
from support.perf import perf_record
from support.process import Command, words
from support.table import print_header, print_row

HALVES = "of the second half with the first"
EXPORT_FORMATS = ["folded", "speedscope", "pprof", "jsonl"]


def measure(command: Command, runs: int = 3) -> tuple[float, str]:
    """The shortest time in seconds, and that with its CPU time and peak memory as text."""
    results = []
    for _ in range(runs):
        start = time.monotonic()
        child = subprocess.Popen(
            words(command), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        assert child.returncode == 0, command
        results.append((time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss))
    seconds, cpu, kib = min(results)
    return seconds, f"{seconds * 1000:.0f} ms ({cpu * 1000:.0f} CPU), {kib / 1024:.0f} MiB"


def large_stores(recording: Path, folder: Path, options: argparse.Namespace) -> None:
    sizes = [options.samples // 10, options.samples]
    for size in sizes:
        if not (folder / str(size)).exists():
            replay(recording, folder / str(size), size)

    since = REPLAY_START + sizes[0] // REPLAY_RATE // 2
    minute = ["--since", f"@{since}", "--until", f"@{since + 60 * options.cpus / REPLAY_CPUS}"]
    svg, html = (["-o", folder / name] for name in ["flame.svg", "flame.html"])
    of_everything: dict[str, Command] = {
        "top": ["top"],
        "top --unit": ["top", "--unit", "tomcat"],
        "top --by app": ["top", "--by", "app"],
        "timeline": ["timeline"],
        "flame -o .svg": ["flame", *svg],
        "flame --callers -o .svg": ["flame", "--callers", *svg],
        "flame -o .html": ["flame", *html],
        "flame --unit": ["flame", "--unit", "postgresql", *svg],
        "tree": ["tree"],
        "calls": ["calls", "malloc"],
        "export -f pprof": ["export", "-f", "pprof"],
        "diff": ["diff", HALVES],
        "diff -o .svg": ["diff", *svg, HALVES],
    }
    of_a_minute: dict[str, Command] = {
        "top": ["top"],
        "top --json": ["top", "--json"],
        "top --by process,thread": ["top", "--by", "process,thread"],
        "tree": ["tree"],
        "tree --callers": ["tree", "--callers"],
        "calls": ["calls", "malloc"],
        "timeline": ["timeline"],
        "ps": ["ps"],
        "flame -o .svg": ["flame", *svg],
        "flame -o .html": ["flame", *html],
        "diff": ["diff"],
        "diff -o .svg": ["diff", *svg],
        **{f"export -f {name}": ["export", "-f", name] for name in EXPORT_FORMATS},
    }
    reports: dict[str, tuple[Command, int]] = {
        **{f"`{title}`": (flags, 3) for title, flags in of_everything.items()},
        **{f"`{title}`, a minute": ([*flags, *minute], 9) for title, flags in of_a_minute.items()},
    }

    def ask(program: Path, flags: Command, size: int, runs: int) -> tuple[float, str]:
        half = f"--since=@{REPLAY_START + size // REPLAY_RATE // 2}"
        own = [half if flag == HALVES else flag for flag in flags]
        return measure([program, *own, "--store", folder / str(size)], runs)

    beside = [f"{sizes[0]:,}, beside"] if options.beside else []
    print_header("Report", *(f"{size:,} samples" for size in sizes), "Growth", *beside)
    for title, (flags, runs) in reports.items():
        if not re.search(options.only, title):
            continue
        small, large = (ask(RETROPROF, flags, size, runs) for size in sizes)
        other = [ask(options.beside, flags, sizes[0], runs // 3)[1]] if beside else []
        print_row(title, small[1], large[1], f"{large[0] / small[0]:.1f}x", *other)


def beside_peers(folder: Path, seconds: float) -> None:
    """perf and the daemon record the same run, and pprof reads the daemon's export of it."""
    store, data, pprof = folder / "store", folder / "perf.data", folder / "cpu.pprof"
    with (
        Cgroup() as target,
        Cgroup() as home,
        LOADS["postgresql"](target, folder) as drive,
        Daemon(store, target, "--frequency", 4999, "--events", "cpu") as daemon,
        perf_record(data, target, home, 4999, "fp"),
    ):
        drive(seconds)
    daemon.query("export", "--format", "pprof", "-o", pprof)

    commands: dict[str, Command] = {
        "`retroprof top`": [RETROPROF, "top", "--store", store],
        "`perf report`": [require_tool("perf"), "report", "--stdio", "-g", "none", "-i", data],
        "`go tool pprof -top`": [require_tool("go"), "tool", "pprof", "-top", pprof],
    }
    results = {title: measure(command) for title, command in commands.items()}
    print_header(f"Self and total of {sum(daemon.folded().values()):,} samples", "Cost", "Ratio")
    for title, (taken, text) in results.items():
        print_row(title, text, f"{taken / results['`retroprof top`'][0]:.0f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1_000_000_000, help="0: only the peers")
    parser.add_argument("--seconds", type=float, default=60, help="of each real recording")
    parser.add_argument("--recording", type=Path, help="replay this store of bench_disk.py's mix")
    parser.add_argument("--keep", type=Path, help="keep the large stores here, and reuse them")
    parser.add_argument("--only", default="", help="a regex for the reports' titles")
    parser.add_argument(
        "--cpus", type=int, default=REPLAY_CPUS, help="a minute has the samples of this many"
    )
    parser.add_argument("--beside", type=Path, help="another release's retroprof")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if options.samples:
            recording = options.recording or record_mix(folder / "mix", options.seconds)
            keep = options.keep or folder
            large_stores(recording, keep, options)
            print()
        if not options.no_peers:
            beside_peers(folder, options.seconds)


if __name__ == "__main__":
    main()
