"""Made-up samples of the last hour, and a push that sends them."""

import json
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from support.process import run
from support.programs import RETROPROF, Sample
from support.shop import import_samples


def sample(stack: Sequence[str] = ("main", "work"), age: float = 60.0, **changes: object) -> Sample:
    moment = datetime.fromtimestamp(time.time() - age, UTC).isoformat(timespec="milliseconds")
    return {
        "time": moment,
        "event": "cpu",
        "value": 20_000_000,
        "pid": 7,
        "tid": 7,
        "cpu": 0,
        "process": "java",
        "thread": "main",
        "cgroup": "/system.slice/shop.service",
        "stack": list(stack),
    } | changes


def several(count: int = 6, prefix: str = "job") -> list[Sample]:
    """Samples that take a request each."""
    return [sample([f"{prefix}{i}"], cgroup=f"/{prefix}{i}.service") for i in range(count)]


def expected(samples: Iterable[Sample]) -> Counter[tuple[str, ...]]:
    totals: Counter[tuple[str, ...]] = Counter()
    for each in samples:
        totals[tuple(each["stack"])] += each["value"]
    return totals


class Host:
    """A store, and the state of the push that follows it."""

    def __init__(self, folder: Path, url: str, *flags: object) -> None:
        self.folder = folder
        self.store, self.state_path = folder / "store", folder / "state"
        self.command: list[object] = [
            RETROPROF,
            "push",
            "--store",
            self.store,
            "--state",
            self.state_path,
        ]
        self.command += ["--url", url, *flags]

    def add(self, samples: list[Sample]) -> list[Sample]:
        import_samples(self.store, samples)
        return samples

    def push(self, *flags: object, status: int = 0) -> str:
        return run([*self.command, "--once", *flags], status).stderr

    @property
    def state(self) -> Any:
        return json.loads(self.state_path.read_text())
