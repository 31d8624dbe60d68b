"""retroprofd and its peers behind one interface."""

import json
import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from statistics import median

from bench.cost.interrupts import InterruptMeter, Interrupts
from bench.cost.scene import Scene
from support import Cgroup, Daemon, require_tool
from support.busy import unit_of
from support.cost import Cost, bpf_objects, bpf_seconds, measure
from support.java import async_profiler_library
from support.perf import perf_record, perf_stacks
from support.process import run
from support.segments import store_size
from support.stacks import Stack

# Two runs of `perf script` can differ by more than the samples after the warm-up take.
PERF_SCRIPT_RUNS = 7


@dataclass
class Recording:
    """All that a profiler recorded since its start, in its final form."""

    stacks: list[Stack]
    size: int
    # What it took to get that form.
    finishing: Cost
    # The part of that CPU time which the warm-up's samples took, if it is not in proportion.
    finishing_warm_up: float | None = None


class Profiler(ExitStack, ABC):
    """A context manager that samples the scene from entry to exit."""

    def __init__(self, scene: Scene, meter: InterruptMeter | None = None) -> None:
        super().__init__()
        self.scene, self.meter = scene, meter

    def __enter__(self):
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
            self.home = self.enter_context(Cgroup())
            if self.meter:
                self.meter.watch(self.timer_owner())
            self.start()
            self.progress_at_start = self.scene.progress()
            on_failure.pop_all()
        return self

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def measure(self) -> AbstractContextManager[Cost]: ...

    @abstractmethod
    def finish(self, warm_at: float) -> Recording:
        """Stops sampling. The scene is at rest, and its warm-up ended at that monotonic time."""

    def cpu_seconds(self) -> float:
        """All since the start, but for what only the meter sees."""
        return self.home.cpu_seconds()

    def timer_owner(self) -> Cgroup:
        return self.home

    def interrupts(self) -> Interrupts:
        return self.meter.read(self.timer_owner())


class Retroprofd(Profiler):
    """The first on a scene starts with an empty index cache."""

    def start(self):
        scene, self.config = self.scene, self.folder / "retroprof.conf"
        self.config.touch()
        daemon = Daemon(
            *(self.folder / "store", scene.cgroup, "--frequency", scene.frequency),
            config=self.config,
            env={"CACHE_DIRECTORY": str(scene.folder / "index")},
            home=self.home,
        )
        self.daemon = self.enter_context(daemon)

    def measure(self):
        return measure(self.home, self.daemon.process.pid)

    def cpu_seconds(self):
        return super().cpu_seconds() + bpf_seconds(self.daemon.process.pid)

    @cached_property
    def timer_program(self) -> str:
        def name(program_id):
            shown = run([require_tool("bpftool"), "--json", "prog", "show", "id", program_id])
            return json.loads(shown.stdout)["name"]

        programs = bpf_objects(self.daemon.process.pid, "prog")
        return {name(program_id): program_id for program_id in programs}["on_cpu_timer"]

    def interrupts(self):
        program = bpf_objects(self.daemon.process.pid, "prog")[self.timer_program]
        return replace(super().interrupts(), bpf_seconds=int(program["run_time_ns"]) / 1e9)

    def finish(self, warm_at):
        """Stopping would add the cost of exit to that of sealing."""
        store = self.daemon.path
        with self.measure() as sealing:
            journal = self.daemon.seal()
        self.daemon.stop()
        for later in store.glob("*.rprof"):
            if later > journal:
                later.unlink()
        stacks = [
            [name.removesuffix("_[k]") for name in frames]
            for (_app, *frames), count in self.daemon.folded().items()
            for _ in range(count)
        ]
        return Recording(stacks, store_size(store), sealing)


