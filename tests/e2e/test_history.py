"""The daemon keeps history through new limits, and tells when some goes."""

import random
import re
import signal

import pytest

from support import RETROPROFD, Daemon, Profile, compile_c, cpu_at, wait_for
from support.environment import PATIENCE_SECONDS
from support.process import run
from support.segments import store_size
from support.shop import import_samples, sample

SPAN = r"\d+ samples in \d+ files?, from 20\d\d-\S+ \S+ to 20\d\d-\S+ \S+ UTC"


def check_config(store, *flags):
    command = [RETROPROFD, "--config", "/dev/null", "--check-config", "--store", store.path]
    return run([*command, *flags]).stderr


def cpu_samples(store):
    return store.json("top")["samples"]


def test_a_lower_cap_thins_first_and_logs_what_it_then_deletes(tmp_path, cgroup):
    chance = random.Random(1)
    for minute in range(4):
        samples = [
            sample(minute * 60_000 + i * 10, ["main", "work"], value=chance.getrandbits(40))
            for i in range(5000)
        ]
        store = import_samples(tmp_path / "store", samples)
    total, cap = store.json("top")["total"], store_size(store.path) * 9 // 10
    assert re.search(f"will thin its history.*{SPAN}", check_config(store, "--max-size", cap))
    assert check_config(store, "--max-size", "1G") == ""

    with Daemon(store.path, cgroup, "--max-size", cap) as daemon:
        wait_for(lambda: store.json("status")["store"]["size"] <= cap, "the cap to hold")
    assert store.json("top")["total"] == total
    assert "will thin its history" in daemon.log and "deleted" not in daemon.log

    names = [f"{chance.getrandbits(256):x}" for _ in range(3000)]  # which thinning keeps
    import_samples(store.path, [sample(300_000, [name]) for name in names])
    with Daemon(store.path, cgroup, "--max-size", "64K") as daemon:
        wait_for(lambda: "deleted history" in daemon.log, "a deletion")
    span = "3000 samples in 1 file, from 2026-12-24 14:05:00 to 2026-12-24 14:05:00 UTC"
    assert f"deleted history from {store.path} to keep a max-size of 64.0 KiB: {span}" in daemon.log
    assert store.json("top")["total"] == total


@pytest.mark.parametrize("spelling, meaning", [("14", "14 seconds"), ("1M", "1 minute")])
def test_check_config_spells_out_an_ambiguous_span(tmp_path, spelling, meaning):
    store = Profile(tmp_path / "store")
    for key in ["max-age", "segment-span"]:
        assert f"{key}: '{spelling}' means {meaning}" in check_config(store, f"--{key}", spelling)
    assert check_config(store, "--max-age", "14s", "--segment-span", "1min") == ""


def test_an_ambiguous_age_spares_older_history_and_a_clear_one_warns(tmp_path, cgroup):
    store, config = Profile(tmp_path / "store"), tmp_path / "retroprof.conf"
    with Daemon(store.path, cgroup, *cpu_at(999)):
        cgroup.run([compile_c("chain.c"), 100])
    recorded = cpu_samples(store)
    [old_file] = store.path.glob("*.rprof")
    wait_for(lambda: "will delete" in check_config(store, "--max-age", "1s"), "it to be old")
    assert re.search(f"1 second will delete .*{SPAN}", check_config(store, "--max-age", "1s"))
    assert "will delete" not in check_config(store, "--max-age", "1")

    config.write_text("max-age = 1\n")
    with Daemon(store.path, cgroup, config=config) as daemon:
        wait_for(lambda: "'1' means 1 second" in store.query("status").stdout, "the note")
        assert "max-age: '1' means 1 second" in daemon.log
        assert cpu_samples(store) == recorded > 0

        config.write_text("max-age = 1s\n")
        daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: not old_file.exists(), "the old file to expire")
    assert re.search(f"will delete history .*{SPAN}\n.*deleted history .*{SPAN}", daemon.log)


def test_recording_goes_on_in_a_new_store_or_the_daemon_fails(tmp_path, cgroup):
    path = tmp_path / "store"
    with (
        cgroup.background([compile_c("chain.c"), 600000]),
        Daemon(path, cgroup, *cpu_at(199)) as daemon,
    ):
        wait_for(lambda: cpu_samples(daemon), "samples")
        path.rename(tmp_path / "removed")
        wait_for(lambda: any(path.glob("*.rprof")) and cpu_samples(daemon), "a new store")
        assert re.search(f"something else removed history .*{SPAN}", daemon.log)
        lost = daemon.json("status")["tallies"]["lost.store_removed"]
        assert lost >= Profile(tmp_path / "removed").json("status")["tallies"]["samples.stored"]

        daemon.process.send_signal(signal.SIGSTOP)  # so that it does not see the step between
        path.rename(tmp_path / "removed again")
        path.write_text("no folder")
        daemon.process.send_signal(signal.SIGCONT)
        assert daemon.process.wait(PATIENCE_SECONDS) == 1
    assert "the store was removed or replaced, and cannot open the store" in daemon.log
