"""Whether `explain` names the cause of real incidents, stays quiet without one, and how fast.

usage: tests/bench/run explain [--keep FOLDER] [CASE]...

known, unseen  Incidents on real servers (incidents/cases.py). The first finding must be right at
               each of five times, from five minutes early to five minutes late.
seeded         Days of made-up services whose load wanders, without an incident.
mix            Half an hour of Tomcat, PostgreSQL and a build, unchanged.
speed          The mix's recording, replayed for a day at the pace of 16 busy CPUs, with one
               incident.

With --keep the stores stay in FOLDER, and those that are there are judged without a new recording.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

from bench.bench_query import measure
from bench.incidents.cases import KNOWN, UNSEEN, Incident
from bench.incidents.staging import folder_of, stage_all
from bench.recordings import REPLAY_RATE, REPLAY_START, replay
from support import RETROPROF, Cgroup, Daemon, Profile
from support.busy import kept_busy
from support.histories import DAY, HOUR, History, seconds_of, wandering_day
from support.table import print_header, print_row

OFFSETS = [-300, -150, 0, 150, 300]
SEEDED_DAYS = 30
MIX_SECONDS = 1800


def alarms(store: Profile, *flags: object) -> list[dict]:
    return [row for row in store.json("explain", *flags)["rows"] if not row["routine"]]


def names(rows: list[dict], cause: dict[str, str]) -> bool:
    return bool(rows) and all((rows[0][key] or "").startswith(cause[key]) for key in cause)


def report_incidents(incidents: list[Incident], stores: Path) -> None:
    stage_all([one for one in incidents if not folder_of(one, stores).exists()], stores)
    print_header("Incident", "Right at", "Start found", "First finding")
    for incident in incidents:
        folder = folder_of(incident, stores)
        began = json.loads((folder / "truth.json").read_text())["began"]
        store = Profile(folder / "store")
        answers = [alarms(store, "--around", f"@{began + offset:.0f}") for offset in OFFSETS]
        right = sum(names(rows, incident.cause) for rows in answers)
        first = next(iter(answers[OFFSETS.index(0)]), None)
        late = f"{seconds_of(first['since']) - began:+.0f} s" if first else ""
        words = " ".join([first["summary"], *first["details"][:1]]) if first else ""
        print_row(incident.name, f"{right} of {len(OFFSETS)}", late, words)


def report_seeded(stores: Path) -> None:
    alarmed = 0
    for seed in range(SEEDED_DAYS):
        store = stores / f"seeded-{seed}"
        if not store.exists():
            wandering_day(seed).store(store)
        rows = alarms(Profile(store))
        alarmed += bool(rows)
        for row in rows:
            print(f"seed {seed}: {row['since']} {row['summary']}")
    print(f"{alarmed} of {SEEDED_DAYS} seeded days have a finding that is not routine")


def recorded_mix(stores: Path) -> Path:
    store = stores / "mix"
    if not store.exists():
        with Cgroup() as cgroup, kept_busy(cgroup):
            time.sleep(30)
            with Daemon(store, cgroup):
                time.sleep(MIX_SECONDS)
    return store


def report_mix(stores: Path) -> None:
    rows = alarms(Profile(recorded_mix(stores)))
    for row in rows:
        print(f"{row['since']} {row['summary']}")
    print(f"The mix has {len(rows)} findings that are not routine")


def report_speed(stores: Path) -> None:
    store = stores / "day"
    began = REPLAY_START + 10 * HOUR
    if not store.exists():
        replay(recorded_mix(stores), store, DAY * REPLAY_RATE)
        incident = History(began)
        incident.work("backup", ["main", "compress"], 0, 60, cpus=2, host=os.uname().nodename)
        incident.store(store)
    windows = {
        "Ten minutes": ["--around", f"@{began}"],
        "An hour": ["--since", f"@{began - HOUR // 2}", "--until", "+1h"],
        "A day": [],
    }
    print_header("Window", "Time", "Finds the incident")
    for name, flags in windows.items():
        # Not always first: each pass of the replay has a new function, which is a change too.
        found = "compress" in [row["function"] for row in alarms(Profile(store), *flags)]
        print_row(name, measure([RETROPROF, "explain", "--store", store, *flags])[1], found)


CASES = {
    "known": lambda stores: report_incidents(KNOWN, stores),
    "unseen": lambda stores: report_incidents(UNSEEN, stores),
    "seeded": report_seeded,
    "mix": report_mix,
    "speed": report_speed,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--keep", type=Path)
    parser.add_argument("cases", nargs="*")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        (arguments.keep or Path(scratch)).mkdir(exist_ok=True)
        for case in arguments.cases or CASES:
            CASES[case](arguments.keep or Path(scratch))
            print()
