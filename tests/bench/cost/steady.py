"""What each profiler costs once it is warm, while all sample the same seconds."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, replace

from bench.cost.interrupts import InterruptMeter, Interrupts
from bench.cost.profilers import PROFILERS, Recording
from bench.cost.scene import Scene
from support.cost import Cost, bpf_statistics
from support.environment import CPUS
from support.stacks import is_whole

# Two perfs at one frequency would fire in the same interrupt all through a new process's life, and
# the second would find the caches warm. So all but perf-dwarf, the yardstick, run a little slower.
DETUNING = {"perf-fp": 0.94, "perf-dwarf-z": 0.88}


@dataclass
class Window:
    """The measured seconds."""

    start: float
    seconds: float
    progress: float
    busy_by_part: dict[str, float]  # as shares of the machine

    @property
    def busy(self) -> float:
        return sum(self.busy_by_part.values())


def drive_window(scene: Scene, seconds: float) -> Window:
    start, progress, before = time.monotonic(), scene.progress(), scene.cpu_seconds_by_part()
    scene.drive(seconds)
    wall, after = time.monotonic() - start, scene.cpu_seconds_by_part()
    busy = {part: (after[part] - before[part]) / wall / CPUS for part in after}
    return Window(start, wall, scene.progress() - progress, busy)


@dataclass
class Figures:
    window: Window
    # How much of the recording, which also holds the warm-up, lies within the window.
    share_in_window: float
    warm_up_seconds: float
    warm_up_interrupts: Interrupts
    running: Cost
    interrupts: Interrupts
    recording: Recording

    @property
    def samples(self) -> float:
        return len(self.recording.stacks) * self.share_in_window

    @property
    def finishing_seconds(self) -> float:
        whole, warm_up = self.recording.finishing.process_seconds, self.recording.finishing_warm_up
        return whole * self.share_in_window if warm_up is None else max(whole - warm_up, 0)

    @property
    def start_up_seconds(self) -> float:
        finishing = self.recording.finishing.process_seconds - self.finishing_seconds
        return self.warm_up_seconds + finishing

    @property
    def cpu_seconds(self) -> float:
        return self.running.cpu_seconds + self.finishing_seconds

    @property
    def cpu_seconds_with_interrupt(self) -> float:
        return self.cpu_seconds + self.interrupts.seconds_besides_bpf

    def cpu_a_sample(self, with_interrupt: bool) -> float:
        seconds = self.cpu_seconds_with_interrupt if with_interrupt else self.cpu_seconds
        return seconds / self.samples

    def cpu_a_sample_from_start(self, with_interrupt: bool) -> float:
        both = self.warm_up_interrupts.seconds_besides_bpf + self.interrupts.seconds_besides_bpf
        seconds = self.start_up_seconds + self.cpu_seconds + (both if with_interrupt else 0)
        return seconds / len(self.recording.stacks)

    @property
    def share_of_machine(self) -> float:
        return self.cpu_seconds / self.window.seconds / CPUS

    @property
    def resident(self) -> int:
        return max(self.running.resident, self.recording.finishing.resident)

    @property
    def bytes_a_sample(self) -> float:
        return self.recording.size / len(self.recording.stacks)

    @property
    def whole_share(self) -> float:
        return sum(map(is_whole, self.recording.stacks)) / len(self.recording.stacks)


def detuned(scene: Scene, name: str) -> Scene:
    return replace(scene, frequency=round(scene.frequency * DETUNING.get(name, 1)))


def measure_steady(
    scene: Scene, names: list[str], warm_up: float, seconds: float
) -> dict[str, Figures]:
    with bpf_statistics(), InterruptMeter(scene.cgroup) as meter, ExitStack() as stack:
        profilers = {
            name: stack.enter_context(PROFILERS[name](detuned(scene, name), meter))
            for name in names
        }
        scene.drive(warm_up)
        early = {name: profiler.interrupts() for name, profiler in profilers.items()}
        start_up = {name: profiler.cpu_seconds() for name, profiler in profilers.items()}
        with ExitStack() as meters:
            costs = {name: meters.enter_context(profilers[name].measure()) for name in names}
            window = drive_window(scene, seconds)
            interrupts = {name: profilers[name].interrupts() - early[name] for name in names}

        results = {}
        for name, profiler in profilers.items():
            share = window.progress / (scene.progress() - profiler.progress_at_start)
            warming, running = (start_up[name], early[name]), (costs[name], interrupts[name])
            recording = profiler.finish(window.start)
            results[name] = Figures(window, share, *warming, *running, recording)
        return results
