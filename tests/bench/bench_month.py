"""Thirty days of 16 busy CPUs under the default cap, and what their thinned first day still tells.

The days replay a real recording (see replay.c), with a small unit beside it that has one incident
of a minute. It fails unless all days fit, `explain` finds the incident, 99% of the stacks are as
whole as they were, and the totals of 30 s are within 5%.
"""

import argparse
import random
import sys
import tempfile
from pathlib import Path

from bench.bench_query import measure
from bench.recordings import REPLAY_RATE, REPLAY_START, ROUND_SECONDS, record_mix, replay
from support import RETROPROF, Profile
from support.table import print_header, print_row

DAY = 86400
SAMPLES = 30 * DAY * REPLAY_RATE
CAP = 4 << 30
INCIDENT_MINUTE = 500
WINDOWS = 100


def window(since_ms: int, span: str) -> list[str]:
    return ["--since", str(REPLAY_START * 1000 + since_ms), "--until", span]


def by_unit(store: Profile, since_ms: int) -> dict[str, int]:
    report = store.json("top", "--by", "unit", *window(since_ms, "+30s"))
    return {"all": report["total"]} | {row["unit"]: row["self"] for row in report["rows"]}


def below_pass(stack: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in stack if not name.startswith("pass_"))


def check_detail(store: Profile, whole_ms: int) -> dict[str, tuple[str, bool]]:
    """The first round is thinned, and the one that starts at `whole_ms` is a whole copy of it."""
    chance = random.Random(1)
    errors, unit_errors = [], []
    for since in (chance.randrange((ROUND_SECONDS - 30) * 1000) for _ in range(WINDOWS)):
        thinned, whole = by_unit(store, since), by_unit(store, whole_ms + since)
        errors.append(abs(thinned["all"] / whole["all"] - 1))
        unit_errors += [abs(thinned.get(unit, 0) / whole[unit] - 1) for unit in whole]
    unit_errors.sort()
    thinned_stacks, whole_stacks = (
        store.folded(*window(since, "+2min")) for since in [0, whole_ms]
    )
    recorded = {below_pass(stack) for stack in whole_stacks}
    same = sum(count for stack, count in thinned_stacks.items() if below_pass(stack) in recorded)
    share = same / sum(thinned_stacks.values())
    return {
        f"The worst total of {WINDOWS} windows of 30 s": (f"{max(errors):.2%}", max(errors) < 0.05),
        "The same by unit: 99th percentile": (
            f"{unit_errors[len(unit_errors) * 99 // 100]:.2%}",
            True,
        ),
        "Thinned stacks that are as they were recorded": (f"{share:.2%}", share >= 0.99),
    }


def check_month(store: Profile) -> dict[str, tuple[str, bool]]:
    status = store.json("status")["store"]
    taken = sum(path.stat().st_blocks * 512 for path in store.path.iterdir())
    days = status["samples"] / REPLAY_RATE / DAY
    thinned = store.json("top", "--by", "app", "--until", status["thinned_until"])["samples"]
    began = REPLAY_START + 60 * INCIDENT_MINUTE
    first_day = ["--since", f"@{REPLAY_START}", "--until", "+1d"]
    results = {
        "Days in the store": (f"{days:.1f}", days >= 30),
        "Of those, with every sample": (f"{days - thinned / REPLAY_RATE / DAY:.1f}", True),
        "Its size": (f"{taken / (1 << 30):.2f} GiB", taken <= CAP),
    }
    for title, flags in {
        "the day": first_day,
        "5 min late": ["--around", f"@{began + 300}"],
    }.items():
        first = next(iter(store.json("explain", *flags)["rows"]), {})
        results[f"`explain`, asked for {title}"] = (
            f"{first.get('function')}, {first.get('since')} to {first.get('until')}",
            first.get("function") == "validate_email",
        )
    for verb in ["top", "tree"]:
        results[f"`{verb}` of all"] = (measure([RETROPROF, verb, "--store", store.path])[1], True)
    last_round = SAMPLES // REPLAY_RATE // ROUND_SECONDS - 1
    return results | check_detail(store, last_round * ROUND_SECONDS * 1000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recording", type=Path, help="replay this store of bench_disk.py's mix")
    parser.add_argument("--keep", type=Path, help="keep the month's store here, and reuse it")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as temporary:
        path = options.keep or Path(temporary) / "month"
        if not path.exists():
            recording = options.recording or record_mix(Path(temporary) / "mix", 60)
            replay(recording, path, SAMPLES, CAP, INCIDENT_MINUTE)
        results = check_month(Profile(path))
    print_header("", "Measured", "")
    for title, (text, is_met) in results.items():
        print_row(title, text, "" if is_met else "missed")
    sys.exit(not all(is_met for _, is_met in results.values()))


if __name__ == "__main__":
    main()
