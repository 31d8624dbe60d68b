"""Made-up histories of a host, for `explain`: services whose load is known, with seeded chance."""

import json
import math
import random
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from support.programs import Profile, Sample, retroprof

MINUTE, HOUR, DAY = 60, 3600, 86400
START = 1_798_070_400  # 2026-12-24 00:00:00 UTC

# A level, or one for each second since the history's start.
Level = float | Callable[[float], float]


def seconds_of(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


def level_at(level: Level, second: float) -> float:
    return level(second) if callable(level) else level


class History:
    """Times are seconds since `start`. A service called shop runs in shop.service."""

    def __init__(self, start: float = START, seed: int = 1) -> None:
        self.start = start
        self.chance = random.Random(seed)
        self.samples: list[Sample] = []
        self._pids: dict[str, int] = {}

    def add(self, service: str, second: float, event: str, value: float, **fields: object) -> None:
        time = datetime.fromtimestamp(self.start + second, UTC).isoformat(timespec="milliseconds")
        pid = self._pids.setdefault(service, 100 + len(self._pids))
        who = {"pid": pid, "tid": pid, "cpu": 0, "process": service, "thread": service}
        place = {"cgroup": f"/system.slice/{service}.service", "stack": []}
        self.samples.append(
            {"time": time, "event": event, "value": round(value)} | who | place | fields
        )

    def emit(
        self,
        service: str,
        event: str,
        span: tuple[float, float],
        rate: Level,
        size: float,
        **fields: object,
    ) -> None:
        """Samples of one size at random times, which add up to `rate` a second."""
        for second in range(int(span[0]), int(span[1])):
            count = level_at(rate, second) / size
            offset = self.chance.expovariate(count) if count > 0 else 1
            while offset < 1:
                self.add(service, second + offset, event, size, **fields)
                offset += self.chance.expovariate(count)

    def work(
        self,
        service: str,
        stack: Sequence[str],
        since: float,
        until: float,
        cpus: Level,
        frequency: float = 10,
        **fields: object,
    ) -> None:
        def rate(second: float) -> float:
            return level_at(cpus, second) * 1e9

        self.emit(service, "cpu", (since, until), rate, 1e9 / frequency, stack=stack, **fields)

    def wait(
        self, service: str, event: str, span: tuple[int, int], threads: int, **fields: object
    ) -> None:
        for second in range(*span):
            for thread in range(threads):
                self.add(service, second, event, 9e8, duration=9 * 10**8, tid=thread + 1, **fields)

    def gauge(self, service: str, event: str, since: int, until: int, level: Level) -> None:
        for second in range(since, until, 5):
            self.add(
                service, second, event, level_at(level, second), value_unit="bytes", shape="gauge"
            )

    def store(self, path: Path) -> Profile:
        """Imports the samples, and forgets them."""
        self.samples.sort(key=lambda sample: sample["time"])
        lines = path.with_suffix(".jsonl")
        lines.write_text("".join(json.dumps(one) + "\n" for one in self.samples))
        retroprof("import", "--store", path, lines)
        lines.unlink()
        self.samples = []
        return Profile(path)


def wandering(chance: random.Random, mean: float, seconds: int) -> Callable[[float], float]:
    """A daily swing of half the mean, times drifts that last an hour, five minutes and 20 s."""
    drifts = {HOUR: 0.25, 5 * MINUTE: 0.15, 20: 0.1}
    states = {time: chance.gauss(0, spread) for time, spread in drifts.items()}
    phase = chance.uniform(0, 2 * math.pi)
    levels = []
    for second in range(0, seconds + 5, 5):
        for time, spread in drifts.items():
            kept = math.exp(-5 / time)
            states[time] = kept * states[time] + chance.gauss(0, spread * math.sqrt(1 - kept**2))
        swing = 1 + 0.5 * math.sin(2 * math.pi * second / DAY + phase)
        levels.append(mean * swing * math.exp(sum(states.values())))
    return lambda second: levels[int(second / 5)]


def wandering_day(seed: int, seconds: int = DAY) -> History:
    """Five services, a disk and an hourly job. Larger services are sampled less, to stay small."""
    history = History(seed=seed)
    for index, cpus in enumerate([0.05, 0.2, 0.5, 1, 3]):
        load = wandering(history.chance, cpus, seconds)
        history.work(f"app{index}", ["main", "serve"], 0, seconds, load, frequency=0.7 / cpus)
    writes = wandering(history.chance, 2e7, seconds)
    fields = {"stack": ["main", "save"], "labels": {"operation": "write"}}
    history.emit("app4", "disk", (0, seconds), writes, 4e7, **fields)
    for hour in range(17 * MINUTE, seconds - MINUTE, HOUR):
        history.work("cron", ["main", "rotate"], hour, hour + history.chance.uniform(30, 50), 1)
    return history
