"""JVMs with no flags and no agent, read through HotSpot's own tables.

These run on the distribution's JDK. `tests/run jdks` sets RETROPROF_JDKS=all, which repeats them
on every supported release, and adds those that take long or need another JDK.
"""

import os
import shutil
import signal
import tempfile
from functools import partial
from itertools import pairwise
from pathlib import Path

import pytest

from support import WORKLOADS, compile_c, record, require_tool, wait_for
from support.chance import assert_share
from support.java import indexed, jdk_home, maven_jar, serials_in_copies, workload_classes
from support.process import run
from support.stacks import assert_nearly_all, calls_through, summary, under
from support.workloads import FOR_GOOD_MILLISECONDS

pytestmark = pytest.mark.alone

ALL_JDKS = os.environ.get("RETROPROF_JDKS") == "all"
RELEASES = [8, 11, 17, 21, 25] if ALL_JDKS else [17]
FAST = ["--frequency", 4999]
FASTER = ["--frequency", 9999]

MODES = {
    "default": [],
    "interpreter": ["-Xint"],
    "c1": ["-XX:TieredStopAtLevel=1"],
    "serial": ["-XX:+UseSerialGC"],
    "parallel": ["-XX:+UseParallelGC"],
    "g1": ["-XX:+UseG1GC"],
    "z": ["-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC", "-Xmx256m"],
}
MATRIX = [
    pytest.param(release, mode, id=f"{release}-{mode}")
    for release in RELEASES
    for mode in (MODES if ALL_JDKS else ["default", "interpreter", "c1", "z"])
    if (release, mode) != (8, "z")
]

each_release = pytest.mark.parametrize("release", RELEASES)


def with_all_jdks(*values):
    """Parameters for a test that only `tests/run jdks` has."""
    return values if ALL_JDKS else ()


def java(release, workload, *arguments, flags=()):
    launcher = indexed(jdk_home(release) / "bin/java")
    return [launcher, *flags, "-cp", workload_classes(), workload, *arguments]


def kinds(sample):
    return {
        name: frame["kind"] for name, frame in zip(sample["stack"], sample["frames"], strict=True)
    }


def assert_whole(stacks, rate=0.001):
    """At least 99% reach the thread's entry point and have a name for each Java frame."""
    marks = {"[incomplete]", "[unknown]"}
    assert_nearly_all(stacks, marks.isdisjoint, rate=rate, within=0.01)


def assert_nearly_all_through(stacks, chain):
    inside = under(stacks, chain[-1])
    assert inside, summary(stacks)
    assert_nearly_all(inside, lambda stack: calls_through(stack, chain), rate=0.0001, within=0.01)


@pytest.mark.parametrize(("release", "mode"), MATRIX)
def test_a_known_split_through_inlined_methods(tmp_path, release, mode):
    profile = record(tmp_path, java(release, "InlinedSplit", 1800, flags=MODES[mode]), *FASTER)
    samples = profile.samples("--thread", "main")
    stacks = [sample["stack"] for sample in samples]
    assert_whole(stacks)

    for method in ("heavy", "light"):
        chain = ["InlinedSplit.main", "InlinedSplit.both", f"InlinedSplit.{method}"]
        assert_nearly_all_through(stacks, chain)
    heavy, light = (len(under(stacks, f"InlinedSplit.{name}")) for name in ("heavy", "light"))
    # The calls have random lengths, and each compiler lays out the two loops in its own way.
    assert_share(heavy, heavy + light, 0.75, bias=0.012, within=0.03)

    seen = {kinds(sample).get("InlinedSplit.heavy") for sample in samples} - {None}
    assert seen == {"java-interpreted"} if mode == "interpreter" else "java-inlined" in seen


# The nearest method of Medley's that each of its methods can run under.
MEDLEY_CALLERS = {
    "run": {None},
    "round": {"run"},
    **dict.fromkeys(["dispatch", "recover", "allocate", "indirect"], frozenset({"round"})),
    **dict.fromkeys(["price", "weight"], frozenset({"dispatch"})),
    "recurse": {"round", "recurse"},
    "fail": {"recover", "fail"},
    "handled": {"indirect"},
}


def has_impossible_call(stack):
    ours = [name.rpartition(".")[2] for name in stack if name.startswith("Medley")]
    known = [None, *(name for name in ours if name in MEDLEY_CALLERS)]
    return any(caller not in MEDLEY_CALLERS[callee] for caller, callee in pairwise(known))


