"""Samples taken, lost and stored: by the recorder's tallies, and by counting a store's rows."""

import json
from dataclasses import dataclass
from subprocess import DEVNULL

from support.process import background
from support.programs import RETROPROF, Profile

# The events that store one row for each sample. A wait is up to three, and more across segments.
POINT_EVENTS = ["cpu", "disk", "fault", "alloc"]


@dataclass
class Tallies:
    taken: int
    stored: int
    lost: dict[str, int]
    missed: dict[str, int]
    incomplete: dict[str, int]


def read_tallies(profile: Profile) -> Tallies:
    tallies: dict[str, int] = profile.json("status")["tallies"]
    groups = (
        {name: amount for name, amount in tallies.items() if name.startswith(prefix)}
        for prefix in ("lost.", "missed.", "incomplete.")
    )
    return Tallies(tallies.get("samples.taken", 0), tallies.get("samples.stored", 0), *groups)


def count_rows(profile: Profile, event: str) -> int:
    """Decodes every row. One of a thinned segment counts as the samples that it sums."""
    command = [RETROPROF, "export", "--store", profile.path, "--format", "jsonl", "-e", event]
    with background(command, stderr=DEVNULL) as export:
        assert export.stdout
        rows = sum(json.loads(line).get("merged", 1) for line in export.stdout)
        assert export.wait() == 0, f"cannot export {event} from {profile.path}"
    return int(rows)
