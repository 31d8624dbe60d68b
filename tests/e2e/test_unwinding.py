"""Whole stacks from the places where unwinders fail."""

import os
import shutil
import sys

import pytest

from support import Daemon, compile_c, cpu_at, record, wait_for
from support.stacks import assert_chain, assert_nearly_all, calls_through, summary, under

# _start, two functions of libc's start-up, main, shape_deep and leaf.
FRAMES_AROUND_RECURSION = 6


def stacks_of(tmp_path, shape, *arguments, milliseconds=200, frequency=999, **options):
    command = [compile_c("shapes.c", "-Wl,-z,lazy"), shape, milliseconds, *arguments]
    return record(tmp_path, command, "-F", frequency, **options).stacks()


def assert_all_whole(stacks, shape):
    """For shapes whose leaf is not ours: a failed walk would not show the shape at all."""
    # Samples in the kernel's execve and exit have no user stack.
    assert_nearly_all(stacks, lambda stack: "[incomplete]" not in stack, rate=0.003, within=0.01)
    return assert_chain(stacks, ["main", f"shape_{shape}"])


@pytest.mark.parametrize("shape", ["signal", "signal_stack"])
def test_through_a_signal_frame(tmp_path, shape):
    for stack in assert_chain(stacks_of(tmp_path, shape), ["handler", "leaf"]):
        assert calls_through(stack, ["main", f"shape_{shape}"])


def test_through_a_realigned_frame(tmp_path):
    assert_chain(stacks_of(tmp_path, "realigned"), ["main", "shape_realigned", "leaf"])


@pytest.mark.parametrize(
    ("shape", "environment", "callee"),
    [
        ("vdso", {}, "clock_gettime"),
        ("assembly", {}, "mem"),
        ("plt", {}, "strlen"),
        ("plt", {"LD_BIND_NOT": "1"}, "_dl_runtime_resolve"),
    ],
    ids=["vdso", "assembly", "plt", "lazy-binding"],
)
def test_from_code_that_no_compiler_described(tmp_path, shape, environment, callee):
    environment = os.environ | environment
    stacks = stacks_of(tmp_path, shape, milliseconds=600, frequency=4999, env=environment)
    inside = assert_all_whole(stacks, shape)
    assert sum(any(callee in name for name in stack) for stack in inside) >= 10, summary(inside)


def test_the_first_samples_in_a_library_never_seen_before(tmp_path):
    library = shutil.copy(compile_c("plugin.c", "-shared", "-fPIC"), tmp_path / "libplugin.so")
    stacks = stacks_of(tmp_path, "dlopen", library, milliseconds=60, frequency=4999)
    assert_chain(stacks, ["shape_dlopen", "run_plugin", "plugin_work"], at_least=10)
    # Loading and ending the program take up to 5 ms.
    assert_nearly_all(stacks, lambda stack: "plugin_work" in stack, rate=0.08, within=0.2)


def test_a_new_library_in_a_process_whose_walks_met_dead_ends(tmp_path):
    library = shutil.copy(compile_c("plugin.c", "-shared", "-fPIC"), tmp_path / "libplugin.so")
    stacks = stacks_of(tmp_path, "dlopen_after_dead_end", library, milliseconds=500)
    assert_chain(stacks, ["shape_dead_end", "leaf"], root="[incomplete]")
    assert_chain(stacks, ["main", "shape_dlopen_after_dead_end", "run_plugin", "plugin_work"])


def test_code_that_replaces_other_code_is_not_walked_by_the_old_rules(tmp_path):
    plugins = [compile_c("plugin.c", "-shared", "-fPIC", f"-DFRAME_BYTES={n}") for n in (200, 400)]
    stacks = under(stacks_of(tmp_path, "reload", ":".join(map(str, plugins))), "plugin_work")
    marked = [stack for stack in stacks if stack[:2] == ["[incomplete]", "plugin_work"]]
    rest = [stack for stack in stacks if stack not in marked]
    assert_chain(rest, ["main", "shape_reload", "run_plugin", "plugin_work"], at_least=len(marked))


def test_more_new_libraries_than_the_indexer_takes_at_once(tmp_path, daemon, cgroup):
    plugin = compile_c("plugin.c", "-shared", "-fPIC")
    libraries = [shutil.copy(plugin, tmp_path / f"libplugin{i}.so") for i in range(160)]
    script = """
import ctypes, sys, time
last = [ctypes.CDLL(path) for path in sys.argv[1:]][-1]
while True:
    last.plugin_work(50)
    time.sleep(1)
"""
    with cgroup.background([sys.executable, "-c", script, *libraries]):
        wait_for(lambda: len(under(daemon.stacks(), "plugin_work")) >= 30, "the last one's names")
    daemon.stop()
    assert_chain(daemon.stacks(), ["plugin_work"])
    # On a loaded machine samples can wait in vain, but no file may be turned away.
    unnamed = {name for name in daemon.json("status")["tallies"] if name.startswith("unnamed.file")}
    assert unnamed <= {"unnamed.file_too_slow"}


@pytest.mark.parametrize(
    ("shape", "root"), [("vdso", "_start"), ("dead_end", "[incomplete]")], ids=["vdso", "dead-end"]
)
def test_hand_overs_stop_for_a_process_that_ran_before_the_daemon(tmp_path, cgroup, shape, root):
    """Its mappings come from /proc, which lists the kernel's vsyscall page after the vDSO."""
    with cgroup.background([compile_c("shapes.c", "-Wl,-z,lazy"), shape, 1_000_000]):
        cgroup.await_cpu(0.1)
        with Daemon(tmp_path / "store", cgroup, *cpu_at(499)) as daemon:
            since = daemon.await_walks_in_bpf()
    assert_chain(daemon.stacks("--since", f"@{since:.3f}"), [f"shape_{shape}"], root=root)


# The longer runs outlast the loading of the rules, so that BPF walks too, and not only the daemon.


def test_a_stack_of_512_frames_is_whole(tmp_path):
    depth = 512 - FRAMES_AROUND_RECURSION
    stacks = stacks_of(tmp_path, "deep", depth, milliseconds=700)
    in_leaf = [stack for stack in stacks if stack[-1] == "leaf"]
    assert_chain(in_leaf, ["main", "shape_deep", *["recurse"] * depth, "leaf"])
    assert {len(stack) for stack in in_leaf} == {512}


def test_a_deeper_stack_is_marked_and_keeps_its_inner_frames(tmp_path):
    stacks = stacks_of(tmp_path, "deep", 3000, milliseconds=700)
    assert_chain(stacks, [*["recurse"] * 500, "leaf"], root="[incomplete]")