@pytest.mark.parametrize(("release", "mode"), MATRIX)
def test_stubs_adapters_and_the_vm(tmp_path, release, mode):
    profile = record(tmp_path, java(release, "Medley", 800, flags=MODES[mode]), *FASTER)
    stacks = profile.stacks("--thread", "medley-worker-für-注文-17")
    assert_whole(stacks)
    assert_nearly_all(stacks, lambda stack: "Medley.run" in stack, rate=0.03, within=0.05)
    assert_nearly_all(
        stacks,
        lambda stack: "[incomplete]" in stack or not has_impossible_call(stack),
        rate=0.0003,
        within=0.002,
    )
    lambdas = {name for stack in stacks for name in stack if name.startswith("Medley$$Lambda")}
    assert {name.partition(".")[0] for name in lambdas} == {"Medley$$Lambda"}

    if mode != "interpreter":
        compiler = profile.stacks("--thread", "C? CompilerThread*")
        if mode == "c1":  # It is done with Medley too soon to get enough samples.
            eager = java(release, "Medley", 0, flags=[*MODES[mode], "-Xcomp"])
            compiler += record(tmp_path, eager).stacks("--thread", "C? CompilerThread*")
        assert_whole(compiler, rate=0.0001)  # Native frames need no JVM to name them.
        assert under(compiler, "CompileBroker::compiler_thread_loop")


@each_release
def test_jni_in_both_directions_with_the_kernel_on_top(tmp_path, release):
    headers = jdk_home() / "include"
    library = compile_c(
        "java/round_trip.c", "-shared", "-fPIC", f"-I{headers}", f"-I{headers}/linux"
    )
    samples = record(tmp_path, java(release, "RoundTrip", 300, library), *FAST).samples()
    inside = [sample for sample in samples if "Java_RoundTrip_bottom" in sample["stack"]]
    assert_whole([sample["stack"] for sample in inside])

    expected = ["RoundTrip.main", "RoundTrip.down", "Java_RoundTrip_down"]
    expected += ["RoundTrip.up", "RoundTrip.bottom", "Java_RoundTrip_bottom"]
    ours = [[name for name in sample["stack"] if "RoundTrip" in name] for sample in inside]
    assert_nearly_all(ours, lambda stack: stack == expected, rate=0.001, within=0.01)
    leaves = [[sample["frames"][-1]["kind"]] for sample in inside]
    assert_nearly_all(leaves, lambda kind: kind == ["kernel"], rate=0.4, within=0.5)


@each_release
def test_a_deoptimised_frame_keeps_its_inlined_methods(tmp_path, release):
    flags = ["-Xbatch", "-XX:CompileCommand=dontinline,Deoptimized::callee"]
    samples = record(tmp_path, java(release, "Deoptimized", 200, flags=flags), *FAST).samples()
    chain = [
        f"Deoptimized.{name}" for name in ("main", "caller", "inlined", "callee", "afterwards")
    ]
    assert_nearly_all_through([sample["stack"] for sample in samples], chain)
    last = [sample for sample in samples if chain[-1] in sample["stack"]][-1]
    assert kinds(last)["Deoptimized.inlined"] == "java-inlined"


@each_release
def test_the_daemon_names_a_short_lived_tool(fast_daemon, cgroup, release):
    cgroup.run(java(release, "InlinedSplit", 300))
    fast_daemon.stop()
    stacks = fast_daemon.stacks("--thread", "main")
    assert_whole(stacks)
    assert_nearly_all_through(stacks, ["InlinedSplit.main", "InlinedSplit.both"])


@each_release
def test_a_killed_jvm_keeps_the_names_of_its_last_moments(fast_daemon, cgroup, release):
    with cgroup.background(java(release, "Phases")) as jvm:
        wait_for(lambda: fast_daemon.folded("--match", "Phases.early"), "the first phase")
        print(file=jvm.stdin, flush=True)
        assert jvm.stdout.readline() == "late\n"
    fast_daemon.stop()
    stacks = fast_daemon.stacks("--thread", "main")
    assert_nearly_all_through(stacks, ["Phases.main", "Phases.late"])


def copies(daemon):
    return serials_in_copies(daemon.samples("--thread", "copy-*"))


def assert_none_misnamed(frames):
    assert len({serial for _, serial in frames}) >= 20
    assert [(named, serial) for named, serial in frames if named != {serial}] == []


@each_release
def test_code_that_is_replaced_before_it_is_named_is_marked(daemon, cgroup, release):
    with cgroup.background(java(release, "Unloading", flags=["-Xbatch", "-XX:+UseSerialGC"])):
        wait_for(lambda: len(copies(daemon)) > 200, "classes to come and go")
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            cgroup.await_cpu(0.5)
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        cgroup.await_cpu(0.2)
        daemon.stop()
    assert_none_misnamed(copies(daemon))
    assert under(daemon.stacks("--thread", "copy-*"), "[unknown]")