class Perf(Profiler):
    def __init__(self, scene, meter=None, *, flags):
        super().__init__(scene, meter)
        self.flags = [*flags, "--clockid=monotonic"]

    def start(self):
        scene, self.data = self.scene, self.folder / "perf.data"
        self.recording = self.enter_context(ExitStack())
        self.process = self.recording.enter_context(
            perf_record(self.data, scene.cgroup, self.home, scene.frequency, *self.flags)
        )

    def measure(self):
        return measure(self.home, self.process.pid)

    def name_samples(self, *flags: str) -> tuple[list[Stack], float]:
        before = self.cpu_seconds()
        stacks = perf_stacks(self.data, self.home, *flags)
        return stacks, self.cpu_seconds() - before

    def finish(self, warm_at):
        """Loading symbols is start-up, as it is for retroprofd, so the warm-up is timed alone."""
        self.recording.close()
        whole_runs, early_runs = [], []
        for _ in range(PERF_SCRIPT_RUNS):
            stacks, seconds = self.name_samples()
            whole_runs.append(seconds)
            early, seconds = self.name_samples(f"--time=,{warm_at:.6f}")
            early_runs.append(seconds)
        assert len(early) < len(stacks), "perf script took no notice of --time"
        naming = Cost(process_seconds=median(whole_runs))
        return Recording(stacks, self.data.stat().st_size, naming, median(early_runs))


class AsyncProfiler(Profiler):
    """Attaches to the scene's JVM, and writes JFR: its one format that keeps a sample's time."""

    def start(self):
        pids = self.scene.cgroup.pids()
        self.jvm = next(pid for pid in pids if Path(f"/proc/{pid}/comm").read_text() == "java\n")
        self.library = self.scene.folder / "libasyncProfiler.so"
        if not self.library.exists():
            Path(async_profiler_library(self.folder)).rename(self.library)
        self.seconds_in_commands = 0
        self.command(f"start,event=cpu,interval={10**9 // self.scene.frequency},jfr", "peer.jfr")
        self.recording = self.enter_context(ExitStack())
        self.recording.callback(self.command, "stop,jfr", "peer.jfr")

    def command(self, options: str, output: str) -> Path:
        before, path = self.scene.cgroup.cpu_seconds(), self.folder / output
        load = ["JVMTI.agent_load", self.library, f'"{options},file={path}"']
        reply = run([require_tool("jcmd"), self.jvm, *load]).stdout
        assert "return code: 0" in reply, reply
        self.seconds_in_commands += self.scene.cgroup.cpu_seconds() - before
        return path

    def cpu_seconds(self):
        return self.seconds_in_commands

    def timer_owner(self):
        return unit_of(self.scene.cgroup, "tomcat")

    def measure(self):
        """Its signal handler's time cannot be told from the application's."""
        return nullcontext(Cost())

    def finish(self, warm_at):
        memory = re.search(r"Total: +(\d+) KB", self.command("meminfo", "memory").read_text())
        stacks = []
        for line in self.command("dump,collapsed,dot", "stacks").read_text().splitlines():
            frames, _, count = line.rpartition(" ")
            stacks += [frames.split(";")] * int(count)
        before = self.cpu_seconds()
        self.recording.close()
        writing = Cost(process_seconds=self.cpu_seconds() - before, resident=int(memory[1]) << 10)
        return Recording(stacks, (self.folder / "peer.jfr").stat().st_size, writing)


PROFILERS: dict[str, Callable[..., Profiler]] = {
    "retroprofd": Retroprofd,
    "perf-fp": partial(Perf, flags=["fp"]),
    "perf-dwarf": partial(Perf, flags=["dwarf"]),
    "perf-dwarf-z": partial(Perf, flags=["dwarf", "--compression-level"]),
    "async-profiler": AsyncProfiler,
}


def can_profile(profiler: str, workload: str) -> bool:
    """The peers follow processes, and async-profiler only a JVM."""
    if profiler == "async-profiler":
        return workload == "tomcat"
    return profiler == "retroprofd" or workload != "idle"
