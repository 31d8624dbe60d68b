"""How far the estimates of long windows are from --exact. It fails beyond 0.2 points.

A real recording of the mix at a high frequency has its subset drawn by the query. Replays of it
(see replay.c) have theirs from sums. Every round of a replay has the same stacks below the first
frame, so --exact of one round is also the truth for callers over any number of rounds.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from bench.recordings import MIXES, REPLAY_START, ROUND_SECONDS, record_loads, replay
from support import Profile
from support.process import Command
from support.table import print_header, print_row

BOUND = 0.2
SEARCHED_FUNCTIONS = 20


def widths(store: Profile, *flags: str | int) -> Counter[tuple[str, ...]]:
    """In points, by path."""
    found: Counter[tuple[str, ...]] = Counter()
    path: list[str] = []
    for row in store.json("tree", "--min", "0.02", *flags)["rows"]:
        path[row["depth"] :] = [row["function"]]
        if not row["function"].startswith("pass_") or "--callers" not in flags:
            found[tuple(path)] += 100 * row["total_share"]
    return found


def worst(found: Counter[tuple[str, ...]], truth: Counter[tuple[str, ...]]) -> tuple[int, float]:
    paths = found.keys() | truth.keys()
    return len(paths), max(abs(found[path] - truth[path]) for path in paths)


def worst_search(store: Profile, *window: str) -> tuple[int, float]:
    """Of the functions that most stacks end in or pass through, against the exact table."""
    rows = store.json("top", *window)["rows"]
    names = Counter(row["function"] for row in rows)
    rows = [row for row in rows if names[row["function"]] == 1]
    widest = sorted(rows, key=lambda row: -row["total"])[: 10 * SEARCHED_FUNCTIONS : 20]
    errors = []
    for row in rows[: SEARCHED_FUNCTIONS // 2] + widest:
        report = store.json("calls", row["function"], *window)
        total = next(one for one in report["rows"] if one["relation"] == "total")
        errors.append(100 * abs(total["total_share"] - row["total_share"]))
    return len(errors), max(errors)


def compare(title: str, store: Profile, window: Command, exact_window: Command) -> float:
    flags, exact = list(map(str, window)), ["--exact", *map(str, exact_window)]
    report = store.json("tree", "--depth", 1, *flags)
    assert "margin" in report, f"{title} is too short for an estimate"
    results = [
        worst(widths(store, *flags), widths(store, *exact)) if window == exact_window else None,
        worst(widths(store, "--callers", *flags), widths(store, "--callers", *exact)),
        worst_search(store, *flags),
    ]
    cells = [f"{result[1]:.3f} of {result[0]:,}" if result else "" for result in results]
    print_row(title, f"{report['samples']:,}", f"{100 * report['margin']:.2f}", *cells)
    return max(result[1] for result in results if result)


def rounds(count: int) -> Command:
    return ["--until", f"@{REPLAY_START + count * ROUND_SECONDS}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120, help="of the real recording")
    parser.add_argument("--recording", type=Path, help="use this store as the real recording")
    parser.add_argument("--replayed", type=Path, help="use this store of bench_query.py's")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if not options.recording:
            record_loads(MIXES["mix"], folder, options.seconds, 7499)
        real = Profile(options.recording or folder / "store")
        long = Profile(options.replayed or replay(real.path, folder / "long", 100_000_000))
        print_header("Store", "Samples", "Stated margin", "Top down", "Inverted", "Searches")
        errors = [compare("A recording", real, [], [])]
        errors.append(compare("Its replay", long, rounds(1), rounds(1)))
        stored = long.json("status")["store"]["samples"] // (ROUND_SECONDS * 16 * 49)
        for count in (count for count in [10, 100] if count <= stored):
            errors.append(compare("Its replay", long, rounds(count), rounds(1)))
    sys.exit(f"a share is off by over {BOUND} points" if max(errors) > BOUND else 0)


if __name__ == "__main__":
    main()
