"""`retroprof heap`: its snapshots, and the JVMs that it must leave alone."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import RETROPROF, Profile, background, compile_java, retroprof, wait_for
from support.environment import PATIENCE_SECONDS, require_root
from support.java import as_nobody_in_a_container, jdk_home
from support.process import ask

KEPT = "Retainer$Kept"


@contextmanager
def retainer(*flags, release=None, wrapper=(), classes=None):
    """Checks at the end that the JVM still works, and has printed nothing of its own."""
    java = [jdk_home(release) / "bin/java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    command = [*wrapper, *java, *flags, "-cp", classes or compile_java("Retainer.java"), "Retainer"]
    with background(command, bufsize=1, stderr=subprocess.STDOUT, cwd="/") as process:
        assert ask(process, 1) == "holding 1\n"
        yield process
        output, _ = process.communicate("0\n")
        assert process.returncode == 0 and output.startswith("holding") and output.count("\n") == 1


def snapshot(pid, path, *flags):
    assert "pause" in retroprof("heap", pid, "-o", path, *flags).stderr
    return {s["labels"]["class"]: s for s in Profile(path).samples("-e", "heap")}


def refusal(pid, folder):
    message = retroprof("heap", pid, "-o", folder / "refused.rprof", status=1).stderr
    assert not list(folder.glob("*refused*")) and not Path(f"/tmp/.attach_pid{pid}").exists()
    return message


@pytest.mark.parametrize("release", [8, 17, 25])
def test_a_heap_diff_leads_with_what_grew(tmp_path, release):
    with retainer(release=release) as java:
        before = snapshot(java.pid, tmp_path / "before")
        ask(java, 50_000)
        with_garbage = snapshot(java.pid, tmp_path / "all", "--all")
        after = snapshot(java.pid, tmp_path / "after")
    assert after[KEPT]["count"] - before[KEPT]["count"] == 50_000
    assert after[KEPT]["stack"] == [KEPT] and after[KEPT]["app"] == "Retainer"
    assert "Retainer$Dropped" in with_garbage and "Retainer$Dropped" not in after
    assert "java.lang.Object[]" in after

    base = ["--event", "heap", "--base-store", tmp_path / "before"]
    first = Profile(tmp_path / "after").json("diff", *base)["rows"][0]
    assert KEPT in first.values() and first["change"] == 50_000 * before[KEPT]["value"]


def test_heap_of_another_user_in_a_container(tmp_path):
    require_root()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as classes:
        shutil.copytree(compile_java("Retainer.java"), classes, dirs_exist_ok=True)
        Path(classes).chmod(0o755)
        with retainer(wrapper=as_nobody_in_a_container(), classes=classes) as outer:
            pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
            kept = snapshot(pid, tmp_path / "heap")[KEPT]
            assert not list(Path(f"/proc/{pid}/root/tmp").glob(".attach_pid*"))
    assert (kept["count"], kept["uid"], kept["namespace_pid"]) == (1, 65534, 1)


def test_heap_uses_the_socket_of_a_jvm_that_sigquit_would_kill(tmp_path):
    with retainer("-Xrs") as java:
        assert snapshot(java.pid, tmp_path / "heap")[KEPT]["count"] == 1
        Path(f"/tmp/.java_pid{java.pid}").unlink()
        assert "-Xrs" in refusal(java.pid, tmp_path)


def test_heap_where_the_socket_was_deleted(tmp_path):
    with retainer(release=8) as old, retainer(release=17) as new:
        for java in (old, new):
            snapshot(java.pid, tmp_path / "heap")
            Path(f"/tmp/.java_pid{java.pid}").unlink()
        assert "was deleted" in refusal(old.pid, tmp_path)
        assert KEPT in snapshot(new.pid, tmp_path / "heap")


def test_two_snapshots_at_once_cause_no_thread_dump(tmp_path):
    with retainer() as java:
        commands = [[RETROPROF, "heap", str(java.pid), "-o", tmp_path / name] for name in "ab"]
        runs = [subprocess.Popen(command) for command in commands]
        assert 0 in [each.wait(PATIENCE_SECONDS) for each in runs]


def test_heap_refuses_when_attach_is_disabled(tmp_path):
    hidden = ["env", "JDK_JAVA_OPTIONS=-XX:+DisableAttachMechanism", "sh", "-c", 'exec "$@" 2>&-']
    with retainer("-XX:-UsePerfData", wrapper=[*hidden, "sh"]) as java:
        assert "attach is disabled" in refusal(java.pid, tmp_path)


def test_heap_refuses_a_stopped_jvm(tmp_path):
    with retainer() as java:
        java.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, java.pid, os.WSTOPPED)
        assert "stopped" in refusal(java.pid, tmp_path)
        java.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("release", [8, 17])
def test_heap_refuses_a_jvm_that_is_starting(tmp_path, release):
    gate = tmp_path / "gate"
    pause = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+PauseAtStartup"]
    command = [jdk_home(release) / "bin/java", *pause, f"-XX:PauseAtStartupFile={gate}"]
    with background([*command, "-cp", compile_java("Retainer.java"), "Retainer"]) as java:
        wait_for(gate.exists, "the JVM to pause")
        assert "still starting" in refusal(java.pid, tmp_path)
        gate.unlink()
        assert java.communicate("1\n")[0] == "holding 1\n"


def test_heap_refuses_what_is_no_jvm(tmp_path):
    with background(["cat"]) as process:
        assert "'cat' is not a JVM" in refusal(process.pid, tmp_path)
        assert process.communicate("alive")[0] == "alive"
    assert "no such process" in refusal(process.pid, tmp_path)
    assert "'12x'" in retroprof("heap", "12x", "-o", tmp_path / "heap", status=2).stderr
