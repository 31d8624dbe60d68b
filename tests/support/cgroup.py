"""A cgroup v2 folder of our own, so that a daemon sees only what a test starts."""

import tempfile
from contextlib import AbstractContextManager
from pathlib import Path
from subprocess import Popen
from typing import Any, Self

from support.environment import require, require_root, wait_for
from support.process import Command, Result, background, run


def cgroup2_mount() -> Path:
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    points = [point for _, point, kind, *_ in mounts if kind == "cgroup2"]
    require(points, "cgroup v2 is not mounted")
    return Path(points[0])


class Cgroup:
    """A context manager: leaving it kills what still runs inside and removes the folder."""

    def __init__(self, path: Path | None = None) -> None:
        require_root()
        self.path = path or Path(tempfile.mkdtemp(prefix="retroprof-test-", dir=cgroup2_mount()))
        self.path.chmod(0o755)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        (self.path / "cgroup.kill").write_text("1")
        events = self.path / "cgroup.events"
        wait_for(lambda: "populated 0" in events.read_text(), f"{self.path} to empty")
        for folder in sorted(self.path.glob("**/"), reverse=True):
            folder.rmdir()

    @property
    def name(self) -> str:
        """The path as /proc/PID/cgroup and samples give it."""
        return f"/{self.path.relative_to(cgroup2_mount())}"

    def child(self, name: str) -> "Cgroup":
        """A cgroup below this one, which is removed with it."""
        (self.path / name).mkdir(parents=True)
        return Cgroup(self.path / name)

    def wrap(self, command: Command) -> list[object]:
        """A command that joins the cgroup and then becomes `command`, under the same pid."""
        return ["sh", "-c", 'echo $$ >"$0" && exec "$@"', self.path / "cgroup.procs", *command]

    def run(self, command: Command, **options: Any) -> Result:
        return run(self.wrap(command), **options)

    def background(self, command: Command, **options: Any) -> AbstractContextManager[Popen[str]]:
        return background(self.wrap(command), **options)

    def pids(self) -> list[int]:
        """The processes in it and below it."""
        lists = self.path.glob("**/cgroup.procs")
        return [int(pid) for path in lists for pid in path.read_text().split()]

    def cpu_seconds(self) -> float:
        """The CPU time that the scheduler has charged to everything that ever ran inside."""
        fields = dict(line.split() for line in (self.path / "cpu.stat").read_text().splitlines())
        return int(fields["usage_usec"]) / 1e6

    def await_cpu(self, seconds: float) -> None:
        """Waits until what runs inside has used this much more CPU time."""
        goal = self.cpu_seconds() + seconds
        wait_for(lambda: self.cpu_seconds() >= goal, f"{seconds} s of work in {self.path}")
