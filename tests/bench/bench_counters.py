"""What counters add in CPU time and bytes a day, with 200 active cgroups.

The same 200 nearly idle processes run in one cgroup, and then in one each. CPU time is measured on
this machine. Bytes are measured in the guest, whose cgroup v2 has the cpu and memory controllers.
"""

import argparse
import shutil
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from support import RETROPROF, RETROPROFD, ROOT, Cgroup, Daemon, compile_c
from support.cost import MIB, measure
from support.environment import CPUS
from support.process import run
from support.table import print_header, print_row

DAY = 86400
WARM_UP_SECONDS = 12

# usage: SCRIPT PROCESSES SECONDS CGROUPS...
# Prints, for each number of cgroups, the store's growth and the readings of cgroups in it.
IN_GUEST = f"""
processes=$1 seconds=$2
cp retroprof retroprofd ticker /usr/local/bin
echo +cpu +memory >/sys/fs/cgroup/cgroup.subtree_control
for cgroups in "${{@:3}}"; do
    parent=/sys/fs/cgroup/bench-$cgroups store=/var/tmp/store-$cgroups tickers=()
    mkdir $parent && echo +cpu +memory >$parent/cgroup.subtree_control
    retroprofd --events cpu --cgroup $parent --store $store & daemon=$!
    until [[ -d $store ]]; do sleep 1; done
    for ((i = 0; i < processes; i++)); do
        unit=$parent/unit-$((i % cgroups)).service
        [[ -d $unit ]] || {{ mkdir $unit && echo $((1000 * processes / cgroups)) >$unit/cpu.max; }}
        (echo 0 >$unit/cgroup.procs && exec ticker) & tickers+=($!)
    done
    sleep {WARM_UP_SECONDS}
    before=$(cat $store/* | wc -c)
    sleep $seconds
    echo -n "$(($(cat $store/* | wc -c) - before)) "
    retroprof export --store $store --format jsonl -e 'cgroup.*' --since ${{seconds}}s | wc -l
    kill $daemon "${{tickers[@]}}" && wait
done
"""


def cpu_share(processes, cgroups, seconds):
    with ExitStack() as stack:
        store = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "store"
        parent, home = (stack.enter_context(Cgroup()) for _ in range(2))
        groups = [parent.child(f"unit-{number}.service") for number in range(cgroups)]
        with suppress(OSError):
            (parent.path / "cgroup.subtree_control").write_text("+cpu +memory")
        with Daemon(store, parent, "--events", "cpu", home=home) as daemon:
            ticker = compile_c("ticker.c")
            for number in range(processes):
                stack.enter_context(groups[number % cgroups].background([ticker]))
            time.sleep(WARM_UP_SECONDS)
            with measure(home, daemon.process.pid) as cost:
                time.sleep(seconds)
    return cost.process_seconds / cost.wall_seconds / CPUS


def growth_in_guest(processes, layouts, seconds):
    with tempfile.TemporaryDirectory() as share:
        for program in RETROPROF, RETROPROFD, compile_c("ticker.c"):
            shutil.copy(program, share)
        boot = [ROOT / "tests/guest/boot", "--share", share, "--timeout", 600 + 2 * seconds, "--"]
        script = ["bash", "-c", IN_GUEST, "-", processes, seconds, *layouts]
        lines = run([*boot, *script], timeout=None).stdout.splitlines()
    return [map(int, line.split()) for line in lines]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cgroups", type=int, default=200)
    parser.add_argument("--seconds", type=int, default=60)
    options = parser.parse_args()
    layouts = [1, options.cgroups]
    growths = growth_in_guest(options.cgroups, layouts, options.seconds)

    print_header("Cgroups", "Daemon's share of the machine", "Readings of cgroups", "MiB a day")
    for cgroups, (growth, readings) in zip(layouts, growths, strict=True):
        share = cpu_share(options.cgroups, cgroups, options.seconds)
        print_row(cgroups, f"{share:.3%}", readings, f"{growth / options.seconds * DAY / MIB:.1f}")


if __name__ == "__main__":
    main()
