"""What systemd would do for a service: restarts, a CPU quota and a limit of memory."""

import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from support import Cgroup, require, wait_for
from support.cgroup import cgroup2_mount
from support.process import Command, words

RESTART_SECONDS = 2
LEGACY = Path("/sys/fs/cgroup")


class Service:
    """A context manager that starts the command again whenever it ends."""

    def __init__(self, unit: Cgroup, command: Command) -> None:
        self.command = command
        self._unit = unit
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._supervise)

    def _start(self) -> None:
        command = words(self._unit.wrap(self.command))
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)

    def _supervise(self) -> None:
        while True:
            self.process.wait()
            if self._done.wait(RESTART_SECONDS):
                return
            self._start()

    def __enter__(self) -> "Service":
        self._start()
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        self.process.kill()
        self._thread.join()

    def restart(self) -> None:
        self.process.terminate()


def own_legacy_cgroup(controller: str) -> Path | None:
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            return LEGACY / controller / path.lstrip("/")
    return None


@contextmanager
def limited(unit: Cgroup, controller: str, unified: str, legacy: str, value: int) -> Iterator[None]:
    """Writes the limit to the file for cgroup v2, or for v1 where that has the controller."""
    own = own_legacy_cgroup(controller)
    if not own:
        (unit.path.parent / "cgroup.subtree_control").write_text(f"+{controller}")
        (unit.path / unified).write_text(str(value))
        yield
        (unit.path / unified).write_text("max")
        return
    folder = own / unit.path.relative_to(cgroup2_mount())
    require(controller != "cpu" or own == LEGACY / "cpu", "needs the root of cgroup v1's cpu tree")
    folder.mkdir(parents=True)
    try:
        (folder / legacy).write_text(str(value))
        for pid in unit.pids():
            (folder / "cgroup.procs").write_text(str(pid))
        yield
    finally:
        for pid in (folder / "cgroup.procs").read_text().split():
            with suppress(ProcessLookupError):
                (own / "cgroup.procs").write_text(pid)
        wait_for(lambda: not (folder / "tasks").read_text(), f"{folder} to empty")
        folder.rmdir()
        folder.parent.rmdir()


def cpu_quota(unit: Cgroup, cpus: float):
    return limited(unit, "cpu", "cpu.max", "cpu.cfs_quota_us", round(cpus * 100_000))


def memory_limit(unit: Cgroup, size: int):
    return limited(unit, "memory", "memory.max", "memory.limit_in_bytes", size)
