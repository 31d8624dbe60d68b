"""PHP frames of live interpreters. With RETROPROF_RUNTIMES=all, of every version."""

import re
from contextlib import ExitStack
from pathlib import Path

import pytest

from support import Cgroup, Daemon, wait_for
from support.chance import assert_rare
from support.lines import without_lines
from support.matrix import one_by_default
from support.php import (
    BURN,
    DEBIAN,
    FILES,
    LIVE,
    SCENES,
    in_scenes,
    interpreter,
    modes_of,
    php,
    php_frames,
)
from support.runtimes import (
    EVERY_VERSION,
    assert_known_split,
    await_samples,
    finish,
)
from support.stacks import calls_through, is_whole, summary, under, whole_stacks

MAIN = in_scenes("{main}", "main")
MEDLEY = ["method", "namesake", "closure", "anonymous", "package", "callback", "regex", "generator"]
MEDLEY += ["destructor", "unicode", "recursion", "crossings"]
SETUPS = [
    (version, mode)
    for version in LIVE
    for mode in modes_of(version)
    if EVERY_VERSION or mode in ("plain", "tracing")
]


def has_fibers(version):
    return version >= "8.1"


@pytest.fixture(scope="module", params=SETUPS, ids="-".join)
def medley(request, tmp_path_factory):
    """The version, and its samples of every scene."""
    version, mode = request.param
    folder = tmp_path_factory.mktemp("medley")
    scenes = [*MEDLEY, *["fiber"] * has_fibers(version)]
    command = php(version, mode, f"-dsys_temp_dir={folder}", SCENES, *scenes, "too_deep", "churn")
    with Cgroup() as cgroup, Daemon(folder / "store", cgroup, "--frequency", 1999) as daemon:
        with cgroup.background(command) as process:
            await_samples(daemon, in_scenes(*MEDLEY, "churn"), 100)
            finish(process)
        daemon.stop()
    return version, daemon.samples(), daemon


def assert_php_stack(medley, inside, expected):
    """All stacks with both `inside` and burn() have exactly these PHP frames before burn()."""
    stacks = whole_stacks(medley[1], inside, BURN)
    wrong = [stack for stack in stacks if php_frames(stack) != [*expected, BURN]]
    assert not wrong, summary(wrong)
    return stacks


# One recording serves them all, which several workers would each make again.
@pytest.mark.alone
class TestScenes:
    def test_a_method_has_its_class_namespace_and_file(self, medley):
        total = "Shop\\Cart::total (Cart.php)"
        chain = [*MAIN, *in_scenes("method"), total]
        for stack in assert_php_stack(medley, total, chain):
            assert stack[0] == "_start" and calls_through(stack, [*chain, BURN])
        sample = next(sample for sample in medley[1] if total in sample["stack"])
        frame = sample["frames"][sample["stack"].index(total)]
        assert without_lines(frame) == {"kind": "php", "file": str(FILES / "Shop/Cart.php")}

    @pytest.mark.parametrize(
        ("scene", "callees"),
        [
            ("namesake", ["Shop\\Order::total (Cart.php)"]),
            ("closure", ["Shop\\Cart::each (Cart.php)", "Shop\\Cart::{closure} (Cart.php)"]),
            ("anonymous", in_scenes("class@anonymous::visit")),
            ("unicode", in_scenes("größe_注文")),
            ("destructor", in_scenes("Connection::__destruct")),
            ("generator", in_scenes("gather", "forward", "relay", "produce")),
            ("recursion", in_scenes(*["descend"] * 201)),
        ],
    )
    def test_exact_chains(self, medley, scene, callees):
        assert_php_stack(medley, *in_scenes(scene), [*MAIN, *in_scenes(scene), *callees])

    def test_a_callback_is_under_the_built_in_and_the_c_function_that_call_it(self, medley):
        chain = [*MAIN, *in_scenes("callback", "compare")]
        for stack in assert_php_stack(medley, chain[-1], chain):
            between = stack[stack.index(chain[-2]) + 1 : stack.index(chain[-1])]
            assert between[0] == "usort" and "zend_insert_sort" in between, stack

    def test_a_compiled_regex_is_under_its_caller(self, medley):
        stacks = under([sample["stack"] for sample in medley[1]], *in_scenes("regex"))
        in_engine = [s for s in stacks if "pcre2_jit_match" in s[-1] and is_whole(s)]
        assert len(in_engine) > len(stacks) / 2, summary(stacks)
        # From 8.4 PHP calls it without a frame.
        chain = [*MAIN, *in_scenes("regex"), *["preg_replace"] * (medley[0] < "8.4")]
        assert all(calls_through(stack, chain) for stack in in_engine)

    def test_entering_and_leaving_the_loop_keeps_the_order(self, medley):
        callees = [[], ["make_garbage"], ["count_twice"], ["count_twice", "count_up"]]
        chains = [[*MAIN, *in_scenes("crossings", *names)] for names in callees]
        for stack in whole_stacks(medley[1], *in_scenes("crossings")):
            assert php_frames(stack) in chains, stack
            if "make_garbage (scenes.php)" in stack:
                assert calls_through(stack, ["array_map", *in_scenes("make_garbage")]), stack

    def test_a_fiber_has_no_frames_of_the_code_that_resumed_it(self, medley):
        if not has_fibers(medley[0]):
            pytest.skip("this PHP has no fibers")
        for stack in assert_php_stack(medley, *in_scenes("in_fiber"), in_scenes("in_fiber")):
            assert stack[0] == "[fiber]"

    def test_too_deep_a_stack_is_marked(self, medley):
        deep = [s["stack"] for s in medley[1] if s["stack"].count("descend (scenes.php)") > 400]
        cut = under(deep, BURN)
        assert cut and all(stack[0] == "[incomplete]" for stack in cut)

    def test_code_at_a_reused_address_has_its_own_name(self, medley):
        pattern = r"\{main} \(job_(\d+)\.php\);witness_(\d)"
        found = [re.search(pattern, ";".join(sample["stack"])) for sample in medley[1]]
        jobs = {match.groups() for match in found if match}
        assert len(jobs) >= 10
        assert all(int(job) % 2 == int(witness) for job, witness in jobs), jobs

    def test_nearly_all_stacks_are_whole_and_named(self, medley):
        stacks = [sample["stack"] for sample in medley[1] if php_frames(sample["stack"])]
        stacks = [stack for stack in stacks if stack.count("descend (scenes.php)") <= 201]
        broken = [s for s in stacks if not (is_whole(s) or s[0] == "[fiber]") or "[unknown]" in s]
        assert_rare(len(broken), len(stacks), rate=0.003, within=0.02, note=summary(broken))
        assert not [s for s in stacks if "execute_ex" in s and s not in broken]

    def test_reports_show_php_or_the_programs_own_frames(self, medley):
        daemon = medley[2]
        rows = daemon.json("top", "--frames", "php", "--limit", 1000)["rows"]
        assert {row["kind"] for row in rows} == {"php"}
        assert {"usort", "Acme\\Pipeline::through (Pipeline.php)"} <= {r["function"] for r in rows}
        stacks = daemon.stacks("--frames", "app", "--match", "^packaged ", "--match", "^compare ")
        assert stacks
        for stack in stacks:
            assert all(name.endswith(("(scenes.php)", "(Cart.php)")) for name in stack), stack


