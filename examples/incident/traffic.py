"""Two minutes of requests for shop.py, among them a burst of sign-ups with a bad address.

The load is measured out in CPU time, so the incident is the same on a fast and on a slow machine.
"""

import time
from collections.abc import Iterator

Request = tuple[str, str]

# `explain` learns the usual noise from the steps of 5 s that are not near the incident's edges.
RECORDING_SECONDS = 120
INCIDENT_START, INCIDENT_END = 75, 100
TICK_SECONDS = 0.1

USUAL_CPUS = 0.03
USUAL_REQUESTS = [("/search", "item-1"), ("/search", "7"), ("/signup", "ada@example.org")] * 3
INCIDENT_CPUS = 0.35
INCIDENT_REQUESTS = [("/signup", "adalovelace1815")]


def repeat_for(cpu_seconds: float, requests: list[Request]) -> Iterator[Request]:
    """Repeats the requests until this thread, which also serves them, has used that much CPU."""
    goal = time.thread_time() + cpu_seconds
    while time.thread_time() < goal:
        yield from requests


def requests() -> Iterator[Request]:
    start = time.monotonic()
    for tick in range(round(RECORDING_SECONDS / TICK_SECONDS)):
        due = tick * TICK_SECONDS
        time.sleep(max(start + due - time.monotonic(), 0))
        yield from repeat_for(USUAL_CPUS * TICK_SECONDS, USUAL_REQUESTS)
        if INCIDENT_START <= due < INCIDENT_END:
            yield from repeat_for(INCIDENT_CPUS * TICK_SECONDS, INCIDENT_REQUESTS)
