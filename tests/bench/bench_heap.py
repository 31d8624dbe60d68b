"""`heap --paths` on a large heap, and on a leak in Tomcat.

usage: tests/bench/run heap [size|tomcat]...

size    A HashMap of small objects with scattered keys, at 5 and 50 million objects. The time and
        the memory are those of reading its dump.
tomcat  A page adds to a static map with each request, between two snapshots.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from support import RETROPROF, Cgroup, Profile, background, compile_java, retroprof, wait_for
from support.java import jdk_home
from support.loads import FILES, tomcat_server, wrk
from support.process import ask, run
from support.table import print_header, print_row

OBJECTS_PER_ENTRY = 3
PEAK_OF_CHILD = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def report_size(folder: Path) -> None:
    print_header("Objects", "Dump", "Pause", "Time", "Memory", "Of the dump")
    java = [jdk_home() / "bin/java", "-Xmx6g", "-cp", compile_java("Holder.java"), "Holder"]
    for objects in (5_000_000, 50_000_000):
        dump = folder / f"{objects}.hprof"
        with background(java, bufsize=1) as process:
            ask(process, f"many {objects // OBJECTS_PER_ENTRY}")
            start = time.monotonic()
            run([jdk_home() / "bin/jcmd", process.pid, "GC.heap_dump", dump], timeout=600)
            pause = time.monotonic() - start
        start = time.monotonic()
        command = [
            sys.executable,
            "-c",
            PEAK_OF_CHILD,
            RETROPROF,
            "heap",
            dump,
            "-o",
            folder / "paths",
        ]
        peak = int(run(command, timeout=600).stdout) * 1024
        seconds, size = time.monotonic() - start, dump.stat().st_size
        print_row(
            f"{objects:,}",
            f"{size >> 20} MiB",
            f"{pause:.1f} s",
            f"{seconds:.1f} s",
            f"{peak >> 20} MiB",
            f"{peak / size:.0%}",
        )
        dump.unlink()


def report_tomcat(folder: Path) -> None:
    before, after = folder / "before.rprof", Profile(folder / "after.rprof")
    with Cgroup() as cgroup, tomcat_server(cgroup, folder) as port:
        shutil.copy(FILES / "leak.jsp", folder / "webapps/ROOT")
        with wrk(None, port, "/leak.jsp") as drive:
            wait_for(lambda: drive(1), "Tomcat to compile the page")
            retroprof("heap", cgroup.pids()[0], "--paths", "-o", before)
            drive(5)
            print(retroprof("heap", cgroup.pids()[0], "--paths", "-o", after.path).stderr)
    print(after.query("diff", "-e", "heap", "--base-store", before, "--limit", 6).stdout)


if __name__ == "__main__":
    for case in sys.argv[1:] or ["size", "tomcat"]:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
            {"size": report_size, "tomcat": report_tomcat}[case](Path(name))
        print()
