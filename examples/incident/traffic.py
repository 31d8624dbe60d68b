"""Requests for shop.py, among them a burst of sign-ups with a bad address.

The load is measured out in CPU time, so the incident is the same on a fast and on a slow machine.
"""

import sys
import time
from collections.abc import Iterator

Request = tuple[str, str]

# As shares of the run. `explain` learns what is usual from the time before and after.
INCIDENT_START, INCIDENT_END = 0.7, 0.82
TICK_SECONDS = 0.1

USUAL_CPUS = 0.03
USUAL_REQUESTS = [("/search", "item-1"), ("/search", "7"), ("/signup", "ada@example.org")] * 3
INCIDENT_CPUS = 0.25
INCIDENT_REQUESTS = [("/signup", "adalovelace1815")]


def repeat_for(cpu_seconds: float, requests: list[Request]) -> Iterator[Request]:
    """Repeats the requests until this thread, which also serves them, has used that much CPU."""
    goal = time.thread_time() + cpu_seconds
    while time.thread_time() < goal:
        yield from requests


def requests() -> Iterator[Request]:
    """Lasts for as many seconds as the program's argument says."""
    seconds = float(sys.argv[1])
    start = time.monotonic()
    for tick in range(round(seconds / TICK_SECONDS)):
        due = tick * TICK_SECONDS
        time.sleep(max(start + due - time.monotonic(), 0))
        yield from repeat_for(USUAL_CPUS * TICK_SECONDS, USUAL_REQUESTS)
        if INCIDENT_START <= due / seconds < INCIDENT_END:
            yield from repeat_for(INCIDENT_CPUS * TICK_SECONDS, INCIDENT_REQUESTS)
