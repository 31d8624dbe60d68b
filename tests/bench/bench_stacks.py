"""The share of whole stacks in the distribution's programs, beside perf's fp and dwarf modes."""

import argparse
import sys
import tempfile
from pathlib import Path

from support import Cgroup, Daemon
from support.loads import LOADS
from support.perf import perf_record, perf_stacks
from support.stacks import is_whole, summary
from support.table import print_header, print_row

FREQUENCY = 499


def share(stacks):
    return f"{sum(map(is_whole, stacks)) / len(stacks):.1%}"


def compare(name, seconds, folder):
    fp, dwarf = folder / "fp.data", folder / "dwarf.data"
    with Cgroup() as target, Cgroup() as home, LOADS[name](target, folder) as drive:
        with (
            Daemon(folder / "store", target, "--frequency", FREQUENCY) as daemon,
            perf_record(fp, target, home, FREQUENCY, "fp"),
            perf_record(dwarf, target, home, FREQUENCY, "dwarf"),
        ):
            drive(seconds)
        ours = daemon.stacks()
        print_row(name, len(ours), share(ours), share(perf_stacks(fp)), share(perf_stacks(dwarf)))
    return [stack for stack in ours if not is_whole(stack)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=5)
    native = ["xz", "python3", "sqlite3", "g++", "nginx", "postgresql", "20ms"]
    parser.add_argument("--loads", nargs="+", choices=LOADS, default=native)
    parser.add_argument("--explain", action="store_true", help="show the stacks that fell short")
    options = parser.parse_args()

    print_header("Load", "Samples", "retroprof", "perf fp", "perf dwarf")
    for name in options.loads:
        with tempfile.TemporaryDirectory() as folder:
            short = compare(name, options.seconds, Path(folder))
        if options.explain:
            print(summary(short), file=sys.stderr)


if __name__ == "__main__":
    main()
