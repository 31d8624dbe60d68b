"""Whole stacks and the top 20 methods of javac and Tomcat, beside async-profiler.

usage: tests/bench/run java [SECONDS [LOAD]...]

Both profilers watch the same JVMs at the same time. async-profiler's agent makes the JIT describe
every instruction, so a second run without it shows retroprof on a JVM as it comes.
"""

import os
import re
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path
from unittest.mock import patch

from support import Cgroup, Daemon, Sample, wait_for
from support.java import async_profiler_library
from support.loads import LOADS

Stack = tuple[str, ...]

FREQUENCY = 1999
TOP = 20
# The threads that run the application, and the frame that each of their stacks must reach.
THREADS = {
    "javac": ("main", "com.sun.tools.javac.Main.main"),
    "tomcat": ("http-nio-", "java.lang.Thread.run"),
}
JAVA_KINDS = {"java-interpreted", "java-compiled", "java-inlined"}
# retroprof leaves it out, as it differs between runs.
LAMBDA_SERIAL = re.compile(r"(?<=\$\$Lambda)\$\d*")


def agent_options(folder: Path) -> str:
    library = async_profiler_library(folder)
    # An interval a little unlike ours, so that neither samples in step with the other.
    options = "start,event=cpu,interval=503us,threads,dot,norm,ann,collapsed"
    return f"-agentpath:{library}={options},file={folder}/peer-%p.txt"


def peer_stacks(folder: Path, thread: str) -> list[Stack]:
    """The Java methods of each of async-profiler's samples, outermost first."""
    stacks: list[Stack] = []
    for output in folder.glob("peer-*.txt"):
        for line in output.read_text().splitlines():
            frames, _, count = line.rpartition(" ")
            if frames.startswith(f"[{thread}"):
                names = LAMBDA_SERIAL.sub("", frames).split(";")
                marked = [name for name in names if name[-4:-2] == "_["]
                stacks += [tuple(name[:-4] for name in marked if name[-2] != "k")] * int(count)
    return stacks


def java_methods(sample: Sample) -> Stack:
    frames = zip(sample["stack"], sample["frames"], strict=True)
    return tuple(name for name, frame in frames if frame["kind"] in JAVA_KINDS)


def profile(load: str, seconds: float, folder: Path, options: str) -> list[Sample]:
    with (
        Cgroup() as cgroup,
        Daemon(folder / "store", cgroup, "--frequency", FREQUENCY) as daemon,
        patch.dict(os.environ, JAVA_TOOL_OPTIONS=options),
        LOADS[load](cgroup, folder) as drive,
    ):
        drive(seconds)
        # The agent writes its file when the JVM ends in an orderly way.
        for pid in cgroup.pids():
            os.kill(pid, signal.SIGTERM)
        wait_for(lambda: not cgroup.pids(), f"{load} to end")
    return daemon.samples("--thread", f"{THREADS[load][0]}*")


def is_whole(sample: Sample) -> bool:
    return not {"[incomplete]", "[unknown]"} & set(sample["stack"])


def shares(stacks: list[Stack]) -> tuple[dict[str, float], dict[str, float]]:
    """Each method's self and total share, in percent."""
    own = Counter(stack[-1] for stack in stacks)
    total = Counter(name for stack in stacks for name in set(stack))
    own_shares = {name: 100 * count / len(stacks) for name, count in own.most_common()}
    return own_shares, {name: 100 * count / len(stacks) for name, count in total.most_common()}


def compare(title: str, ours: dict[str, float], theirs: dict[str, float]) -> None:
    our_top, their_top = list(ours)[:TOP], list(theirs)[:TOP]
    gaps = {name: abs(ours.get(name, 0) - theirs.get(name, 0)) for name in our_top + their_top}
    print(f"\n  {title:<72} retroprof  async-profiler")
    for name in our_top:
        print(f"  {name[-72:]:<72} {ours[name]:8.1f}% {theirs.get(name, 0):14.1f}%")
    print(
        f"  {len(set(our_top) & set(their_top))} of the top {TOP} in common;"
        f" shares differ by at most {max(gaps.values()):.2f} points"
    )


def report(load: str, seconds: float) -> None:
    thread, root = THREADS[load]
    with tempfile.TemporaryDirectory() as name:
        samples = profile(load, seconds, Path(name), agent_options(Path(name)))
        theirs = peer_stacks(Path(name), thread)
    with tempfile.TemporaryDirectory() as name:
        alone = profile(load, seconds, Path(name), "")

    ours = [java_methods(sample) for sample in samples]
    print(f"\n{load}")
    for who, stacks in (("retroprof", ours), ("async-profiler", theirs)):
        rooted = sum(stack[:1] == (root,) for stack in stacks)
        print(f"  {who:<16} {len(stacks):6} samples, {rooted / len(stacks):.2%} reach {root}")
        others = Counter(stack[0] if stack else "no Java frame" for stack in stacks)
        del others[root]
        print(f"  {'':<16} the rest start at: {others.most_common(3)}")
    for who, taken in (("beside the agent", samples), ("alone", alone)):
        print(f"  retroprof {who}: {sum(map(is_whole, taken)) / len(taken):.2%} whole and named")

    our_self, our_total = shares([stack for stack in ours if stack[:1] == (root,)])
    their_self, their_total = shares([stack for stack in theirs if stack[:1] == (root,)])
    compare("self", our_self, their_self)
    compare("total", our_total, their_total)


if __name__ == "__main__":
    for chosen in sys.argv[2:] or THREADS:
        report(chosen, float(sys.argv[1]) if len(sys.argv) > 1 else 30)