@pytest.fixture
def open_folder():
    """A folder that other users can read."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


def copy_jdk(folder):
    """A JDK made of links, but for the launcher and libjvm. Returns those two."""
    run(["cp", "--recursive", "--symbolic-link", jdk_home(), folder / "jdk"])
    for name in ("bin/java", "lib/libjli.so", "lib/server/libjvm.so"):
        (folder / "jdk" / name).unlink()
        shutil.copy(jdk_home() / name, folder / "jdk" / name)
    return folder / "jdk/bin/java", folder / "jdk/lib/server/libjvm.so"


def test_a_stripped_jvm_of_another_user_in_a_container(fast_daemon, cgroup, open_folder):
    launcher, library = copy_jdk(open_folder)
    run(
        [
            require_tool("objcopy"),
            "--strip-all",
            "-R.gnu_debuglink",
            "-R.note.gnu.build-id",
            library,
        ]
    )
    classes = shutil.copytree(workload_classes(), open_folder / "classes")
    container = ["unshare", "--pid", "--fork", "--mount-proc"]
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    cgroup.run([*container, *nobody, indexed(launcher), "-cp", classes, "Medley", 500])
    fast_daemon.stop()

    stacks = fast_daemon.stacks("--thread", "medley-worker-für-注文-17")
    assert_whole(stacks)
    assert_nearly_all_through(stacks, ["Medley.run", "Medley.round", "Medley.dispatch"])


def test_an_unknown_layout_falls_back_to_the_perf_map(tmp_path, open_folder):
    launcher, library = copy_jdk(open_folder)
    library.write_bytes(library.read_bytes().replace(b"_compile_id\0", b"_compile_no\0"))
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"]
    profile = record(
        tmp_path, [indexed(launcher), *flags, "-cp", workload_classes(), "InlinedSplit", 300]
    )
    samples = profile.samples()
    Path(f"/tmp/perf-{samples[-1]['pid']}.map").unlink()

    assert any(name.startswith("InlinedSplit.") for sample in samples for name in sample["stack"])
    assert "nothing fits nmethod::_compile_id" in profile.query("status").stdout


def jruby(version):
    if version == "9":
        return [require_tool("jruby"), "-Xjit.background=false"]
    release = 8 if version.startswith("1.") else 21
    return [
        jdk_home(release) / "bin/java",
        "-jar",
        maven_jar("org.jruby", "jruby-complete", version),
    ]


@pytest.mark.parametrize("version", ["9", *with_all_jdks("1.7.27", "10.0.2.0")])
def test_jruby_methods_and_blocks(tmp_path, version):
    profile = record(tmp_path, [*jruby(version), WORKLOADS / "java/billing.rb", 2000], "-F", 399)
    chain = ["<main>", "block in <main>", "settle!", "block in settle!", "line_total", "[]"]
    stacks = profile.stacks("--frames", "ruby")
    assert_nearly_all_through(stacks, [f"{name} (billing.rb)" for name in chain])
    assert_whole(profile.stacks("--thread", "main"))


if ALL_JDKS:

    @pytest.mark.parametrize("release", [21, 25])
    def test_virtual_threads_end_in_a_labelled_frame(tmp_path, release):
        stacks = record(tmp_path, java(release, "VirtualThreads", 700), *FAST).stacks()
        for method in ("VirtualThreads.fresh", "VirtualThreads.resumed"):
            inside = under(stacks, method)
            assert_nearly_all(inside, lambda s: s[0] == "[virtual thread]", rate=0.001, within=0.01)


def test_only_a_jvm_that_blurs_inlined_methods_gets_the_caveat(fast_daemon, cgroup):
    def has_compiled_code_and(tally):
        compiled = fast_daemon.json("top", *spinning, "--frames", "compiled")["rows"]
        return compiled and tally in fast_daemon.json("status")["tallies"]

    spinning = ["--through", "Work.spin"]
    exact = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]
    for flags, tally in (exact, "java.inlining_exact"), ([], "java.inlining_approximate"):
        with cgroup.background(java(17, "InlinedSplit", FOR_GOOD_MILLISECONDS, flags=flags)):
            wait_for(partial(has_compiled_code_and, tally), tally)
        assert ("DebugNonSafepoints" in fast_daemon.query("top", *spinning).stderr) == (not flags)
