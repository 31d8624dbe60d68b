"""Ruby frames of live interpreters. With RETROPROF_RUNTIMES=all, of every version."""

import re

import pytest

from support import Cgroup, Daemon, wait_for
from support.lines import without_lines
from support.matrix import one_by_default
from support.ruby import BURN, LIVE, SCENES, in_scenes, own_frames, scenes
from support.runtimes import assert_known_split, await_samples, finish, record_until
from support.stacks import assert_nearly_all, calls_through, is_whole, summary, under, whole_stacks

MAIN = in_scenes("<main>", "main", "block in main")
WORK = [*in_scenes("work"), BURN]
MEDLEY = ["blocks", "tiny_blocks", "regex", "rescued", "unicode", "recursion", "too_deep"]
MEDLEY += ["threads", "fibers", "enumerator", "forks", "churn"]
LEAVES = ["blocks", "regex", "rescued", "unicode", "recursion", "in_thread", "compress"]
LEAVES += ["in_fiber", "in_enumerator", "in_child", "witness_9"]


@pytest.fixture(scope="module", params=LIVE)
def medley(request, tmp_path_factory):
    """The samples of every scene, and their daemon."""
    store = tmp_path_factory.mktemp("medley") / "store"
    with Cgroup() as cgroup, Daemon(store, cgroup, "--frequency", 1999) as daemon:
        with cgroup.background(scenes(request.param, *MEDLEY)) as process:
            await_samples(daemon, in_scenes(*LEAVES), 30)
            await_samples(daemon, in_scenes("tiny_blocks"), 200)
            finish(process)
        daemon.stop()
    return daemon.samples(), daemon


def assert_ruby_stack(medley, inside, expected):
    """All stacks with `inside` that end in burn have exactly these frames of .rb files."""
    stacks = [
        s for s in whole_stacks(medley[0], inside, BURN) if own_frames(s)[-2] in expected[-2:]
    ]
    wrong = [stack for stack in stacks if own_frames(stack) != expected]
    assert stacks and not wrong, summary(wrong)
    return stacks


# One recording serves them all, which several workers would each make again.
@pytest.mark.alone
class TestScenes:
    def test_methods_and_blocks_have_their_file(self, medley):
        total, block = "total (cart.rb)", "block in total (cart.rb)"
        chain = [*MAIN, *in_scenes("blocks"), total, block, block, BURN]
        for stack in assert_ruby_stack(medley, total, chain):
            assert stack[0] == "_start" and calls_through(stack, [block, "each_index (C)"])
        sample = next(sample for sample in medley[0] if total in sample["stack"])
        frame = sample["frames"][sample["stack"].index(total)]
        assert without_lines(frame) == {"kind": "ruby", "file": str(SCENES.parent / "shop/cart.rb")}

    def test_the_time_of_a_method_is_its_own(self, medley):
        """With YJIT too, which compiles burn."""
        in_user_space = [
            s["stack"]
            for s in medley[0]
            if BURN in s["stack"] and s["frames"][-1]["kind"] != "kernel"
        ]
        assert_nearly_all(in_user_space, lambda stack: stack[-1] == BURN, rate=0.01, within=0.05)

    def test_the_regex_engine_is_under_its_caller(self, medley):
        stacks = whole_stacks(medley[0], *in_scenes("regex"), "onig_search")
        for stack in stacks:
            assert own_frames(stack) == [*MAIN, *in_scenes("regex")]
            assert stack.index("match? (C)") < stack.index("onig_search")

    def test_a_rescue_clause_is_no_frame(self, medley):
        assert_ruby_stack(medley, *in_scenes("rescued"), [*MAIN, *in_scenes("rescued"), *WORK])

    def test_names_beyond_ascii(self, medley):
        chain = [*MAIN, *in_scenes("unicode", "größe_注文"), *WORK]
        assert_ruby_stack(medley, chain[3], chain)

    def test_deep_stacks_are_whole_and_deeper_ones_marked(self, medley):
        five = in_scenes("descend", "block in descend", *["descend"] * 4)
        chain = [*MAIN, *in_scenes("recursion"), *five * 50, *in_scenes("descend"), *WORK]
        for stack in assert_ruby_stack(medley, chain[3], chain):
            through_c = [five[0], "catch (C)"]
            assert is_whole(stack) and calls_through(stack, through_c)
            assert stack.count("catch (C)") == stack.count("rb_catch_obj") == 50
        cut = [s["stack"] for s in medley[0] if s["stack"].count(five[0]) > 300]
        cut = [stack for stack in under(cut, BURN) if MAIN[1] not in stack]
        assert cut and all(stack[0] == "[incomplete]" for stack in cut)

    def test_each_thread_has_its_own_frames_and_name(self, medley):
        chain = [*in_scenes("block in threads", "in_thread"), *WORK]
        assert all(map(is_whole, assert_ruby_stack(medley, chain[1], chain)))
        assert {s["thread"] for s in medley[0] if chain[1] in s["stack"]} == {"order-worker"}
        for stack in whole_stacks(medley[0], "deflate", "rb_nogvl"):
            assert own_frames(stack) == in_scenes("block in threads", "compress")

    def test_a_fiber_has_no_frames_of_the_one_that_resumed_it(self, medley):
        for outer, inner in (("fibers", "in_fiber"), ("enumerator", "in_enumerator")):
            chain = [*in_scenes(f"block in {outer}", inner), *WORK]
            assert_ruby_stack(medley, chain[1], chain)

    def test_a_forked_child(self, medley):
        chain = [*MAIN, *in_scenes("forks", "block in forks", "in_child"), *WORK]
        assert_ruby_stack(medley, chain[5], chain)

    def test_code_that_is_freed_and_compacted_has_its_own_name(self, medley):
        found = [
            re.search(r"job_(\d+) \(job_(\d+)\.rb\);witness_(\d)", ";".join(sample["stack"]))
            for sample in medley[0]
        ]
        jobs = {match.groups() for match in found if match}
        assert len(jobs) >= 10
        assert all(name == file and name.endswith(witness) for name, file, witness in jobs), jobs
        for sample in medley[0]:
            if "compact" in ";".join(sample["stack"]) and MAIN[0] in sample["stack"]:
                assert set(own_frames(sample["stack"])) <= {*MAIN, *in_scenes("churn")}

    def test_nearly_all_stacks_are_whole_and_named(self, medley):
        """tiny_blocks is often caught between pushing a frame and entering the interpreter."""
        stacks = [sample["stack"] for sample in medley[0]]
        stacks = under(stacks, BURN) + under(stacks, *in_scenes("tiny_blocks"))
        stacks = [stack for stack in stacks if stack.count("descend (scenes.rb)") <= 251]
        marks = {"[incomplete]", "[unknown]", "rb_vm_exec"}
        assert_nearly_all(stacks, marks.isdisjoint, rate=0.002, within=0.01)

    def test_reports_show_ruby_or_the_programs_own_frames(self, medley):
        daemon = medley[1]
        rows = daemon.json("top", "--frames", "ruby", "--limit", 1000)["rows"]
        assert {row["kind"] for row in rows} == {"ruby"}
        assert "match? (C)" in {row["function"] for row in rows}
        stacks = daemon.stacks("--frames", "app", "--match", "^regex ")
        assert {tuple(stack) for stack in stacks} == {(*MAIN, *in_scenes("regex"))}


