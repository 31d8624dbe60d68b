"""The event alloc, against what a JVM says that it allocated."""

import os
import re
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import RETROPROF, Daemon, Profile, background, compile_c, compile_java, wait_for
from support.amounts import total
from support.chance import assert_share, assert_total
from support.environment import PATIENCE_SECONDS, require_tool
from support.java import jdk_home
from support.ledger import read_tallies
from support.matrix import one_by_default
from support.process import ask, run


def allocations(java, flags=("-XX:+UseSerialGC", "-Xmn32m")):
    """TLABs grow with the young generation. At 8 MiB a fast CPU passes the limit of traps."""
    classes = compile_java("Allocations.java")
    return [java, *flags, "-cp", classes, "Allocations"]


def is_probed(process):
    """A breakpoint makes its page of code a private copy."""
    mappings = Path(f"/proc/{process.pid}/smaps").read_text()
    return int(re.search(r"r-xp .*/libjvm.so\n(?:.*\n)*?Anonymous: +(\d+)", mappings)[1]) > 0


def with_the_budget_of_one_cpu():
    """Each CPU gets its part of the samples, so on a large machine one thread would get few."""
    return {"LD_PRELOAD": str(compile_c("many_cpus.c", "-shared", "-fPIC", "-DCPUS=1"))}


def assert_bytes(samples, truth, **bounds):
    assert_total([sample["value"] for sample in samples], truth, **bounds)


def assert_part(samples, method, truth, **bounds):
    """Samples of unequal weight tell as much as a smaller number of equal ones (Kish's formula)."""
    equal = round(total(samples) ** 2 / sum(sample["value"] ** 2 for sample in samples))
    assert_share(round(equal * total(samples, method) / total(samples)), equal, truth, **bounds)


@pytest.mark.alone
@pytest.mark.parametrize("release", one_by_default([25, 8]))
def test_allocation_by_method_and_class(tmp_path, cgroup, release):
    command = allocations(jdk_home(release) / "bin/java")
    profile = Profile(tmp_path / "recording")
    flags = ["-e", "alloc", "--cgroup", cgroup.path, "-o", profile.path]
    with (
        cgroup.background(command, bufsize=1) as java,
        background(command, bufsize=1) as bystander,
    ):
        assert java.stdout.readline() == bystander.stdout.readline() == "ready\n"
        environment = os.environ | with_the_budget_of_one_cpu()
        with background([RETROPROF, "record", *flags], env=environment) as recorder:
            wait_for(lambda: is_probed(java), "the uprobes")
            # Long enough that the coarse samples before the rules reach BPF are a small part.
            truth = int(ask(java, 24_000_000))
            assert not is_probed(bystander)
            recorder.terminate()
            assert recorder.wait(PATIENCE_SECONDS) == 0
        assert int(ask(java, 1000)) > 0

    samples = profile.samples("-e", "alloc")
    # Until BPF knows the JVM, the unused end of a buffer counts too.
    assert_bytes(samples, truth, within=0.2, bias=0.01)
    often = [s for s in samples if s["stack"][-1] == "Allocations.often"]
    seldom = [s for s in samples if s["stack"][-1] == "Allocations.seldom"]
    seen = [s for s in samples if s["stack"] != ["[incomplete]"]]
    assert_part(seen, "Allocations.often", 0.75, within=0.05)
    assert_part(seen, "Allocations.seldom", 0.25, within=0.05)
    assert {s["labels"]["class"] for s in often} == {"byte[]"}
    assert {s["labels"]["class"] for s in seldom} == {"long[]"}


@contextmanager
def known_jvm(folder, cgroup, release, *flags):
    """A daemon, and AllocationSizes.java once BPF has its layout."""
    buffers = ["-XX:+UseSerialGC", "-Xmn64m", "-XX:TLABSize=192k", "-XX:-ResizeTLAB", *flags]
    classes = compile_java("AllocationSizes.java")
    command = [jdk_home(release) / "bin/java", *buffers, "-cp", classes, "AllocationSizes"]
    settings = ["--events", "alloc", "--frequency", 999]

    def is_named():
        ask(java, "warm 2000")
        return total(daemon.samples("-e", "alloc"), "AllocationSizes.main")

    with (
        Daemon(folder / "store", cgroup, *settings, env=with_the_budget_of_one_cpu()) as daemon,
        cgroup.background(command, bufsize=1) as java,
    ):
        wait_for(is_named, "a named sample")
        yield daemon, java
        daemon.stop()


@pytest.mark.alone
def test_bytes_are_right_whatever_fits_a_buffer(tmp_path, cgroup):
    collections = 25
    with known_jvm(tmp_path, cgroup, 25) as (daemon, java):
        idle = int(ask(java, f"idle {collections}"))
        mixed, large, huge = map(int, ask(java, "mixed 6000000").split())

    # A thread's last buffer is never counted.
    samples = daemon.samples("-e", "alloc", "--thread", "idle")
    assert_bytes(samples, idle, within=0.5, bias=1 / collections)

    samples = daemon.samples("-e", "alloc", "--thread", "mixed")
    assert_bytes(samples, mixed, within=0.2)
    # tests/unit/daemon/test_tlab_account.c has the bias of objects of this size.
    bounds = {"within": 0.08, "bias": 0.015}
    assert_part(samples, "AllocationSizes.small", 1 - (large + huge) / mixed, **bounds)
    assert_part(samples, "AllocationSizes.large", large / mixed, **bounds)
    assert_part(samples, "AllocationSizes.huge", huge / mixed, **bounds)


@pytest.mark.alone
def test_bytes_that_pass_no_probe_are_counted_and_marked(tmp_path, cgroup):
    """In JDK 8, what C1 compiled allocates outside a buffer without calling the VM."""
    only_huge = [f"-XX:CompileCommand={c}" for c in ("quiet", "compileonly,AllocationSizes::huge")]
    flags = ["-Xcomp", "-XX:TieredStopAtLevel=1", *only_huge]
    with known_jvm(tmp_path, cgroup, 8, *flags) as (daemon, java):
        mixed, _, huge = map(int, ask(java, "mixed 2000000").split())

    samples = daemon.samples("-e", "alloc", "--thread", "mixed")
    assert_bytes(samples, mixed, within=0.2)
    assert_part(samples, "[incomplete]", huge / mixed, within=0.15, bias=0.02)
    assert read_tallies(daemon).incomplete["incomplete.allocation_not_seen"] > 0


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
