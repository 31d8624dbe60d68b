"""Perl frames of live interpreters. With RETROPROF_RUNTIMES=all, of every version."""

import re
import shutil

import pytest

from support import Cgroup, Daemon, wait_for
from support.binutils import overwrite_constant
from support.chance import assert_rare
from support.lines import without_lines
from support.perl import (
    BURN,
    LIVE,
    LOOP,
    SCENES,
    TOP_LEVEL,
    in_scenes,
    interpreter,
    perl_frames,
    scenes,
)
from support.runtimes import assert_known_split, await_samples, finish, record_unread, record_until
from support.stacks import assert_nearly_all, calls_through, is_whole, summary, under, whole_stacks

MAIN = [TOP_LEVEL, *in_scenes("play")]
TOTAL = "Shop::Cart::total (Cart.pm)"
SORT_BLOCK = "<sort block> (scenes.pl)"
# The Perl frames between each scene's own and burn().
CHAINS = {
    "method": [TOTAL],
    "anonymous": in_scenes("__ANON__"),
    "lexical": in_scenes("hidden"),
    "unicode": in_scenes("größe", "注文"),
    "regex_code": [],
    "sort_block": [SORT_BLOCK],
    "sort_call": [SORT_BLOCK],
    "sort_sub": in_scenes("by_price"),
    "callback": in_scenes("__ANON__"),
    "overloaded": ["Shop::Cart::is_full (Cart.pm)"],
    "catching": in_scenes("__ANON__", "after_eval"),
    "string_eval": ["<top level> (eval)"],
    "loading": [
        "<top level> (Catalogue.pm)",
        "Shop::Catalogue::BEGIN (Catalogue.pm)",
        "<top level> (Stock.pm)",
    ],
    "destructor": ["Shop::Receipt::DESTROY (Cart.pm)"],
    "tied_scalar": ["Shop::Price::FETCH (Cart.pm)"],
    "signalled": in_scenes("on_signal"),
    "formatted": in_scenes("RECEIPT"),
    "deferring": [],
    "recursion": in_scenes(*["descend"] * 201),
    "forked": in_scenes("in_child"),
}
# What lies between a scene's frame and the next Perl one. An XS module may be stripped.
NATIVE_CALLERS = {
    "regex_code": "Perl_regexec_flags",
    "sort_block": "sortsv",
    "callback": r"XS_List__Util_first|Util\.so\+",
    "overloaded": "Perl_amagic_call",
    "destructor": "Perl_sv_clear",
    "tied_scalar": "Perl_mg_get",
    "signalled": "sighandler",
}
MEDLEY = [*CHAINS, "jump", "regex", "too_deep", "churn"]


@pytest.fixture(scope="module", params=LIVE)
def medley(request, tmp_path_factory):
    """The samples of every scene from when the interpreter was indexed, and their daemon."""
    store = tmp_path_factory.mktemp("medley") / "store"
    with Cgroup() as cgroup, Daemon(store, cgroup, "--frequency", 999) as daemon:
        with cgroup.background(scenes(request.param, *MEDLEY)) as process:
            await_samples(daemon, in_scenes(*CHAINS, "jumped_to", "regex", "churn"), 50)
            finish(process)
        daemon.stop()
    return daemon.samples(), daemon


def assert_perl_stacks(stacks, expected):
    wrong = [stack for stack in stacks if perl_frames(stack) != expected]
    assert not wrong, summary(wrong)


