"""Waits at the daemon's defaults, against the times that the workloads measure themselves."""

import pytest

from support import Daemon, compile_c, wait_for
from support.amounts import printed_amounts, total
from support.convoys import WAITERS, convoy_command
from support.process import ask

# From here on the daemon surveys ten times a second, so a short convoy is enough.
FREQUENCY = 499


@pytest.mark.parametrize("language", WAITERS)
def test_a_convoy_leads_the_report(tmp_path, cgroup, language):
    command = convoy_command(language, 4000, 20_000)
    with (
        Daemon(tmp_path / "store", cgroup, "--frequency", FREQUENCY) as daemon,
        cgroup.background(command, bufsize=1) as process,
    ):
        idle = ["-e", "off-cpu", "--match", "await_work|getTask"]
        wait_for(lambda: daemon.json("top", *idle)["samples"] >= 20, "the idle pool to show")
        waited = printed_amounts(ask(process, ""))["waited"]
        daemon.stop()

    for event in ("off-cpu", "lock"):
        assert WAITERS[language] in daemon.query("top", "-e", event, "-n", 1).stdout
    report = daemon.json("top", "-e", "off-cpu", "--leaf", "own", "--idle", "hide")
    assert report["rows"][0]["self"] == pytest.approx(waited, rel=0.2)
    assert report["idle"] > 20 * 4e9
    assert daemon.json("top", *idle, "--idle", "hide", "--label", "state=sleeping")["total"] == 0


def test_a_stuck_thread_shows_while_it_waits(tmp_path, cgroup):
    with (
        cgroup.background([compile_c("waits.c"), "stuck", 3]) as process,
        Daemon(tmp_path / "store", cgroup, "--frequency", FREQUENCY) as daemon,
    ):
        assert process.stdout.readline() == "stuck\n"
        wait_for(lambda: daemon.json("waits", "-e", "lock")["rows"], "the thread that is stuck")
    report = daemon.json("waits", "-e", "lock")
    assert [row["function"] for row in report["rows"]] == ["stuck_on_mutex"]
    assert total(daemon.samples("-e", "lock"), "stuck_in_read") == 0
    assert report["events_off"] == []


def test_naming_a_wait_event_makes_both_exact(tmp_path, cgroup):
    with Daemon(tmp_path / "store", cgroup, "--events", "sampled-waits,lock") as daemon:
        cgroup.run([compile_c("waits.c"), "sleeps"])
    samples = daemon.samples("-e", "off-cpu")
    assert len(samples) > 100 and not any("period" in sample for sample in samples)
