"""Whatever stops a recording gets one message, with the cause and the remedy."""

import os
from pathlib import Path

import pytest

from support import RETROPROF, RETROPROFD, Daemon, compile_c, retroprof
from support.environment import require, require_root
from support.process import run

WITHOUT_PRIVILEGES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
WITHOUT_BTF = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs - /sys/kernel/btf && exec "$@"', "-"]


@pytest.fixture
def retroprofd(tmp_path, cgroup):
    """The daemon's command line. Even if it wrongly starts, it sees only an empty cgroup."""
    return [RETROPROFD, "--config", os.devnull, "--store", tmp_path, "--cgroup", cgroup.path]


def refusal(command, status, **options):
    """The one message with which a command fails."""
    lines = run(command, status, **options).stderr.splitlines()
    lines = [line for line in lines if "--help" not in line or len(lines) == 1]
    assert len(lines) == 1, lines
    return lines[0]


def on_old_kernel():
    library = compile_c("old_kernel.c", "-shared", "-fPIC")
    return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}


def test_check_passes_on_this_host():
    require_root()
    assert "BTF" in retroprof("check").stdout


@pytest.mark.parametrize(
    ("wrapper", "cause", "remedy"),
    [(WITHOUT_PRIVILEGES, "CAP_BPF", "sudo"), (WITHOUT_BTF, "BTF", "CONFIG_DEBUG_INFO_BTF")],
    ids=["privileges", "btf"],
)
def test_a_host_that_cannot_profile(retroprofd, tmp_path, wrapper, cause, remedy):
    for command in [retroprofd, [RETROPROF, "record", "--", "touch", "ran"]]:
        message = refusal([*wrapper, *command], 1, cwd=tmp_path)
        assert cause in message and remedy in message
    assert not (tmp_path / "ran").exists()
    assert remedy in " ".join(run([*wrapper, RETROPROF, "check"], 1).stdout.split())


def test_an_unsafe_kernel_is_refused_unless_allowed(retroprofd, tmp_path, cgroup):
    message = refusal(retroprofd, 1, env=os.environ | on_old_kernel())
    assert "6.1.36" in message and "allow-unsafe-kernel" in message
    with Daemon(tmp_path, cgroup, "--allow-unsafe-kernel", env=on_old_kernel()) as daemon:
        assert daemon.process.poll() is None


def test_an_unwritable_store(retroprofd, tmp_path):
    read_only = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs -o ro - "$0" && exec "$@"', tmp_path]
    message = refusal([*read_only, *retroprofd], 1)
    assert str(tmp_path) in message and "read-only" in message.lower()


def test_a_locked_store(retroprofd, daemon):
    message = refusal([*retroprofd, "--store", daemon.path], 1)
    assert str(daemon.path) in message and "another" in message.lower()
    assert daemon.process.poll() is None


@pytest.mark.parametrize(
    "flags",
    [
        ["--frequency", "fast"],
        ["--frequency", "0"],
        ["--frequency", "99999999"],
        ["--max-size", "12 parsecs"],
        ["--max-age", "-3d"],
        ["--events", "cpuu"],
        ["--jvm", "maybe"],
        ["--frobnicate"],
        ["stray"],
    ],
    ids=" ".join,
)
def test_a_wrong_flag_is_quoted(retroprofd, flags):
    assert flags[-1] in refusal([*retroprofd, *flags], 2)


def test_a_missing_cgroup_or_config_file_is_named(retroprofd):
    for flag in ["--cgroup", "--config"]:
        result = run([*retroprofd, flag, "/no/such/thing"], None)
        assert result.returncode in (1, 2)
        assert "/no/such/thing" in result.stderr


@pytest.mark.parametrize(
    ("line", "quoted"),
    [("frequency = fast", "fast"), ("frequenzy = 49", "frequenzy"), ("just words", "=")],
)
def test_a_wrong_config_line_is_located(retroprofd, tmp_path, line, quoted):
    config = tmp_path / "retroprof.conf"
    config.write_text(f"# settings\nmax-age = 3d\n{line}\n")
    message = refusal([*retroprofd, "--config", config], 2)
    assert f"{config}:3" in message and quoted in message


@pytest.mark.parametrize(
    ("arguments", "quoted"),
    [(["-F", "fast", "--", "true"], "fast"), (["-e", "cpuu", "--", "true"], "cpuu"), ([], "--pid")],
)
def test_wrong_usage_of_record(tmp_path, arguments, quoted):
    assert quoted in retroprof("record", *arguments, status=2, cwd=tmp_path).stderr


def test_record_of_a_pid_that_does_not_exist(tmp_path):
    require_root()
    beyond_pid_max = "4194304"
    command = [RETROPROF, "record", "--pid", beyond_pid_max, "-d", "1s"]
    assert beyond_pid_max in refusal(command, 1, cwd=tmp_path)


def test_a_kernel_of_another_architecture(retroprofd, tmp_path):
    """As an emulator of programs shows it."""
    setting = Path("/proc/sys/kernel/arch")
    require(setting.exists(), "Linux 6.1, which tells its architecture")
    (tmp_path / "arch").write_text("riscv64\n")
    script = f'mount --bind "$0" {setting} && exec "$@"'
    message = refusal(["unshare", "--mount", "sh", "-c", script, tmp_path / "arch", *retroprofd], 1)
    assert "the kernel runs on riscv64" in message and "for that architecture" in message