# One recording serves them all, which several workers would each make again.
@pytest.mark.alone
class TestScenes:
    @pytest.mark.parametrize("scene", CHAINS)
    def test_a_scene_has_exactly_its_frames(self, medley, scene):
        stacks = whole_stacks(medley[0], *in_scenes(scene), BURN)
        assert_perl_stacks(stacks, [*MAIN, *in_scenes(scene), *CHAINS[scene], BURN])

    @pytest.mark.parametrize("scene", NATIVE_CALLERS)
    def test_a_callback_is_under_the_native_code_that_calls_it(self, medley, scene):
        own, callback = [*in_scenes(scene), *CHAINS[scene], BURN][:2]
        for stack in whole_stacks(medley[0], own, BURN):
            between = ";".join(stack[stack.index(own) + 1 : stack.index(callback)])
            assert re.search(NATIVE_CALLERS[scene], between), stack

    def test_a_method_has_its_package_and_file(self, medley):
        for stack in whole_stacks(medley[0], TOTAL, BURN):
            assert calls_through(stack, ["perl_run", *MAIN, *in_scenes("method"), TOTAL, BURN])
        sample = next(sample for sample in medley[0] if TOTAL in sample["stack"])
        frame = sample["frames"][sample["stack"].index(TOTAL)]
        assert without_lines(frame) == {
            "kind": "perl",
            "file": str(SCENES.parent / "lib/Shop/Cart.pm"),
        }

    def test_goto_replaces_its_frame(self, medley):
        chain = [*MAIN, *in_scenes("jumped_to"), BURN]
        assert_perl_stacks(whole_stacks(medley[0], *chain[-2:]), chain)

    def test_the_regex_engine_is_under_its_caller(self, medley):
        stacks = whole_stacks(medley[0], *in_scenes("regex"))
        chain = [*MAIN, *in_scenes("regex"), "Perl_regexec_flags"]
        assert sum(calls_through(stack, chain) for stack in stacks) > len(stacks) / 2

    def test_a_stack_that_is_too_deep_is_marked(self, medley):
        stacks = [s["stack"] for s in medley[0] if s["stack"].count(*in_scenes("descend")) > 400]
        cut = under(stacks, BURN)
        assert cut and all(stack[0] == "[incomplete]" for stack in cut)

    def test_a_sub_at_a_reused_address_has_its_own_name(self, medley):
        pattern = r"Job(\d+)::job_(\d+) \(job_(\d+)\.pl\);main::witness_(\d)"
        found = (re.search(pattern, ";".join(sample["stack"])) for sample in medley[0])
        jobs = {match.groups() for match in found if match}
        assert len(jobs) >= 10
        for package, name, file, witness in jobs:
            assert package == name == file and int(name) % 2 == int(witness), jobs

    def test_nearly_all_stacks_are_whole_and_named(self, medley):
        stacks = [sample["stack"] for sample in medley[0] if BURN in sample["stack"]]
        stacks = [stack for stack in stacks if stack.count(*in_scenes("descend")) <= 201]
        broken = [stack for stack in stacks if not is_whole(stack) or "[unknown]" in stack]
        # A forked child's page cannot be read while the kernel copies it.
        assert_rare(len(broken), len(stacks), rate=0.005, within=0.03, note=summary(broken))
        assert not [stack for stack in under(stacks, LOOP) if stack not in broken]

    def test_reports_show_perl_or_the_programs_own_frames(self, medley):
        rows = medley[1].json("top", "--frames", "perl", "--limit", 1000)["rows"]
        assert {row["kind"] for row in rows} == {"perl"}
        stacks = medley[1].stacks("--frames", "app", "--match", "^main::(callback|regex) ")
        assert stacks and all(perl_frames(stack) == stack for stack in stacks), summary(stacks)


@pytest.mark.parametrize("version", LIVE)
def test_a_known_split(tmp_path, cgroup, version):
    parts = in_scenes("three_quarters", "one_quarter")
    assert_known_split(tmp_path, cgroup, scenes(version, "known_split"), parts)


@pytest.mark.parametrize("version", LIVE)
def test_calls_that_are_caught_while_they_begin_or_end(tmp_path, cgroup, version):
    scene, block, tiny = in_scenes("brief_calls", "__ANON__", "tiny")
    stacks, _ = record_until(tmp_path, cgroup, scenes(version, "brief_calls"), [scene], 3000)
    stacks = under(stacks, scene)
    broken = [stack for stack in stacks if not is_whole(stack) or "[unknown]" in stack]
    assert_rare(len(broken), len(stacks), rate=0.003, within=0.01, note=summary(broken))
    seen = {tuple(perl_frames(stack)) for stack in stacks if stack not in broken}
    assert seen == {(*MAIN, scene, *rest) for rest in ([], [SORT_BLOCK], [block], [block, tiny])}


