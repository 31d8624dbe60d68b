"""The lock convoys and the leak of tests/workloads, as a daemon sees them."""

from dataclasses import dataclass
from typing import Any

from support.amounts import printed_amounts
from support.cgroup import Cgroup
from support.daemon import Daemon
from support.environment import WORKLOADS, require_tool
from support.java import indexed, jdk_home
from support.process import Command, ask
from support.workloads import compile_c, compile_java

# The function in which each language's threads wait for the lock.
WAITERS = {"c": "take_turn", "java": "Convoy.takeTurn", "python": "take_turn (convoy.py)"}


def convoy_command(language: str, *arguments: object) -> Command:
    if language == "java":
        java = indexed(jdk_home() / "bin/java")
        return [java, "-cp", compile_java("Convoy.java"), "Convoy", *arguments]
    if language == "python":
        return [require_tool("/usr/bin/python3"), WORKLOADS / "convoy.py", *arguments]
    return [compile_c("convoy.c"), *arguments]


@dataclass
class Convoy:
    waited: int  # by the program's own clock
    rows: list[Any]  # of `top`, by the program's own functions


def run_convoy(daemon: Daemon, cgroup: Cgroup, command: Command, event: str) -> Convoy:
    """Stops the daemon."""
    with cgroup.background(command, bufsize=1) as process:
        waited = printed_amounts(ask(process, ""))["waited"]
        daemon.stop()
    return Convoy(
        waited, daemon.json("top", "-e", event, "--leaf", "own", "--idle", "hide")["rows"]
    )
