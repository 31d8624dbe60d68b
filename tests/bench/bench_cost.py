"""CPU, memory, disk, whole stacks and slowdown, beside perf and async-profiler.

Each workload keeps every CPU busy inside the profiled cgroup, with its clients. All profilers first
sample the same seconds, and then take turns with no profiler, for the slowdown. retroprofd runs at
its defaults. The whole run takes about a quarter of an hour; a quick one is

    tests/bench/run cost --workloads mix --profilers retroprofd --warm-up 15 --rounds 0

A slowdown below the machine's noise shows better at a higher --frequency.
"""

import argparse

from bench.cost.profilers import PROFILERS, can_profile
from bench.cost.report import LEGEND, print_budgets, print_workload
from bench.cost.scene import WORKLOADS, set_scene
from bench.cost.slowdown import measure_slowdown
from bench.cost.steady import measure_steady


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    usual = [name for name in PROFILERS if name != "perf-dwarf-z"]
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--profilers", nargs="+", choices=PROFILERS, default=usual)
    parser.add_argument("--frequency", type=int, default=49)
    parser.add_argument("--warm-up", type=int, default=45, help="in seconds (%(default)s)")
    parser.add_argument("--seconds", type=int, default=30, help="measured after it (%(default)s)")
    parser.add_argument("--rounds", type=int, default=5, help="for the slowdown (%(default)s)")
    parser.add_argument("--turn", type=int, default=2, help="seconds of each (%(default)s)")
    return parser.parse_args()


def run_workload(workload, names, options):
    with set_scene(workload, options.frequency) as scene:
        results = measure_steady(scene, names, options.warm_up, options.seconds)
        weights = list(results[names[0]].window.busy_by_part.values())
        rounds = options.rounds if weights else 0
        losses = measure_slowdown(scene, names, weights, rounds, options.turn)
    print_workload(workload, results, losses)
    return results


def main():
    options = parse_options()
    print(f"At {options.frequency} Hz, after a warm-up of {options.warm_up} s.", flush=True)
    results = {}
    for workload in options.workloads:
        if names := [name for name in options.profilers if can_profile(name, workload)]:
            results[workload] = run_workload(workload, names, options)
    print(LEGEND)
    print_budgets(results)


if __name__ == "__main__":
    main()
