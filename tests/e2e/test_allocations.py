"""The event alloc, against what a JVM says that it allocated."""

import re
from pathlib import Path

import pytest

from support import RETROPROF, Daemon, Profile, background, compile_java, wait_for
from support.amounts import total
from support.environment import PATIENCE_SECONDS, require_tool
from support.java import jdk_home
from support.process import ask, run


def allocations(java, flags=("-XX:+UseSerialGC", "-Xmn32m")):
    """TLABs grow with the young generation. At 8 MiB a fast CPU passes the limit of traps."""
    classes = compile_java("Allocations.java")
    return [java, *flags, "-cp", classes, "Allocations"]


def is_probed(process):
    """A breakpoint makes its page of code a private copy."""
    mappings = Path(f"/proc/{process.pid}/smaps").read_text()
    return int(re.search(r"r-xp .*/libjvm.so\n(?:.*\n)*?Anonymous: +(\d+)", mappings)[1]) > 0


@pytest.mark.alone
@pytest.mark.parametrize("release", [8, 25])
def test_allocation_by_method_and_class(tmp_path, cgroup, release):
    command = allocations(jdk_home(release) / "bin/java")
    profile = Profile(tmp_path / "recording")
    flags = ["-e", "alloc", "--cgroup", cgroup.path, "-o", profile.path]
    with (
        cgroup.background(command, bufsize=1) as java,
        background(command, bufsize=1) as bystander,
    ):
        assert java.stdout.readline() == bystander.stdout.readline() == "ready\n"
        with background([RETROPROF, "record", *flags]) as recorder:
            wait_for(lambda: is_probed(java), "the uprobes")
            # Long enough that the coarse samples before the rules reach BPF are a small part.
            truth = int(ask(java, 24_000_000))
            assert not is_probed(bystander)
            recorder.terminate()
            assert recorder.wait(PATIENCE_SECONDS) == 0
        assert int(ask(java, 1000)) > 0

    samples = profile.samples("-e", "alloc")
    assert total(samples) == pytest.approx(truth, rel=0.2)
    often = [s for s in samples if s["stack"][-1] == "Allocations.often"]
    seldom = [s for s in samples if s["stack"][-1] == "Allocations.seldom"]
    assert total(often) / total(samples) == pytest.approx(0.75, abs=0.05)
    assert total(seldom) / total(samples) == pytest.approx(0.25, abs=0.05)
    assert {s["labels"]["class"] for s in often} == {"byte[]"}
    assert {s["labels"]["class"] for s in seldom} == {"long[]"}


def test_a_jvm_that_would_trap_on_every_object_is_left_alone(tmp_path, cgroup):
    def is_left_alone():
        ask(java, 200_000)
        return "would slow it" in daemon.log

    with (
        Daemon(tmp_path / "store", cgroup, "--events", "alloc") as daemon,
        cgroup.background(allocations("java", ["-XX:+UseG1GC", "-XX:-UseTLAB"]), bufsize=1) as java,
    ):
        wait_for(is_left_alone, "the daemon to notice")
    assert "would slow it" in daemon.query("events").stdout


def test_events_says_why_a_stripped_jvm_has_no_allocations(tmp_path, cgroup):
    home = jdk_home()
    library = home / "lib/server/libjvm.so"
    sections = ["-R", ".gnu_debuglink", "-R", ".note.gnu.build-id"]
    run([require_tool("strip"), *sections, library, "-o", tmp_path / "libjvm.so"])
    mount = f'mount --bind "{tmp_path}/libjvm.so" "{library}" && exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", mount, "sh", *allocations(home / "bin/java")]
    with (
        Daemon(tmp_path / "store", cgroup, "--events", "cpu,alloc") as daemon,
        cgroup.background(command) as java,
    ):
        wait_for(lambda: "no symbols" in daemon.log, "the daemon to look at the JVM")
    assert f"process {java.pid}: its libjvm.so has no symbols" in daemon.query("events").stdout