@pytest.mark.parametrize("version", LIVE)
def test_each_thread_has_its_own_frames(tmp_path, cgroup, version):
    in_thread, starter = in_scenes("in_thread", "thread")
    stacks, _ = record_until(tmp_path, cgroup, scenes(version, "thread"), [in_thread], 200)
    others = [stack for stack in under(stacks, in_thread) if BURN in stack]
    assert_nearly_all(others, lambda s: "[unknown]" not in s, rate=0.001, within=0.05)
    assert_perl_stacks([s for s in others if "[unknown]" not in s], [in_thread, BURN])
    assert sum(not {"[incomplete]", "perl_run"} & set(stack) for stack in others) > len(others) / 2
    # Meanwhile the thread's key leads to the new interpreter.
    cloning = under(stacks, "perl_clone")
    assert sum(calls_through(stack, [*MAIN, starter]) for stack in cloning) > len(cloning) / 2


@pytest.mark.parametrize("version", LIVE)
def test_a_shared_variable_is_under_its_user(tmp_path, cgroup, version):
    """threads::shared switches to an interpreter of its own for each access."""
    chain = [*MAIN, *in_scenes("shared_hash")]
    stacks, _ = record_until(tmp_path, cgroup, scenes(version, "shared_hash"), chain[-1:], 3000)
    stacks = [stack for stack in under(stacks, "perl_run") if "[unknown]" not in stack]
    broken = [stack for stack in stacks if not is_whole(stack) or TOP_LEVEL not in stack]
    assert_rare(len(broken), len(stacks), rate=0.003, within=0.01, note=summary(broken))


@pytest.mark.parametrize("version", LIVE)
def test_a_process_that_was_already_waiting(tmp_path, cgroup, version):
    with cgroup.background(scenes(version, "idle")) as process:
        assert process.stdout.readline() == "waiting\n"
        with Daemon(tmp_path / "store", cgroup, "--events", "off-cpu") as daemon:
            waits = wait_for(lambda: daemon.stacks("-e", "off-cpu"), "its wait")
    assert perl_frames(waits[0]) == [*MAIN, *in_scenes("idle", "input_has_ended")]
    assert is_whole(waits[0])


def test_a_script_that_is_gone_before_its_samples_are_read(tmp_path, cgroup):
    script = tmp_path / "brief.pl"
    script.write_text(
        'sub start { 1 until select(my $input = "\\1", undef, undef, 0) > 0 }\n'
        "sub work { my $end = (times)[0] + 0.2; 1 while (times)[0] < $end }\n"
        "sub rest { select(undef, undef, undef, 0.05) }\n"
        # The waits come first: they give way once the stopped daemon's ring fills up.
        "start(); rest() for 1 .. 5; work();\n"
    )
    daemon = record_unread(tmp_path, cgroup, [interpreter(), script], "main::start (brief.pl)")
    assert under(daemon.stacks(), "main::work (brief.pl)")
    assert under(daemon.stacks("-e", "off-cpu"), "main::rest (brief.pl)")


def test_an_interpreter_of_another_name_in_a_container_of_another_user(daemon, cgroup):
    container = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-ec"]
    start = "mount -t tmpfs none /mnt; cp /usr/bin/perl /mnt/shop; exec setpriv --reuid=65534 "
    start += """--regid=65534 --clear-groups /mnt/shop -e 'sub spin { 1 while 1 } spin()'"""
    with cgroup.background([*container, start], cwd="/"):
        stacks = wait_for(lambda: daemon.stacks("--match", "^main::spin "), "the sub")
    assert calls_through(stacks[0], ["<top level> (-e)", "main::spin (-e)"])


def test_an_unknown_version_keeps_its_native_frames(tmp_path, daemon, cgroup):
    future = tmp_path / "perl"
    shutil.copy(interpreter(), future)
    overwrite_constant(future, "PL_version", bytes([98]))
    with cgroup.background([future, SCENES, "method"]) as process:
        note = wait_for(
            lambda: daemon.json("status")["notes"].get(f"perl.{process.pid}"), "the note"
        )
        await_samples(daemon, [LOOP], 10)
        finish(process)
    daemon.stop()
    assert "scenes.pl" in note and "Perl 5.98" in note
    assert not any(map(perl_frames, daemon.stacks()))
