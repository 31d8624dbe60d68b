"""Stages incidents, each under a daemon of its own at the defaults.

They follow one another, while the quiet times of several overlap. So every store has the others'
incidents in the host's counters, as a real host has its other tenants.
"""

import json
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.incidents import servers
from bench.incidents.cases import Incident
from support import Cgroup, Daemon

# In seconds. A server has the first of these to start, outside the recording.
START, BEFORE, TROUBLE, PAUSE = 30, 180, 50, 10


def folder_of(incident: Incident, stores: Path) -> Path:
    return stores / re.sub(r"\W+", "-", incident.name.lower())


def sleep_until(moment: float) -> None:
    time.sleep(max(0, moment - time.time()))


def stage(incident: Incident, stores: Path, start: float) -> None:
    """Leaves `store`, and `truth.json` with the time at which the trouble began."""
    kept = folder_of(incident, stores)
    kept.mkdir(parents=True)
    sleep_until(start)
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as folder,
        Cgroup() as host,
        incident.server(host, Path(folder)) as server,
    ):
        sleep_until(start + START)
        with Daemon(kept / "store", host):
            sleep_until(start + START + BEFORE)
            began = time.time()
            with incident.trouble(server, Path(folder)):
                time.sleep(TROUBLE)
            time.sleep(incident.seconds_after)
    (kept / "truth.json").write_text(json.dumps({"began": began}))


def stage_all(incidents: list[Incident], stores: Path) -> None:
    for rules in (100, 130):
        servers.pricing_build(rules)
    now = time.time()
    with ThreadPoolExecutor(max(len(incidents), 1)) as pool:
        runs = [
            pool.submit(stage, incident, stores, now + index * (TROUBLE + PAUSE))
            for index, incident in enumerate(incidents)
        ]
    for finished in runs:
        finished.result()
