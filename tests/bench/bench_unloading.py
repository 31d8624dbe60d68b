"""The daemon's memory, and misnamed frames, while a JVM loads and unloads classes.

usage: tests/bench/run unloading [SECONDS [REST [JDK]]]

The JVM rests for REST milliseconds after every ten classes. It is sampled at 499 Hz.
"""

import sys
import tempfile
import time
from pathlib import Path

from support import Cgroup, Daemon
from support.cost import MIB, status_bytes
from support.java import jdk_home, serials_in_copies, workload_classes

STEPS = 10


def main(seconds: int = 300, rest: int = 0, release: int | None = None) -> None:
    command = [jdk_home(release) / "bin/java", "-Xbatch", "-cp", workload_classes(), "Unloading"]
    with tempfile.TemporaryDirectory() as store, Cgroup() as cgroup:
        with (
            Daemon(Path(store), cgroup, "--frequency", 499) as daemon,
            cgroup.background([*command, rest]),
        ):
            for step in range(1, STEPS + 1):
                time.sleep(seconds / STEPS)
                memory = status_bytes(daemon.process.pid, "RssAnon") / MIB
                print(f"{step * seconds / STEPS:5.0f} s {memory:6.1f} MiB", flush=True)
        samples = daemon.samples("--thread", "copy-*")

    frames = serials_in_copies(samples)
    misnamed = sum(named != {serial} for named, serial in frames)
    marked = sum("[unknown]" in sample["stack"] for sample in samples)
    print(f"{max(int(serial) for _, serial in frames)} classes, {len(frames)} of their frames")
    print(f"{misnamed} frames misnamed; {marked} of {len(samples)} samples have a marked frame")
    sys.exit(misnamed > 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
