"""`retroprof record` and the quick start."""

import os
import pwd
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import BUILD, RETROPROF, ROOT, Profile, background, compile_c, record, retroprof
from support.environment import PATIENCE_SECONDS, require_root
from support.process import run
from support.stacks import assert_chain


@pytest.fixture(autouse=True)
def _root():
    require_root()


def test_it_records_descendants_and_nothing_else(tmp_path):
    with background([compile_c("split.c"), 600_000]):
        script = '("$0" 100; true) & wait'
        retroprof("record", "--", "sh", "-c", script, compile_c("chain.c"), cwd=tmp_path)

    samples = Profile(tmp_path / "retroprof.rprof").samples()
    assert_chain([sample["stack"] for sample in samples])
    assert {sample["process"] for sample in samples} <= {"sh", "chain"}
    assert {sample["value"] for sample in samples} == {10**9 // 999}


def test_the_command_keeps_its_streams_and_exit_status(tmp_path):
    command = ["sh", "-c", "cat; echo complaint >&2; exit 7"]
    result = retroprof("record", "--", *command, status=7, input="hello", cwd=tmp_path)
    assert result.stdout == "hello"
    assert "complaint" in result.stderr


def test_a_command_that_a_signal_ends_still_leaves_a_profile(tmp_path):
    command = ["sh", "-c", '"$0" 100; kill -KILL $$', compile_c("chain.c")]
    result = retroprof("record", "--", *command, status=None, cwd=tmp_path)
    assert result.returncode in (-signal.SIGKILL, 128 + signal.SIGKILL)
    assert_chain(Profile(tmp_path / "retroprof.rprof").stacks())


@contextmanager
def after_keystroke(number, script, folder):
    """The recorder of a script, whose process group got the signal once the script was ready."""
    command = [RETROPROF, "record", "--", "sh", "-c", script, compile_c("chain.c")]
    with background(command, cwd=folder, start_new_session=True) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        os.killpg(recorder.pid, number)
        yield recorder


def test_ctrl_c_ends_the_command_and_keeps_the_profile(tmp_path):
    script = '"$0" 100; echo ready; exec sleep 600'
    with after_keystroke(signal.SIGINT, script, tmp_path) as recorder:
        assert recorder.wait(PATIENCE_SECONDS) in (-signal.SIGINT, 128 + signal.SIGINT)
    assert_chain(Profile(tmp_path / "retroprof.rprof").stacks())


def test_ctrl_backslash_for_a_thread_dump_leaves_the_recording_whole(tmp_path):
    script = 'trap "" QUIT; echo ready; read go; "$0" 100; exit 7'
    with after_keystroke(signal.SIGQUIT, script, tmp_path) as recorder:
        recorder.stdin.close()
        assert recorder.wait(PATIENCE_SECONDS) == 7
    assert_chain(Profile(tmp_path / "retroprof.rprof").stacks())


def test_a_library_that_is_loaded_late_below_a_setgid_program(tmp_path):
    env = Path(shutil.copy("/usr/bin/env", tmp_path))
    os.chown(env, -1, pwd.getpwnam("nobody").pw_gid)
    env.chmod(0o2750)
    script = "import ctypes, sys; sum(range(10**7)); ctypes.CDLL(sys.argv[1]).plugin_work(500)"
    plugin = compile_c("plugin.c", "-shared", "-fPIC")
    profile = record(tmp_path, [env, sys.executable, "-c", script, plugin])
    assert_chain(profile.stacks(), ["plugin_work"])


def test_a_missing_command_is_named_and_an_earlier_profile_is_kept(tmp_path):
    (tmp_path / "retroprof.rprof").write_text("earlier")
    result = retroprof("record", "--", "no-such-program", status=None, cwd=tmp_path)
    assert result.returncode != 0
    assert "no-such-program" in result.stderr
    assert (tmp_path / "retroprof.rprof").read_text() == "earlier"


def test_an_unwritable_output_is_refused_before_the_command_runs(tmp_path):
    output = tmp_path / "missing/out.rprof"
    result = retroprof("record", "-o", output, "--", "touch", tmp_path / "ran", status=1)
    assert str(output.parent) in result.stderr
    assert not (tmp_path / "ran").exists()


def test_under_sudo_the_command_and_the_file_are_the_invoking_users():
    user = pwd.getpwnam("nobody")
    sudo = {"SUDO_USER": "nobody", "SUDO_UID": str(user.pw_uid), "SUDO_GID": str(user.pw_gid)}
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, user.pw_uid, user.pw_gid)
        command = ["sh", "-c", "id -u; id -G; grep CapEff /proc/self/status"]
        result = retroprof("record", "--", *command, env=os.environ | sudo, cwd=home)
        assert result.stdout.split() == [str(user.pw_uid), str(user.pw_gid), "CapEff:", "0" * 16]
        assert Path(home, "retroprof.rprof").stat().st_uid == user.pw_uid


