"""Stacks that pass through HotSpot's own routines, upcalls from C, and frames in the heap."""

import os

import pytest

from support import compile_java, record, wait_for
from support.java import indexed, jdk_home, workload_classes
from support.matrix import one_by_default
from support.stacks import assert_nearly_all, calls_through, is_whole, under
from support.workloads import FOR_GOOD_MILLISECONDS

pytestmark = pytest.mark.alone

ALL_JDKS = os.environ.get("RETROPROF_JDKS") == "all"
FAST = ["--frequency", 1999]


def java(release, *flags, classes=None):
    return [indexed(jdk_home(release) / "bin/java"), *flags, "-cp", classes or workload_classes()]


def without_inlining(workload):
    return ["-XX:CompileCommand=quiet", f"-XX:CompileCommand=dontinline,{workload}::*"]


@pytest.mark.parametrize("mode", ["-Xint", "-Xmixed", "-XX:-TieredCompilation"])
@pytest.mark.parametrize("release", [11, 17, 21, 25] if ALL_JDKS else [25])
def test_a_generated_routine_has_its_true_caller(tmp_path, release, mode):
    command = [*java(release, mode, *without_inlining("Powers")), "Powers", 800]
    stacks = [s for s in record(tmp_path, command, *FAST).stacks() if s[-1] in ("dpow", "libmPow")]
    chain = ["Powers.main", "Powers.report", "Powers.raise"]

    def is_right(stack):
        return [name for name in stack[:-1] if name not in ("Interpreter", "java.lang.Math.pow")][
            -3:
        ] == chain

    assert_nearly_all(stacks, is_right, rate=0.005, within=0.04)


@pytest.mark.parametrize("mode", ["-Xint", "-Xmixed"])
def test_c_calls_java_back(tmp_path, mode):
    classes = compile_java(
        "foreign/Upcalls.java", "java/Work.java", release=25, javac=str(jdk_home(25) / "bin/javac")
    )
    command = [
        *java(25, mode, "--enable-native-access=ALL-UNNAMED", classes=classes),
        "Upcalls",
        800,
    ]
    stacks = under(record(tmp_path, command, *FAST).stacks(), "upcall_stub")

    def is_right(stack):
        outer = stack[: stack.index("upcall_stub")]
        return is_whole(stack) and "Upcalls.main" in outer and "sort" in outer[-1]

    assert_nearly_all(stacks, is_right, rate=0.005, within=0.04)
    assert under(stacks, "Upcalls.compare")


MODES = {"default": [], "interpreter": ["-Xint"], "z": ["-XX:+UseZGC", "-Xmx256m"]}
if ALL_JDKS:
    MODES |= {"wide": ["-XX:-UseCompressedOops"], "parallel": ["-XX:+UseParallelGC", "-Xmx32m"]}


@pytest.mark.parametrize("mode", one_by_default(MODES))
@pytest.mark.parametrize("release", [21, 25] if ALL_JDKS else [25])
def test_a_virtual_thread_has_the_frames_that_are_in_the_heap(daemon, cgroup, release, mode):
    flags = [*MODES[mode], *without_inlining("FrozenFrames")]
    work = "FrozenFrames.work"
    with cgroup.background([*java(release, *flags), "FrozenFrames", FOR_GOOD_MILLISECONDS]):
        wait_for(lambda: under(daemon.stacks(), work), "the workload")
        since = ["--since", f"@{daemon.await_walks_in_bpf():.3f}"]
        wait_for(lambda: len(under(daemon.stacks(*since), work)) >= 700, "samples")
    stacks = under(daemon.stacks(*since), work)
    chain = [
        f"FrozenFrames.{name}" for name in ["request", *["outer"] * 150, *["inner"] * 20, "work"]
    ]

    def is_right(stack):
        return (
            stack[0] == "[virtual thread]"
            and calls_through(stack, chain)
            and stack.count(work) == 1
        )

    assert_nearly_all(
        stacks, lambda s: is_right(s) or s[0] == "[incomplete]", rate=0.005, within=0.04
    )
    assert_nearly_all(stacks, is_right, rate=0.05, within=0.15)
