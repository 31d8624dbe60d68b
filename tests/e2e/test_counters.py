"""Counters of the host and its JVMs, against their own accounts."""

import os
import re

import pytest

from support import compile_c, compile_java, record


def total(profile, event, *selection):
    return sum(one["value"] for one in profile.samples("--event", event, *selection))


def test_gc_pauses_agree_with_the_gc_log_and_are_warned_of(tmp_path, cgroup, daemon):
    java = ["java", "-XX:+UseSerialGC", "-Xmx100m", "-cp", compile_java("Garbage.java")]
    log = cgroup.run([*java, "-Xlog:gc", "Garbage", 2500]).stdout
    cgroup.run([*java, "-XX:-UsePerfData", "Garbage", 300])
    daemon.stop()

    logged = sum(map(float, re.findall(r"Pause .* ([\d.]+)ms$", log, re.MULTILINE)))
    counted, silent = (row["pid"] for row in daemon.json("ps", "--app", "Garbage")["rows"])
    assert total(daemon, "jvm.gc.pause") / 1e6 == pytest.approx(logged, rel=0.1)
    assert total(daemon, "jvm.safepoint.time") / 1e6 == pytest.approx(logged, rel=0.1)
    assert 0 < max(s["value"] for s in daemon.samples("--event", "jvm.heap.used")) < 100 << 20
    assert f"Garbage (pid {counted}) was stopped by GC pauses" in daemon.query("top").stderr
    assert re.search(r"HOST CPU.* GC\b", daemon.query("timeline", "--step", "1s").stdout)

    steps = daemon.json("timeline", "--step", "1s", "--pid", silent)["counters"]
    assert {step["gc_pause"] for step in steps} == {None}


def test_the_hosts_cpu_split_adds_up_to_its_cpus(tmp_path):
    profile = record(tmp_path, [compile_c("split.c"), 1000])

    readings = profile.samples("--event", "host.cpu.*")
    span = sum(s["duration"] for s in readings if s["event"] == "host.cpu.user")
    # With tick accounting, time that the hypervisor stole can count twice.
    counted = sum(s["value"] for s in readings if s["event"] != "host.cpu.steal")
    assert counted == pytest.approx(span * os.cpu_count(), rel=0.25)
    assert total(profile, "host.cpu.user") + total(profile, "host.cpu.system") > 0.8e9