def test_pid_records_a_running_process_and_leaves_it_running(tmp_path, cgroup):
    profile = Profile(tmp_path / "pid.rprof")
    with (
        cgroup.background([compile_c("chain.c"), 600_000]) as target,
        background([compile_c("split.c"), 600_000]),
    ):
        command = [RETROPROF, "record", "--pid", target.pid, "-o", profile.path]
        cgroup.await_cpu(0.05)
        run([*command, "--duration", "100ms"])
        assert profile.json("status")["window"]["recorded"] >= 100_000_000

        with background(command, stderr=subprocess.PIPE) as recorder:
            assert any("Ctrl-C" in line for line in recorder.stderr)
            cgroup.await_cpu(0.15)
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(PATIENCE_SECONDS) == 0
        assert target.poll() is None
    assert_chain(profile.stacks(), at_least=50)
    assert {sample["pid"] for sample in profile.samples()} == {target.pid}


def test_it_writes_a_flame_graph_directly(tmp_path):
    retroprof("record", "-o", tmp_path / "out.svg", "--", compile_c("chain.c"), 100)
    assert "chain_leaf" in "".join(ElementTree.parse(tmp_path / "out.svg").getroot().itertext())


def test_htm_is_a_page_as_for_flame(tmp_path):
    retroprof("record", "-o", tmp_path / "out.htm", "--", "true")
    assert (tmp_path / "out.htm").read_bytes().lower().startswith(b"<!doctype html")


def test_frequency_sets_what_a_sample_is_worth(tmp_path):
    profile = record(tmp_path, [compile_c("chain.c"), 100], "-F", 200)
    assert {sample["value"] for sample in profile.samples()} == {5_000_000}


def test_it_ends_with_the_hottest_functions_and_a_command_that_works(tmp_path):
    command = ["-o", "my profile.rprof", "--", compile_c("chain.c"), 100]
    result = retroprof("record", *command, cwd=tmp_path)
    lines = result.stderr.splitlines()
    assert "chain_leaf" in result.stderr and "chain_leaf" not in result.stdout and len(lines) < 24
    run(shlex.split(lines[-1]), cwd=tmp_path)
    assert "chain_leaf" in (tmp_path / "flame.html").read_text()
    assert "chain_leaf" not in retroprof("record", "--quiet", *command, cwd=tmp_path).stderr


def test_it_ends_with_the_waits_too_where_they_were_asked_for(tmp_path):
    result = retroprof("record", "-e", "wall", "--", "sleep", "0.05", cwd=tmp_path)
    assert result.stderr.endswith(" --event wall -o flame.html\n")


def test_frames_without_names_come_with_the_remedy_and_under_their_own_label(tmp_path):
    result = retroprof("record", "--", compile_c("chain.c", "-s"), 100, cwd=tmp_path)
    assert "install its debug symbols" in result.stderr
    status = retroprof("status", "--store", "retroprof.rprof", cwd=tmp_path).stdout
    assert re.search(r"Named frames: .*%\n +Unnamed: (?s:.*)no_symbol: ", status)


def test_a_recording_without_samples_says_so_and_suggests_no_report(tmp_path):
    result = retroprof("record", "-e", "alloc", "--", "true", cwd=tmp_path)
    assert "there are no 'alloc' samples" in result.stderr and "--store" not in result.stderr


def test_quickstart_prints_the_top_and_writes_a_flame_graph(tmp_path):
    command = [ROOT / "packaging/quickstart", "--", compile_c("chain.c"), 100]
    result = run(command, cwd=tmp_path, env=os.environ | {"RETROPROF_BUILD": str(BUILD)})
    assert "chain_leaf" in result.stdout and len(result.stdout.splitlines()) < 24
    assert "chain_leaf" in (tmp_path / "retroprof.svg").read_text()