@pytest.mark.parametrize(("version", "mode"), one_by_default(SETUPS, len(SETUPS) - 1))
def test_a_known_split(tmp_path, cgroup, version, mode):
    parts = in_scenes("three_quarters", "one_quarter")
    assert_known_split(tmp_path, cgroup, php(version, mode, SCENES, "split"), parts)


@pytest.mark.parametrize("version", LIVE)
def test_a_process_that_was_already_waiting(tmp_path, cgroup, version):
    with cgroup.background(php(version, modes_of(version)[-1], SCENES, "idle")) as process:
        assert process.stdout.readline() == "waiting\n"
        with Daemon(tmp_path / "store", cgroup, "--events", "off-cpu") as daemon:
            waits = wait_for(lambda: under(daemon.stacks("-e", "off-cpu"), "fgets"), "its wait")
    assert is_whole(waits[0]) and calls_through(waits[0], [*MAIN, *in_scenes("idle"), "fgets"])


def test_a_librarys_thread_has_no_php_frames(daemon, cgroup):
    with cgroup.background(php(DEBIAN, "plain", "-dextension=ffi", SCENES, "thread")) as process:
        await_samples(daemon, [BURN, "pthread_spin_lock"], 50)
    stacks = [sample["stack"] for sample in daemon.samples() if sample["tid"] != process.pid]
    stacks = under(stacks, "pthread_spin_lock")
    assert stacks and all(is_whole(stack) and not php_frames(stack) for stack in stacks)


def test_a_perf_map_keeps_its_names_and_no_frame_appears_twice(daemon, cgroup):
    compiled = "JIT$Shop\\burn"
    command = php(DEBIAN, "function", "-dopcache.jit_debug=16", SCENES, "method")
    with cgroup.background(command) as process:
        try:
            chain = [*MAIN, *in_scenes("method"), "Shop\\Cart::total (Cart.php)", compiled]
            await_samples(daemon, chain[-2:], 50)
            daemon.stop()
        finally:
            Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)
    for stack in under(under(daemon.stacks(), compiled), chain[-2]):
        assert is_whole(stack) and calls_through(stack, chain)


def test_an_unknown_build_keeps_its_native_frames(tmp_path, daemon, cgroup):
    alterations = {
        "PHP 9.9": (b"X-Powered-By: PHP/8.2", b"X-Powered-By: PHP/9.9"),
        "preview": (b"API20220829,", b"API20220101,"),
        # That symbol is how a thread-safe build is told.
        "(ZTS)": (b"\0zend_get_executed_scope\0", b"\0executor_globals_id\0\0\0\0\0"),
    }
    with ExitStack() as running:
        reasons = {}
        for index, (reason, alteration) in enumerate(alterations.items()):
            program = tmp_path / f"engine-{index}"
            program.write_bytes(interpreter().read_bytes().replace(*alteration))
            program.chmod(0o755)
            process = running.enter_context(cgroup.background([program, "-n", SCENES, "method"]))
            reasons[f"php.{process.pid}"] = reason
        wait_for(lambda: reasons.keys() <= daemon.json("status")["notes"].keys(), "the notes")
        await_samples(daemon, ["execute_ex"], 10)
    daemon.stop()
    notes = daemon.json("status")["notes"]
    assert all(reason in notes[key] for key, reason in reasons.items()), notes
    assert not any(map(php_frames, daemon.stacks()))
