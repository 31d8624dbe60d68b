"""What counting a call costs, and whether Tomcat notices.

usage: tests/bench/run calls [cost|tomcat]...

cost    A function that does next to nothing is called 200,000 times, in five rounds; the time is
        the least. async-profiler takes every call's stack, as it does by default.
tomcat  A method of Tomcat's is counted twenty times over while wrk keeps it busy.
"""

import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import Cgroup, Profile, background, wait_for
from support.calls import PREFIXES, calls_command, counting
from support.environment import require_tool
from support.java import async_profiler_library
from support.loads import tomcat_server, wrk
from support.process import Command, ask
from support.table import print_header, print_row

CALLS, ROUNDS, ATTACHES = 200_000, 5, 20
SERVED = "org.apache.catalina.core.StandardWrapperValve.invoke"


def nanoseconds_per_call(process: subprocess.Popen[str]) -> float:
    return min(int(ask(process, CALLS)) for _ in range(ROUNDS)) / CALLS


def report_cost(folder: Path) -> None:
    print_header(
        "Language", "Profiler", "ns a call", "Without", "Afterwards", "Counted", "Rarer caller"
    )
    for language, prefix in PREFIXES.items():
        profile = Profile(folder / language)
        with background(calls_command(language), bufsize=1) as process:
            before = nanoseconds_per_call(process)
            with counting(process.pid, profile.path, prefix + "counted"):
                during = nanoseconds_per_call(process)
            ask(process, 100 * CALLS)  # so that the JIT compiles it again
            after = nanoseconds_per_call(process)
        total = profile.json("top", "-e", "call")["total"]
        share = profile.json("top", "-e", "call", "--match", "seldom")["total"] / total
        print_row(
            language,
            "retroprof",
            *(f"{cost:,.0f}" for cost in (during, before, after)),
            f"{total:,}",
            f"{share:.2%}",
        )

    java = calls_command("java")
    options = f"start,event=Calls.counted,file={folder}/peer.txt"
    agent = f"-agentpath:{async_profiler_library(folder)}={options}"
    command: Command = [java[0], agent, *java[1:]]
    with background(command, bufsize=1, stderr=subprocess.DEVNULL) as process:
        assert process.stdout and "started" in process.stdout.readline()
        print_row("java", "async-profiler", f"{nanoseconds_per_call(process):,.0f}", "", "", "", "")


def report_tomcat(folder: Path) -> None:
    with Cgroup() as cgroup, tomcat_server(cgroup, folder) as port:
        with wrk(None, port, "/orders.jsp") as drive:
            wait_for(lambda: drive(1), "Tomcat to compile the page")
            drive(5)
        load = [require_tool("wrk"), "-t1", "-c8", "-d600", f"http://127.0.0.1:{port}/orders.jsp"]
        with background(load) as client:
            counted = []
            for _ in range(ATTACHES):
                with counting(cgroup.pids()[0], folder / "calls", SERVED):
                    time.sleep(0.5)
                counted.append(Profile(folder / "calls").json("top", "-e", "call")["total"])
            client.send_signal(signal.SIGINT)
            output = client.communicate()[0]
    requests = re.findall(r"(\d+) requests in", output)[0]
    failures = re.findall(r"Socket errors.*|Non-2xx.*", output) or ["none"]
    print(f"{ATTACHES} attaches counted {min(counted)} to {max(counted)} calls each")
    print(f"Of {requests} requests these failed: {', '.join(failures)}")


if __name__ == "__main__":
    for case in sys.argv[1:] or ["cost", "tomcat"]:
        with tempfile.TemporaryDirectory() as name:
            {"cost": report_cost, "tomcat": report_tomcat}[case](Path(name))
        print()