@pytest.mark.parametrize("build", one_by_default(LIVE, len(LIVE) - 1))
def test_a_known_split(tmp_path, cgroup, build):
    parts = in_scenes("three_quarters", "one_quarter")
    assert_known_split(tmp_path, cgroup, scenes(build, "split"), parts)


@pytest.mark.parametrize("build", LIVE)
def test_a_frame_that_is_being_pushed_is_not_the_one_before_it(tmp_path, cgroup, build):
    command = scenes(build, "tiny_calls")
    stacks, _ = record_until(tmp_path, cgroup, command, in_scenes("tiny_calls"), 4000)
    chains = [
        [*in_scenes("tiny_calls", "left", "left_leaf"), "itself (C)"],
        [*in_scenes("tiny_calls", "right", "right_leaf"), "frozen? (C)"],
    ]
    methods = {name for chain in chains for name in chain}

    def is_possible(stack):
        calls = [name for name in stack if name in methods]
        return is_whole(stack) and any(calls == chain[: len(calls)] for chain in chains)

    stacks = under(stacks, chains[0][0])
    # For a few instructions of each call, nothing in 2.7 tells the old frame from the new one.
    rate, within = (0.01, 0.025) if "2.7" in build else (0.0005, 0.005)
    assert_nearly_all(stacks, is_possible, rate=rate, within=within)


@pytest.mark.parametrize("build", LIVE)
def test_a_thread_that_was_already_waiting(tmp_path, cgroup, build):
    with cgroup.background(scenes(build, "idle")) as process:
        assert process.stdout.readline() == "waiting\n"
        with Daemon(tmp_path / "store", cgroup, "--events", "off-cpu") as daemon:
            waits = wait_for(
                lambda: daemon.stacks("-e", "off-cpu", "--thread", "idler"), "its wait"
            )
    assert own_frames(waits[0]) == in_scenes("block in idle", "await_order")
    assert is_whole(waits[0]), waits[0]


@pytest.mark.parametrize("build", [build for build in LIVE if "yjit" not in build])
def test_a_wait_for_a_mutex_is_a_lock_and_others_are_not(tmp_path, cgroup, build):
    turn, other = in_scenes("take_turn", "await_signal")

    def waiting_methods():
        """Any thread may also meet another at one of the interpreter's own mutexes."""
        stacks = daemon.stacks("-e", "lock", "--match", "pthread_cond_")
        stacks = [s for s in stacks if "mutex_" not in ";".join(s).partition("pthread_cond_")[2]]
        return {name for stack in stacks for name in own_frames(stack)[-1:]}

    with (
        Daemon(tmp_path / "store", cgroup, "--events", "off-cpu,lock") as daemon,
        cgroup.background(scenes(build, "contend")),
    ):
        wait_for(waiting_methods, "a wait for the Mutex")
        wait_for(lambda: under(daemon.stacks("-e", "off-cpu"), other), "a wait for a thread")
    assert waiting_methods() == {turn}
