"""The events off-cpu, wall and lock, against the times that the workloads measure themselves."""

import time
from datetime import datetime
from pathlib import Path

import pytest

from support import Daemon, compile_c, record, wait_for
from support.amounts import printed_amounts, record_amounts, total
from support.java import indexed, jdk_home
from support.workloads import compile_java


@pytest.fixture(scope="module")
def waits():
    return compile_c("waits.c")


def test_long_and_short_sleeps_add_up(tmp_path, waits):
    profile, truth = record_amounts(tmp_path, [waits, "sleeps"], "-e", "wall")
    samples = profile.samples("-e", "off-cpu")
    for function in ("sleep_long", "sleep_short"):
        assert total(samples, function) == pytest.approx(truth[function], rel=0.1)

    longest = max((s for s in samples if "sleep_long" in s["stack"]), key=lambda s: s["value"])
    assert longest["labels"] == {"state": "sleeping"}
    assert "[incomplete]" not in longest["stack"] and longest["stack"][-1].endswith("_nanosleep")
    wall = profile.json("top", "-e", "wall")["total"]
    parts = [profile.json("top", "-e", event)["total"] for event in ("cpu", "off-cpu")]
    assert wall == pytest.approx(sum(parts), rel=0.001)

    start = datetime.fromisoformat(longest["time"]).timestamp()
    window = ["--since", f"@{start + 0.2:.3f}", "--until", f"@{start + 0.3:.3f}"]
    part = profile.json("top", "-e", "off-cpu", "--tid", longest["tid"], *window)
    assert part["total"] == pytest.approx(100e6, rel=0.02)


def test_waiting_for_a_cpu_is_runnable(tmp_path, waits):
    profile, truth = record_amounts(tmp_path, [waits, "crowd"], "-e", "off-cpu")
    samples = profile.samples("-e", "off-cpu", "--label", "state=runnable")
    assert total(samples, "compete") == pytest.approx(truth["compete"], rel=0.1)


def test_waiting_for_the_disk_is_uninterruptible(tmp_path):
    command = [compile_c("disk.c"), tmp_path / "data", "write:20:1024"]
    samples = record(tmp_path, command, "-e", "off-cpu").samples("-e", "off-cpu")
    states = {s["labels"]["state"] for s in samples if "write_direct" in s["stack"]}
    assert "uninterruptible" in states and "sleeping" not in states


@pytest.mark.parametrize("events", ["lock", "off-cpu,lock"])
def test_only_locks_are_lock_time(tmp_path, waits, events):
    profile, truth = record_amounts(tmp_path, [waits, "locks"], "-e", events)
    samples = profile.samples("-e", "lock")
    for function in ("wait_for_mutex", "wait_for_rwlock"):
        assert total(samples, function) == pytest.approx(truth[function], rel=0.1)
    for function in ("pthread_cond_wait", "pthread_barrier_wait", "usleep"):
        assert total(samples, function) == 0
    assert bool(profile.samples("-e", "off-cpu")) == ("off-cpu" in events)


@pytest.mark.parametrize("release", [8, 25])
def test_java_monitors_and_locks(tmp_path, cgroup, release):
    command = [indexed(jdk_home(release) / "bin/java"), "-cp", compile_java("Locks.java"), "Locks"]
    with (
        Daemon(tmp_path / "store", cgroup, "--events", "lock") as daemon,
        cgroup.background(command) as java,
    ):
        truth = printed_amounts(java.stdout.readline() + java.stdout.readline())
        daemon.stop()
    samples = daemon.samples("-e", "lock")
    for method in ("waitForMonitor", "waitForLock"):
        assert total(samples, f"Locks.{method}") == pytest.approx(truth[method], rel=0.1)
    idle = ["Locks.waitForNotice", "java.util.concurrent.ThreadPoolExecutor.getTask"]
    for method in (*idle, "java.lang.Thread.sleep"):
        assert total(samples, method) < 0.1 * truth["waitForMonitor"]


def test_stuck_threads_show_before_they_wake_and_count_once(tmp_path, cgroup, waits):
    def stuck(event, function):
        return total(daemon.samples("-e", event), function)

    # More than one scan opens, and all blocked before the daemon starts.
    threads = 300
    with cgroup.background([waits, "stuck", threads + 1], bufsize=1) as process:
        assert process.stdout.readline() == "stuck\n"
        earliest = time.time_ns()
        with Daemon(tmp_path / "store", cgroup, "--events", "off-cpu,lock") as daemon:
            ready = time.time_ns()
            wait_for(lambda: stuck("lock", "stuck_on_mutex"), "the thread that is stuck")
            released = time.time_ns()
            process.stdin.write("\n")
            assert process.stdout.readline() == "released\n"
            wait_for(lambda: len(read_threads(process.pid)) == 1, "the threads to end")
            latest = time.time_ns()

    least, most = 0.8 * (released - ready), latest - earliest
    assert least < stuck("lock", "stuck_on_mutex") < most
    assert least < stuck("off-cpu", "stuck_in_read") / threads < most
    assert stuck("lock", "stuck_in_read") == 0


def read_threads(pid):
    return list(Path(f"/proc/{pid}/task").iterdir())


def test_a_storm_of_switches_is_thinned(tmp_path, cgroup, waits):
    rounds = 200_000
    with Daemon(tmp_path / "store", cgroup, "--events", "wall", "--frequency", 199) as daemon:
        truth = printed_amounts(cgroup.run([waits, "ping-pong", rounds]).stdout)
        cpu_seconds = cgroup.cpu_seconds()
    samples = daemon.samples("-e", "off-cpu")
    assert len(samples) < rounds / 4
    assert total(samples, "ping") == pytest.approx(truth["ping"], rel=0.2)
    assert daemon.json("status")["quality"]["lost_samples"] == 0
    assert total(daemon.samples()) > 0.5e9 * cpu_seconds
