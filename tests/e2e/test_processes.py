"""Who each process was, and how it ended."""

import os
import re
import shutil
import signal
import sys
import time
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from support import RETROPROF, Daemon, Profile, compile_c, compile_java, record, wait_for
from support.process import run
from support.shop import import_samples, sample
from support.workloads import FOR_GOOD_MILLISECONDS

# Burns CPU time, so that it is sampled however loaded the machine is.
SCRIPT = "import time\nwhile time.process_time() < 0.2: pass\n"
PYTHON = os.path.realpath(sys.executable)


def lives(profile, *selection):
    return profile.json("ps", *selection)["rows"]


def make_jar(path):
    with zipfile.ZipFile(path, "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", "Main-Class: Garbage\n")
        jar.write(compile_java("Garbage.java") / "Garbage.class", "Garbage.class")
    return path


def test_ended_jvms_and_scripts_are_told_apart(tmp_path, cgroup, daemon):
    jars, scripts = ["orders.jar", "stock.jar", "billing.jar"], ["backup.py", "rotate.py"]
    # The long class path takes the jar's name beyond what BPF sends of a command line.
    for jar, options in zip(jars, [[], ["-Dx=y"], ["-cp", "lib.jar:" * 1000]], strict=True):
        cgroup.run(["java", *options, "-jar", make_jar(tmp_path / jar), 500])
    for script in scripts:
        (tmp_path / script).write_text(SCRIPT)
        cgroup.run([PYTHON, "-u", tmp_path / script, "--password", "hunter2"])
    # A child of this large process may have no peak of its own, but a shell's child has.
    cgroup.run(["sh", "-c", "/bin/true; exit"])
    daemon.stop()

    rows = {row["app"]: row for row in lives(daemon)}
    for app in jars + scripts:
        assert rows[app]["outcome"] == "exit 0"
        assert rows[app]["parent_pid"] == os.getpid()
        assert rows[app]["user"] == "root"
        assert rows[app]["start"] < rows[app]["end"]
        assert rows[app]["command_line"] is None
    assert rows["backup.py"]["executable"] == PYTHON
    assert {"PARENT", "PEAK", str(os.getpid())} <= set(daemon.query("ps").stdout.split())
    assert set(jars + scripts) <= {row["app"] for row in daemon.json("top", "--by", "app")["rows"]}
    assert {row["app"] for row in lives(daemon, "--thread", "java")} == set(jars)
    assert {one["pid"] for one in daemon.samples("--app", "stock.jar")} == {
        rows["stock.jar"]["pid"]
    }


def test_processes_too_short_to_be_sampled_have_their_endings(tmp_path):
    script = "sh -c 'exit 7'; sh -c 'kill -KILL $$'; unshare -pf true; setpriv --reuid 65534 true"
    profile = record(tmp_path, ["sh", "-c", f"{script}; exit 0"], "-F", 1)

    shell, *children = lives(profile)
    assert [(row["app"], row["outcome"]) for row in children] == [
        ("sh", "exit 7"),
        ("sh", "SIGKILL"),
        ("unshare", "exit 0"),
        ("true", "exit 0"),
        ("true", "exit 0"),
    ]
    assert children[1]["signal"] == signal.SIGKILL
    assert children[3]["namespace_pid"] == 1
    assert [row["pid"] for row in lives(profile, "--user", "nobody")] == [children[4]["pid"]]
    assert children[3] in lives(profile, "--descendants", shell["pid"])
    assert children[0] not in lives(profile, "--descendants", children[2]["pid"])


PARENT = """
import os, sys
def start(mebibytes, milliseconds):
    pid = os.posix_spawn(sys.argv[1], [sys.argv[1], mebibytes, milliseconds], {})
    return os.wait4(pid, 0)[2]
usage = start("100", "4")
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)
held = b"x" * (100 << 20)
start("10", "0")
"""


def test_cpu_time_and_peak_memory_agree_with_the_kernel(cgroup, daemon):
    output = cgroup.run([PYTHON, "-c", PARENT, compile_c("hoard.c")]).stdout
    daemon.stop()

    cpu_seconds, peak = map(float, output.split())
    row, of_a_large_parent = lives(daemon, "--app", "hoard")
    assert row["cpu_time"] / 1e9 == pytest.approx(cpu_seconds, rel=0.15)
    assert row["peak_memory"] == pytest.approx(peak, rel=0.02)
    # The kernel's figure for this one is its parent's.
    assert of_a_large_parent["peak_memory"] is None


