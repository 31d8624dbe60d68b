"""Processes of every language runtime, which keep compiling code under new names, and then end."""

import time
from functools import partial

from bench.soak.churn import Chore
from support import Cgroup, Profile, dotnet, jruby, perl, php, python, ruby, v8
from support.process import Command
from support.runtimes import finish

# The runtime's name in `status`, and the seconds of rest between two of its processes.
RESTS = {"CPython": 29, "Ruby": 31, "PHP": 37, "Perl": 41, "Node": 43, ".NET": 47, "JRuby": 283}
CPU_SECONDS = 0.5
LONGEST_PLAY = 30  # in seconds, on a machine too loaded to grant those


def commands() -> dict[str, Command]:
    """Each plays until its input ends."""
    return {
        "CPython": python.scenes(python.DEBIAN, "churn", "thread", "fork"),
        "Ruby": ruby.scenes(f"{ruby.DEBIAN}-yjit", "churn", "fibers"),
        "PHP": php.php(php.DEBIAN, "tracing", php.SCENES, "churn", "fiber"),
        "Perl": perl.scenes(perl.DEBIAN, "churn", "callback"),
        "Node": v8.scenes(v8.DEFAULT, "churn", "method"),
        ".NET": dotnet.scenes(dotnet.DEFAULT, "Churn", "Method"),
        "JRuby": jruby.scenes(jruby.launcher(jruby.DEBIAN, "-Xmx256m"), "--at-once", "churn"),
    }


def unit_name(runtime: str) -> str:
    return f"runtime-{runtime.strip('.').lower()}.service"


def play(unit: Cgroup, name: str, command: Command, _serial: int) -> None:
    with unit.background(command) as process:
        if name == "JRuby":  # its start takes longer than its play
            assert process.stdout and process.stdout.readline() == "ready\n"
        end, deadline = unit.cpu_seconds() + CPU_SECONDS, time.monotonic() + LONGEST_PLAY
        while unit.cpu_seconds() < end and time.monotonic() < deadline and process.poll() is None:
            time.sleep(0.1)
        finish(process)
        assert process.returncode == 0, f"{name} ended with {process.returncode}"


def runtime_chores(cgroup: Cgroup) -> list[tuple[float, Chore]]:
    return [
        (RESTS[name], partial(play, cgroup.child(unit_name(name)), name, command))
        for name, command in commands().items()
    ]


def check_runtimes(history: Profile) -> list[tuple[bool, str]]:
    """Most of each one's samples must have names for all its frames."""
    tallies: dict[str, int] = history.json("status")["tallies"]

    def total(prefix: str) -> int:
        return sum(amount for key, amount in tallies.items() if key.startswith(prefix))

    counts = {
        name: (total(f"runtime.named.{name}"), total(f"runtime.unnamed.{name}"))
        for name in ["HotSpot", *RESTS]
        if name != "JRuby"
    }
    # Its samples are tallied as HotSpot's.
    rows = history.json("top", "--unit", unit_name("JRuby"), "--frames", "ruby")["rows"]
    in_ruby = sum(row["function"].endswith(".rb)") for row in rows)
    return [(in_ruby > 0, f"JRuby: {in_ruby} Ruby methods")] + [
        (named > unnamed, f"{name}: {named} samples with all names, and {unnamed} without")
        for name, (named, unnamed) in counts.items()
    ]
