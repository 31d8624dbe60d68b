"""The event `call`: exact counts in C, Go and Java, and JVMs that go on unharmed."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import Profile, background, compile_java, record, retroprof, wait_for
from support.calls import PREFIXES, calls_command, counting
from support.environment import require_root
from support.java import as_nobody_in_a_container, jdk_home
from support.process import ask, run

CALLS = 200_000
RELEASES = [8, 11, 17, 21, 25] if os.environ.get("RETROPROF_JDKS") == "all" else [25]


def counts(path):
    rows = Profile(path).json("top", "-e", "call")["rows"]
    return {row["function"]: row["self"] for row in rows if row["self"]}


def assert_counted(profile, language):
    prefix = PREFIXES[language]
    samples = profile.samples("-e", "call")
    assert sum(sample["value"] for sample in samples) == CALLS
    assert {sample["labels"]["function"] for sample in samples} == {prefix + "counted"}
    assert {sample["stack"][-1] for sample in samples} == {prefix + "counted"}
    seldom = [sample["value"] for sample in samples if sample["stack"][-2] == prefix + "seldom"]
    often = [sample["value"] for sample in samples if sample["stack"][-2] == prefix + "often"]
    assert len(seldom) + len(often) == len(samples)
    assert sum(seldom) == CALLS / 4


@contextmanager
def server(language, release=None, flags=()):
    command = calls_command(language, release)
    with background([command[0], *flags, *command[1:]], bufsize=1, stderr=subprocess.DEVNULL) as it:
        assert ask(it, CALLS).strip().isdigit()
        yield it
        assert ask(it, 100).strip().isdigit()


def refusal(folder, *arguments, status=1, **options):
    result = retroprof("record", "-o", folder / "refused", *arguments, status=status, **options)
    return result.stderr


@pytest.mark.parametrize("language", ["c", "go", pytest.param("java", marks=pytest.mark.alone)])
def test_a_command_is_counted_from_its_first_call(tmp_path, language):
    name = f"call:{PREFIXES[language]}counted"
    profile = record(tmp_path, calls_command(language), "-e", name, input=f"{CALLS}\n")
    assert_counted(profile, language)


@pytest.mark.parametrize(
    ("language", "release"), [("c", None), ("go", None), *(("java", each) for each in RELEASES)]
)
def test_a_running_process_is_counted(tmp_path, language, release):
    with (
        server(language, release) as process,
        counting(process.pid, tmp_path / "calls", PREFIXES[language] + "counted") as log,
    ):
        ask(process, CALLS)
    assert ("loading retroprof's agent" in "".join(log)) == (language == "java")
    assert_counted(Profile(tmp_path / "calls"), language)


def test_the_linkers_own_memcpy_is_not_taken_for_the_programs(tmp_path):
    result = retroprof(
        "record", "-e", "call:memcpy", "-o", tmp_path / "calls", "--", "sleep", 0.2, status=1
    )
    assert "chooses among its variants" in result.stderr


def test_libraries_globs_and_other_events(tmp_path):
    events = ["-e", "call:libc:fflush,cpu", "-e", "call:s*dom"]
    profile = record(tmp_path, calls_command("c"), *events, input="400\n800\n")
    assert counts(profile.path) == {"fflush": 2, "seldom": 300}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cuonted", "no function 'cuonted' was found; did you mean 'counted'"),
        ("libm:fflush", "it is in libc.so.6"),
    ],
)
def test_an_unknown_function_is_refused(tmp_path, name, message):
    with server("c") as process:
        assert message in refusal(tmp_path, "-e", f"call:{name}", "-p", process.pid)
    assert not list(tmp_path.iterdir())
    assert message in refusal(tmp_path, "-e", f"call:{name}", "--", *calls_command("c"), input="")


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["-e", "call"], "call:FUNCTION"), (["-e", "call:"], "expected call:FUNCTION")],
)
def test_wrong_usage(tmp_path, flags, message):
    assert message in refusal(tmp_path, *flags, "--", "true", status=2)


@pytest.mark.parametrize("release", RELEASES)
def test_changed_methods_work_as_before(tmp_path, release):
    with server("java", release, ["-Xverify:all"]) as java:
        line = ask(java, 0)
        names = ["Calls$Awkward.*", "Calls.counted(J"]
        with counting(java.pid, tmp_path / "calls", *names):
            assert ask(java, 0) == line
            ask(java, 400)
    awkward = {"Calls$Awkward.<init>": 4, "Calls$Awkward.compareTo": 1}
    assert counts(tmp_path / "calls") == awkward | {"Calls.counted": 100}


def test_the_verifier_takes_all_of_a_package_changed(tmp_path):
    """Real classes have every form of stack map."""
    command = calls_command("java")
    checked = [command[0], "-Xverify:all", *command[1:]]
    events = ["-e", "call:java.util.regex.*.*,call:java.util.Scanner.*"]
    result = retroprof("record", "-o", tmp_path / "calls", *events, "--", *checked, input="0\n")
    assert result.stdout.startswith("line ") and "not understood" not in result.stderr
    assert counts(tmp_path / "calls")["java.util.Scanner.nextInt"] == 2  # one calls the other


def test_a_method_that_cannot_be_counted_says_why(tmp_path):
    with server("java") as java:
        for name, message in {
            "Calls.elsewhere": "it is native",
            "java.lang.Math.max(II)": "the JIT replaces it",
            "Calls.cuonted": "did you mean 'Calls.counted'",
            "Scanner.nextInt": "'java.util.Scanner.nextInt'",
        }.items():
            assert message in refusal(tmp_path, "-e", f"call:{name}", "-p", java.pid)
        with counting(java.pid, tmp_path / "calls", "Calls.often"):
            second = refusal(tmp_path, "-e", "call:Calls.seldom", "-p", java.pid)
            ask(java, 400)
    assert "another recording" in second and counts(tmp_path / "calls") == {"Calls.often": 300}


def test_a_jvm_is_restored_even_if_retroprof_is_killed(tmp_path):
    log = tmp_path / "redefined"
    with server("java", flags=[f"-Xlog:redefine+class+load:file={log}"]) as java:
        with counting(java.pid, tmp_path / "killed", "Calls.counted", ending=signal.SIGKILL):
            ask(java, 400)
        wait_for(lambda: log.read_text().count("redefined name=Calls") == 2, "the old method")
        tasks = Path(f"/proc/{java.pid}/task")
        wait_for(
            lambda: "retroprof" not in run(["grep", "-hs", "", *tasks.glob("*/comm")], None).stdout,
            "its thread",
        )
        with counting(java.pid, tmp_path / "calls", "Calls.counted"):
            ask(java, 400)
        maps = Path(f"/proc/{java.pid}/maps").read_text().splitlines()
        assert len([line for line in maps if "r-xp" in line and "retroprof-agent" in line]) == 1
        assert not list(Path("/tmp").glob(f".retroprof-{java.pid}-*"))
    assert counts(tmp_path / "calls") == {"Calls.counted": 400}


def test_another_user_in_a_container(tmp_path):
    require_root()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as classes:
        shutil.copytree(compile_java("calls/Calls.java"), classes, dirs_exist_ok=True)
        Path(classes).chmod(0o755)
        java = [jdk_home() / "bin/java", "-cp", classes, "Calls"]
        with background([*as_nobody_in_a_container(), *java], bufsize=1, cwd="/") as outer:
            ask(outer, 4)
            pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
            with counting(pid, tmp_path / "calls", "Calls.counted"):
                ask(outer, 400)
    assert counts(tmp_path / "calls") == {"Calls.counted": 400}


@contextmanager
def touchy(release):
    classes = compile_java("calls/Touchy.java", flags=["-parameters"])
    command = [jdk_home(release) / "bin/java", "-cp", classes, "Touchy"]
    with background(command, bufsize=1, stderr=subprocess.DEVNULL) as java:
        assert ask(java, "virtual" if release >= 21 else "hello") == "word\n"
        yield java
        assert ask(java, "sandbox") == "word\n"


def test_a_method_that_mounts_virtual_threads_can_be_counted(tmp_path):
    with touchy(21) as java, counting(java.pid, tmp_path / "calls", "java.lang.Thread.is*"):
        assert ask(java, "virtual") == "word\n"
    assert counts(tmp_path / "calls")["java.lang.Thread.isInterrupted"] >= 200


def test_what_would_break_a_program_is_refused(tmp_path):
    with touchy(11) as java:
        for name, message in {
            "Touchy.answer": "names of its parameters",
            "java.*.*": "narrower",
        }.items():
            assert message in refusal(tmp_path, "-e", f"call:{name}", "-p", java.pid)
        command = java.args
    result = retroprof(
        "record",
        "-e",
        "call:Touchy$Plugin.run",
        "-o",
        tmp_path / "calls",
        "--",
        *command,
        input="sandbox",
        status=1,
    )
    assert result.stdout == "word\n" and "its class loader hides" in result.stderr


def test_a_library_that_is_loaded_late_is_warned_of(tmp_path):
    late = "import time; [open('/dev/null') for _ in range(99)]; import _bz2; time.sleep(2)"
    events = ["-e", "call:libbz2:BZ2_bz*,cpu"]
    profile = record(tmp_path, ["/usr/bin/python3", "-c", late], *events)
    assert profile.json("status")["tallies"]["missed.first_calls"] == 1
