"""Real recordings of mixed loads, and large stores that replay them."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from support import BUILD, Cgroup, Daemon
from support.loads import LOADS, Drive
from support.process import run

MIXES = {"mix": ["tomcat", "g++", "postgresql"], "javac": ["javac"]}
MAX_LEAD_SECONDS = 1
# As replay.c has them.
REPLAY_START = 1700000000
REPLAY_CPUS = 16
REPLAY_RATE = REPLAY_CPUS * 49
ROUND_SECONDS = 210 * 60


def drive_equally(drives: list[Drive], cgroups: list[Cgroup], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    before = [cgroup.cpu_seconds() for cgroup in cgroups]

    def keep_going(index: int) -> None:
        while time.monotonic() < deadline:
            used = [c.cpu_seconds() - start for c, start in zip(cgroups, before, strict=True)]
            if used[index] > min(used) + MAX_LEAD_SECONDS:
                time.sleep(0.1)
            else:
                drives[index](1)

    with ThreadPoolExecutor(len(drives)) as pool:
        list(pool.map(keep_going, range(len(drives))))


def record_loads(names: list[str], folder: Path, seconds: float, frequency: int) -> range:
    """Records into folder/store, and returns the seconds since the epoch that it spans."""
    with ExitStack() as stack:
        parent = stack.enter_context(Cgroup())
        cgroups = [parent.child(f"{name}.service") for name in names]
        drives = []
        for name, cgroup in zip(names, cgroups, strict=True):
            (folder / name).mkdir()
            drives.append(stack.enter_context(LOADS[name](cgroup, folder / name)))
        start = int(time.time())
        with Daemon(folder / "store", parent, "--frequency", frequency, "--events", "cpu"):
            drive_equally(drives, cgroups, seconds)
        return range(start, int(time.time()) + 1)


def record_mix(folder: Path, seconds: float) -> Path:
    """A store with enough samples to replay."""
    folder.mkdir()
    record_loads(MIXES["mix"], folder, seconds, 999)
    return folder / "store"


def replay(recording: Path, store: Path, samples: int, *cap_and_incident: int) -> Path:
    run([BUILD / "tests/bench/replay", recording, store, samples, *cap_and_incident], timeout=None)
    return store