def test_a_process_whose_main_thread_has_ended_has_its_memory(tmp_path, cgroup):
    def status(tid):
        return Path(f"/proc/{tid}/status").read_text()

    command = [compile_c("outliving_thread.c"), FOR_GOOD_MILLISECONDS, "worker"]
    with cgroup.background(command) as process:
        wait_for(lambda: "(zombie)" in status(process.pid), "the main thread to end")
        (worker,) = set(os.listdir(f"/proc/{process.pid}/task")) - {str(process.pid)}
        with Daemon(tmp_path / "store", cgroup) as daemon:
            cgroup.await_cpu(0.2)
        peak = int(re.search(r"VmHWM:\s*(\d+)", status(worker))[1]) * 1024

    (row,) = lives(daemon)
    assert row["peak_memory"] == pytest.approx(peak, rel=0.25)


def test_an_idle_process_that_ran_before_the_daemon_is_listed_with_its_memory(tmp_path, cgroup):
    script = tmp_path / "cache.py"
    script.write_text("held = b'x' * (100 << 20)\nprint(flush=True)\ninput()\n")
    with cgroup.background([PYTHON, script]) as process:
        process.stdout.readline()
        with Daemon(tmp_path / "store", cgroup) as daemon:
            wait_for(lambda: lives(daemon), "a life")
        # This file's figure comes from walking the page tables, not from the kernel's counters.
        mapped = re.search(r"Rss:\s*(\d+)", Path(f"/proc/{process.pid}/smaps_rollup").read_text())

    (row,) = lives(daemon)
    assert (row["pid"], row["app"], row["outcome"]) == (process.pid, "cache.py", "running")
    readings = daemon.samples("--event", "process.memory.resident", "--app", "cache.py")
    assert 100 << 20 < readings[0]["value"] < 130 << 20
    assert readings[-1]["value"] == pytest.approx(int(mapped[1]) * 1024, rel=0.05)

    an_hour_on = sample(0, ["main"], time=(datetime.now(UTC) + timedelta(hours=1)).isoformat())
    import_samples(tmp_path / "store", [an_hour_on])
    assert [row["outcome"] for row in lives(daemon, "--app", "cache.py")] == [None]


def test_rules_name_apps_and_command_lines_are_kept_on_request(tmp_path, cgroup):
    config = tmp_path / "retroprof.conf"
    config.write_text("app-rule = nightly: *true --job=7*\ncommand-lines = yes\n")
    with Daemon(tmp_path / "store", cgroup, config=config) as daemon:
        cgroup.run(["true", "--job=7", "\x1b[2J"], env=os.environ | {"SECRET": "hunter2"})

    (row,) = lives(daemon)
    assert (row["app"], row["command_line"]) == ("nightly", "true --job=7 \x1b[2J")
    assert "\x1b" not in daemon.query("ps").stdout


def test_a_fork_storm_is_summed_up_by_app(tmp_path, cgroup):
    storm = shutil.copy(shutil.which("sh"), tmp_path / "storm")
    start = time.monotonic()
    with Daemon(tmp_path / "store", cgroup, "--frequency", 1, "--events", "cpu") as daemon:
        cgroup.run([storm, "-c", "i=0; while [ $((i += 1)) -le 5000 ]; do (:); done"])

    seconds = time.monotonic() - start
    rows = lives(daemon, "--app", "storm")
    assert sum(row["count"] or 1 for row in rows) == 5001
    # A burst of 2,000, then under 6 a second, and those few that were sampled or seen running.
    assert len(rows) < 2020 + 10 * seconds


def test_a_recorder_in_a_pid_namespace_uses_that_namespaces_ids(tmp_path):
    profile, inner = Profile(tmp_path / "inside.rprof"), ["unshare", "-pf", compile_c("split.c")]
    recorder = [RETROPROF, "record", "-o", profile.path, "--", *inner, 300]
    run(["unshare", "-pf", "--mount-proc", *recorder])

    (row,) = lives(profile, "--app", "split")
    assert 1 == row["namespace_pid"] < row["pid"] < 100
    stacks = profile.stacks("--pid", row["pid"], "--match", "three_quarters")
    assert len(stacks) > 100
    assert {stack[0] for stack in stacks} == {"_start"}
