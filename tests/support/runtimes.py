"""What the tests of all language runtimes share.

Each language has a workload that plays the scenes named in its arguments until its input ends.
"""

import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from support.amounts import printed_amounts
from support.cgroup import Cgroup
from support.chance import assert_share
from support.daemon import Daemon, cpu_at
from support.environment import CACHE, require, wait_for
from support.process import Command
from support.stacks import Stack, under

EVERY_VERSION = os.environ.get("RETROPROF_RUNTIMES") == "all"


def from_conda(folder: str, program: str) -> Path:
    """`folder` is one of tests/conda-packages."""
    path = CACHE / folder / program
    require(path.exists(), f"{folder} is not installed; tests/setup runtimes installs it")
    return path.resolve()


def await_samples(daemon: Daemon, functions: Sequence[str], count: int, *selection: str) -> None:
    def has_enough() -> bool:
        totals = daemon.folded(*selection)
        return all(sum(n for s, n in totals.items() if f in s) >= count for f in functions)

    wait_for(has_enough, f"{count} samples in each of {functions}")


def finish(process: subprocess.Popen[str]) -> str:
    """Ends a workload, and returns what it printed."""
    return process.communicate("")[0]


def record_until(
    folder: Path, cgroup: Cgroup, command: Command, functions: Sequence[str], count: int
) -> tuple[list[Stack], str]:
    """Samples fast until each function has so many. Returns the stacks and the command's output."""
    with Daemon(folder / "store", cgroup, *cpu_at(4999)) as daemon:
        with cgroup.background(command) as process:
            await_samples(daemon, functions, count)
            output = finish(process)
        daemon.stop()
    return daemon.stacks(), output


def assert_known_split(
    folder: Path,
    cgroup: Cgroup,
    command: Command,
    parts: Sequence[str],
    heavy_amount: str = "three_quarters",
) -> None:
    """The two `parts`, the heavy one first, share the samples as the workload's amounts say."""
    stacks, output = record_until(folder, cgroup, command, parts[1:], 2000)
    spent = printed_amounts(output)
    heavy, light = (len(under(stacks, part)) for part in parts)
    truth = spent[heavy_amount] / sum(spent.values())
    # The samples leave out the start, which ends within a round. The workload's amounts have its
    # calls of the clock, and the compiling of its first round.
    assert_share(heavy, heavy + light, truth, within=0.03, bias=0.004)


def record_unread(folder: Path, cgroup: Cgroup, command: Command, first_frame: str) -> Daemon:
    """The command stays in `first_frame` until its input ends, and does the rest of its work and
    exits while the daemon is stopped."""
    with Daemon(folder / "store", cgroup, "--frequency", 999, "--events", "cpu,off-cpu") as daemon:
        with cgroup.background(command) as process:
            await_samples(daemon, [first_frame], 1)
            daemon.await_walks_in_bpf()
            daemon.process.send_signal(signal.SIGSTOP)
            finish(process)
        daemon.process.send_signal(signal.SIGCONT)
    return daemon
