"""Running the two programs under test and reading what they print."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.environment import BUILD, require_root
from support.process import Command, Result, run

RETROPROF = BUILD / "cli/retroprof"
RETROPROFD = BUILD / "daemon/retroprofd"

# One line of `export --format jsonl`.
Sample = dict[str, Any]


def retroprof(*arguments: object, status: int | None = 0, **options: Any) -> Result:
    """Runs retroprof and checks its exit status. `options` go to subprocess.run."""
    return run([RETROPROF, *arguments], status, **options)


def window(since: float, until: float) -> list[str]:
    """The selectors for a span of time.time()."""
    return ["--since", f"@{since:.3f}", "--until", f"@{until:.3f}"]


@dataclass
class Profile:
    """A store folder or a snapshot. Each method takes further flags, such as selectors."""

    path: Path

    def query(self, verb: str, *arguments: object, **options: Any) -> Result:
        return retroprof(verb, "--store", self.path, *arguments, **options)

    def json(self, verb: str, *arguments: object) -> Any:
        return json.loads(self.query(verb, "--json", *arguments).stdout)

    def samples(self, *selection: object) -> list[Sample]:
        output = self.query("export", "--format", "jsonl", *selection).stdout
        return [json.loads(line) for line in output.split("\n") if line]

    def stacks(self, *selection: object) -> list[list[str]]:
        """Each sample's function names, outermost first."""
        return [sample["stack"] for sample in self.samples(*selection)]

    def folded(self, *selection: object) -> Counter[tuple[str, ...]]:
        output = self.query("export", "--format", "folded", *selection).stdout
        totals: Counter[tuple[str, ...]] = Counter()
        for line in filter(None, output.split("\n")):
            stack, _, value = line.rpartition(" ")
            totals[tuple(stack.split(";"))] += int(value)
        return totals


def record(folder: Path, command: Command, *flags: object, **options: Any) -> Profile:
    """Runs `retroprof record FLAGS -- COMMAND` into a new file in `folder`."""
    require_root()
    path = folder / f"recording-{len(list(folder.glob('recording-*')))}.rprof"
    retroprof("record", "-o", path, *flags, "--", *command, **options)
    return Profile(path)
