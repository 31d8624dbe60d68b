"""The daemon's config file: reading it, reloading it, and the health line that shows the result."""

import re
import signal
from pathlib import Path

import pytest

from support import RETROPROFD, ROOT, Daemon, compile_c, wait_for
from support.environment import PATIENCE_SECONDS
from support.process import run


def health(limit):
    return f"STATUS=Recording: 0 samples, 0 lost, 100.0% whole stacks; store limited to {limit}"


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "retroprof.conf"
    path.write_text("max-size = 100M\n")
    return path


def reload(daemon, config, text, message):
    config.write_text(text)
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: message in daemon.log, f"'{message}' in the log")


def test_settings_come_from_the_config_file_and_flags_win(tmp_path, cgroup, config):
    text = f"\ufeff# A comment\r\n\r\nstore = {tmp_path / 'unused'}\r\n  Frequency=250  \r\n"
    config.write_bytes(text.encode())
    with Daemon(tmp_path / "store", cgroup, config=config) as daemon:
        cgroup.run([compile_c("chain.c"), 100])

    assert {sample["value"] for sample in daemon.samples()} == {4_000_000}
    assert not (tmp_path / "unused").exists()


@pytest.mark.parametrize("length", [183, 184, 185, 186, 187, 5000])
@pytest.mark.parametrize("comment", ["", " ; why", " # why"])
def test_a_line_may_be_of_any_length(config, length, comment):
    config.write_text(f"frequency = {'0' * length}49{comment}\nmax-size = often\n")
    result = run([RETROPROFD, "--config", config, "--check-config"], status=2)
    assert f"{config}:2: max-size" in result.stderr


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_wrong_line_has_its_number_however_lines_end(config, end):
    config.write_bytes(end.join(["# A comment", "", "frequency = often", ""]).encode())
    result = run([RETROPROFD, "--config", config, "--check-config"], status=2)
    assert f"{config}:3: frequency" in result.stderr


def test_every_line_of_the_shipped_config_is_accepted(tmp_path, cgroup, config):
    lines = (ROOT / "packaging/retroprof.conf").read_text().splitlines()
    settings = [line[1:] for line in lines if re.match(r"#(?!cgroup|debug-dir)[a-z-]+ = ", line)]
    assert len(settings) >= 8
    config.write_text("\n".join(settings))
    with Daemon(tmp_path / "store", cgroup, config=config) as daemon:
        cgroup.run([compile_c("chain.c"), 400])
    assert {sample["value"] for sample in daemon.samples()} == {10**9 // 49}


def test_limits_apply_at_once_and_a_wrong_file_changes_nothing(tmp_path, cgroup, config):
    with Daemon(tmp_path / "store", cgroup, config=config) as daemon:
        daemon.await_notification(health("100.0 MiB"))
        reload(daemon, config, "max-size = 200M\n", "reloaded the settings")
        daemon.await_notification(health("200.0 MiB"))
        reload(daemon, config, "max-size = 300M\nfrequency = lots\n", f"{config}:2")
        assert "keeping the old settings" in daemon.log
        daemon.await_notification(health("200.0 MiB"))


def test_without_a_supervisor_other_changes_wait_for_a_restart(tmp_path, cgroup, config):
    with Daemon(tmp_path / "store", cgroup, config=config) as daemon:
        reload(daemon, config, "frequency = 99\n", "need a restart")
        cgroup.run([compile_c("chain.c"), 400])
    assert {sample["value"] for sample in daemon.samples()} == {10**9 // 49}


def test_a_supervisor_is_asked_for_the_restart(tmp_path, cgroup, config):
    env = {"RETROPROF_RESTARTS": "1"}
    with Daemon(tmp_path / "store", cgroup, config=config, env=env) as daemon:
        cgroup.run([compile_c("chain.c"), 400])
        reload(daemon, config, "frequency = 99\n", "restarting")
        assert daemon.process.wait(PATIENCE_SECONDS) == 75
    assert daemon.samples()


def test_check_config_only_checks(tmp_path, cgroup, config):
    command = [RETROPROFD, "--check-config", "--config", config, "--store", tmp_path / "store"]
    run([*command, "--cgroup", cgroup.path])
    assert not (tmp_path / "store").exists()
    config.write_text("max-size = 500\n")
    assert f"{config}:1" in run([*command, "--cgroup", cgroup.path], 2).stderr


def test_a_listener_that_stops_reading_does_not_stop_the_daemon(tmp_path, cgroup, config):
    queue_length = int(Path("/proc/sys/net/unix/max_dgram_qlen").read_text())
    env = {"WATCHDOG_USEC": "4000"}
    with Daemon(tmp_path / "store", cgroup, config=config, env=env) as daemon:
        for count in range(1, min(queue_length, 20) + 5):
            daemon.process.send_signal(signal.SIGHUP)
            wait_for(lambda count=count: daemon.log.count("reloaded") == count, "a reload")
        wait_for(lambda: any(daemon.path.glob("*.rprof")), "a flush")
