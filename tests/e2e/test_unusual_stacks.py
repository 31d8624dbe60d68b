"""Stacks of assembly, fibers, moved code, trampolines, growing goroutines and 32-bit programs."""

from pathlib import Path

import pytest

from support import Daemon, compile_c, cpu_at, record, wait_for
from support.matrix import one_by_default
from support.stacks import assert_chain, assert_nearly_all, calls_through, summary, under
from support.workloads import FOR_GOOD_MILLISECONDS, compile_go

FAST = ["--frequency", 4999]


def test_frames_that_hang_on_other_registers(tmp_path):
    stacks = record(tmp_path, [compile_c("registers.c"), 500], *FAST).stacks()
    for name in ["in_rax", "indexed", "copied", "stored"]:
        assert_chain(stacks, ["main", f"call_{name}", name])
    assert_chain(under(under(stacks, "in_r12"), "spin"), ["main", "call_in_r12", "in_r12", "spin"])
    # Its callee has put another address of the stack in r12.
    assert_chain(stacks, ["in_r12", "spin_with_r12"], root="[incomplete]")


def fibers(kind, turns, *flags):
    return [
        compile_c("fibers.cc", "-l:libboost_context.a", *flags, compiler="g++"),
        kind,
        600,
        turns,
    ]


@pytest.mark.parametrize("kind", ["boost", "ucontext"])
def test_a_fiber_is_whole_from_its_entry(tmp_path, kind):
    stacks = under(record(tmp_path, fibers(kind, 10000), "-F", 999).stacks(), "spin")
    assert_chain(under(stacks, "in_main"), ["main", "in_main", "spin"])
    inside = under(stacks, "in_fiber")
    assert_chain(inside, ["fiber_body", "in_fiber", "spin"], root=inside[0][0])
    assert inside[0][0] != "[incomplete]" and not under(inside, "_start")


@pytest.mark.parametrize(
    "flags", [[], ["-fno-omit-frame-pointer"]], ids=["plain", "frame-pointers"]
)
@pytest.mark.parametrize(
    ("kind", "switch"), [("boost", "jump_fcontext"), ("ucontext", "swapcontext")]
)
def test_a_switch_of_stacks_gives_no_false_caller(tmp_path, kind, switch, flags):
    profile = record(tmp_path, fibers(kind, 0, *flags), "--lines", "none", *FAST)
    stacks = [stack[: stack.index(switch) + 1] for stack in under(profile.stacks(), switch)]
    marked = [stack for stack in stacks if stack == ["[incomplete]", switch]]
    right = [["main", "in_main", switch], ["fiber_body", "in_fiber", switch]]
    wrong = [s for s in stacks if s[-3:] not in right and s != ["[incomplete]", switch]]
    # Boost also switches twice to set the fiber up.
    assert len(stacks) >= 50 and len(wrong) <= 1, summary(wrong)
    # Before BPF has the rules, the daemon gets a copy of only one of the two stacks.
    tallies = profile.json("status")["tallies"]
    reasons = ["switching_stacks", "stack_copy_too_short"]
    assert len(marked) <= sum(tallies.get(f"incomplete.{reason}", 0) for reason in reasons)


MOVED_CHAIN = ["main", "after_move", "hot_outer", "hot_leaf"]


@pytest.mark.parametrize("linker", one_by_default(["bfd", "lld"]))
@pytest.mark.parametrize("way", ["over", "beside"])
def test_code_that_was_moved_to_anonymous_memory(tmp_path, cgroup, way, linker):
    command = [compile_c("moved_text.c", f"-fuse-ld={linker}"), way, FOR_GOOD_MILLISECONDS]

    def await_chain(daemon):
        wait_for(
            lambda: len(under(under(daemon.stacks(), "after_move"), "hot_leaf")) >= 100,
            "the moved code",
        )

    with (
        Daemon(tmp_path / "during", cgroup, *cpu_at(999)) as during,
        cgroup.background(command) as process,
    ):
        assert process.stdout.readline() == "moved\n"
        await_chain(during)
        during.stop()
        with Daemon(tmp_path / "after", cgroup, *cpu_at(999)) as after:
            await_chain(after)
    assert_chain(during.stacks(), MOVED_CHAIN[-2:])
    assert_chain(after.stacks(), MOVED_CHAIN)


def test_trampolines_and_a_map_that_each_exec_rewrites(tmp_path):
    program = compile_c("trampoline.c")
    samples = record(tmp_path, [program, 200, program, 200, program, 200], "-F", 999).samples()
    Path(f"/tmp/perf-{samples[-1]['pid']}.map").unlink()

    inside = [sample for sample in samples if "leaf" in sample["stack"]]
    names = [(s["thread"], name) for s in inside for name in s["stack"] if "trampoline_" in name]
    assert all(thread == name for thread, name in names)
    # A recorder that is held up until after an exec can read neither that map nor that code.
    last = [sample["stack"] for sample in inside if sample["thread"] == "trampoline_1"]
    assert len(last) >= 100 and all("trampoline_1" in stack for stack in last), summary(last)


def test_a_trampoline_without_a_frame_pointer(daemon, cgroup):
    with cgroup.background([compile_c("trampoline.c"), FOR_GOOD_MILLISECONDS]) as process:
        wait_for(lambda: len(under(daemon.stacks(), "leaf")) >= 300, "samples")
        daemon.stop()
    Path(f"/tmp/perf-{process.pid}.map").unlink()
    assert_chain(daemon.stacks(), ["main", "trampoline_1", "leaf"])


def test_go_grows_a_stack_under_the_function_that_needed_it(fast_daemon, cgroup):
    with cgroup.background([compile_go("growth.go")]):
        since = ["--since", f"@{fast_daemon.await_walks_in_bpf():.3f}"]
        wait_for(
            lambda: len(under(fast_daemon.stacks(*since), "runtime.copystack")) >= 1000, "growth"
        )
    stacks = under(under(fast_daemon.stacks(*since), "runtime.copystack"), "runtime.newstack")
    chain = ["main.descend", "runtime.morestack", "runtime.newstack"]
    # The wait above lets a twentieth of the walks be the daemon's, which cannot read a goroutine.
    assert_nearly_all(
        stacks,
        lambda s: s[0] == "runtime.goexit" and calls_through(s, chain),
        rate=0.05,
        within=0.15,
    )


def test_a_32_bit_program_with_frame_pointers(tmp_path):
    flags = ["-m32", "-O0", "-fno-pie", "-no-pie", "-nostdlib", "-static", "-Wl,-e,start"]
    stacks = record(tmp_path, [compile_c("chain_32_bit.c", *flags)], *FAST).stacks()
    assert_chain(stacks, ["start", "outer", "leaf"], root="start", at_least=200)
