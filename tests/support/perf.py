"""perf, as the peer in benchmarks."""

import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from support.cgroup import Cgroup
from support.environment import PATIENCE_SECONDS, require_tool
from support.process import run, words
from support.stacks import Stack

# perf gives up if one of the processes ends just as it starts.
ATTEMPTS = 3


@contextmanager
def perf_record(
    output: Path, target: Cgroup, home: Cgroup, frequency: int, call_graph: str, *flags: str
) -> Iterator[subprocess.Popen[str]]:
    """Records the processes now in `target`, and their descendants, during the block."""
    command = [
        *[require_tool("perf"), "record", "--quiet", "--no-buildid-cache", "--no-bpf-event"],
        *["-e", "cpu-clock", "-F", frequency, "--call-graph", call_graph, "-o", output],
        *["--control", "fd:0,1", *flags, "--pid"],
    ]
    for _ in range(ATTEMPTS):
        with home.background([*command, ",".join(words(target.pids()))], bufsize=1) as perf:
            assert perf.stdin and perf.stdout
            perf.stdin.write("ping\n")
            if perf.stdout.readline() == "ack\n":
                yield perf
                perf.send_signal(signal.SIGINT)
                perf.wait(PATIENCE_SECONDS)
                return
    raise RuntimeError("perf did not start")


def perf_stacks(path: Path, home: Cgroup | None = None, *flags: str) -> list[Stack]:
    """Each sample's function names, outermost first."""
    command = ["perf", "script", "-i", path, "-F", "tid,ip,sym", "--no-inline", "--max-stack=1024"]
    command += flags
    output = run(home.wrap(command) if home else command, timeout=None).stdout
    samples = [sample.strip("\n").split("\n")[1:] for sample in output.split("\n\n") if sample]
    return [[line.split(maxsplit=1)[-1] for line in reversed(sample)] for sample in samples]
