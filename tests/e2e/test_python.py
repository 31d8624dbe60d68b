"""Python frames of live interpreters. With RETROPROF_PYTHONS=all, of every version."""

import re
import shutil
import struct

import pytest

from support import Cgroup, Daemon, require_tool, wait_for
from support.binutils import overwrite_constant
from support.chance import assert_rare
from support.lines import without_lines
from support.python import (
    BURN,
    DEBIAN,
    LIVE,
    SCENES,
    THREAD_NAME,
    in_scenes,
    interpreter,
    method,
    minor,
    python_frames,
    scenes,
)
from support.runtimes import assert_known_split, await_samples, finish, record_unread
from support.stacks import calls_through, is_whole, summary, under

MAIN = in_scenes("<module>", "main")
MEDLEY = ["method", "constructor", "regex", "callback", "generator", "coroutine", "unicode"]
MEDLEY += ["recursion", "too_deep", "thread", "fork", "greenlets", "churn"]
LEAVES = ["method", "constructor", "regex", "compare", "produce", "fetch", "größe_注文"]
LEAVES += ["recursion", "in_thread", "in_child", "in_greenlet"]


@pytest.fixture(scope="module", params=LIVE)
def medley(request, tmp_path_factory):
    """The version, and its samples of every scene."""
    store = tmp_path_factory.mktemp("medley") / "store"
    with Cgroup() as cgroup, Daemon(store, cgroup, "--frequency", 999) as daemon:
        with cgroup.background(scenes(request.param, *MEDLEY)) as process:
            await_samples(daemon, in_scenes(*LEAVES), 50)
            finish(process)
        daemon.stop()
    return request.param, daemon.samples(), daemon


def stacks_under(medley, *functions):
    """The whole ones. That few are not has a test of its own."""
    stacks = [sample["stack"] for sample in medley[1] if "[incomplete]" not in sample["stack"]]
    for function in functions:
        stacks = under(stacks, function)
    assert stacks, f"no whole stack has {functions}"
    return stacks


def assert_python_stack(medley, inside, expected):
    """All stacks with both `inside` and burn() have exactly these Python frames before burn()."""
    stacks = stacks_under(medley, inside, BURN)
    wrong = [stack for stack in stacks if python_frames(stack) != [*expected, BURN]]
    assert not wrong, summary(wrong)
    return stacks


# One recording serves them all, which several workers would each make again.
@pytest.mark.alone
class TestScenes:
    def test_a_method_has_its_class_package_and_file(self, medley):
        version, samples, _ = medley
        total = method(version, "Cart.total (shop/cart.py)")
        chain = [*MAIN, *in_scenes("method"), total]
        for stack in assert_python_stack(medley, total, chain):
            assert stack[0] == "_start" and calls_through(stack, [*chain, BURN])
        sample = next(sample for sample in samples if total in sample["stack"])
        frame = sample["frames"][sample["stack"].index(total)]
        assert without_lines(frame) == {
            "kind": "python",
            "file": str(SCENES.parent / "shop/cart.py"),
        }

    def test_a_constructor_is_one_frame(self, medley):
        chain = [
            *MAIN,
            *in_scenes("constructor"),
            method(medley[0], "Cart.__init__ (shop/cart.py)"),
        ]
        assert_python_stack(medley, chain[2], chain)

    def test_the_regex_engine_is_under_its_caller(self, medley):
        match = "search (re/__init__.py)" if minor(medley[0]) >= 11 else "search (re.py)"
        stacks = stacks_under(medley, match)
        assert all(calls_through(stack, [*MAIN, *in_scenes("regex"), match]) for stack in stacks)
        in_engine = [s for s in stacks if python_frames(s)[-1] == match and s[-1] != match]
        assert len(in_engine) > len(stacks) / 2

    def test_a_callback_is_under_the_c_function_that_calls_it(self, medley):
        chain = [*MAIN, *in_scenes("callback", "compare")]
        for stack in assert_python_stack(medley, chain[-1], chain):
            between = stack[stack.index(chain[-2]) : stack.index(chain[-1])]
            assert any("qsort" in name for name in between), stack

    def test_generators_and_coroutines(self, medley):
        chain = [*MAIN, *in_scenes("generator", "relay", "produce")]
        assert_python_stack(medley, chain[-1], chain)
        for stack in stacks_under(medley, *in_scenes("fetch"), BURN):
            frames = python_frames(stack)
            assert frames[:4] == [*MAIN, *in_scenes("coroutine"), "run (asyncio/runners.py)"]
            assert frames[-3:] == [*in_scenes("handle", "fetch"), BURN]

    def test_names_beyond_ascii(self, medley):
        chain = [*MAIN, *in_scenes("unicode", "größe_注文")]
        assert_python_stack(medley, chain[-1], chain)

    def test_deep_stacks_are_whole_and_deeper_ones_marked(self, medley):
        chain = [*MAIN, *in_scenes("recursion", *["descend"] * 61)]
        assert_python_stack(medley, chain[2], chain)
        deeper = [s["stack"] for s in medley[1] if s["stack"].count(chain[-1]) > 400]
        cut = [stack for stack in under(deeper, BURN) if MAIN[0] not in stack]
        assert cut and all(stack[0] == "[incomplete]" for stack in cut)

    def test_a_thread_has_its_python_name(self, medley):
        start = ["Thread._bootstrap", "Thread._bootstrap_inner", "Thread.run"]
        chain = [
            *(method(medley[0], f"{name} (threading.py)") for name in start),
            *in_scenes("in_thread"),
        ]
        assert_python_stack(medley, chain[-1], chain)
        names = {s["thread"] for s in medley[1] if chain[-1] in s["stack"]}
        # One that has ended before it is read keeps the kernel's name.
        assert THREAD_NAME in names
        assert all(THREAD_NAME.startswith(name[:12]) or "python" in name for name in names)

    def test_a_forked_child(self, medley):
        chain = [*MAIN, *in_scenes("fork", "in_child")]
        assert_python_stack(medley, chain[-1], chain)

    def test_a_greenlet_has_no_frames_of_the_one_that_started_it(self, medley):
        run_name = "greenlets.<locals>.run" if minor(medley[0]) >= 11 else "run"
        chain = in_scenes(run_name, "in_greenlet")
        for stack in assert_python_stack(medley, chain[-1], chain):
            assert stack[0] == "[greenlet]"

    def test_code_at_a_reused_address_has_its_own_name(self, medley):
        found = [
            re.search(r"job_(\d+) \(job_(\d+)\.py\);witness_(\d)", ";".join(sample["stack"]))
            for sample in medley[1]
        ]
        jobs = {match.groups() for match in found if match}
        assert len(jobs) >= 10
        assert all(name == file and name.endswith(witness) for name, file, witness in jobs), jobs

    def test_nearly_all_stacks_are_whole_and_named(self, medley):
        stacks = [sample["stack"] for sample in medley[1] if BURN in sample["stack"]]
        stacks = [stack for stack in stacks if stack.count("descend (scenes.py)") <= 61]
        broken = [
            s for s in stacks if not (is_whole(s) or s[0] == "[greenlet]") or "[unknown]" in s
        ]
        assert_rare(len(broken), len(stacks), rate=0.001, within=0.01, note=summary(broken))
        assert not [s for s in stacks if "_PyEval_EvalFrameDefault" in s and s not in broken]

    def test_status_and_check_list_the_runtime(self, medley):
        version, samples, daemon = medley
        status = daemon.json("status")
        [row] = status["runtimes"]
        assert row["runtime"] == f"CPython 3.{minor(version)}"
        named = [s for s in samples if python_frames(s["stack"]) and "[unknown]" not in s["stack"]]
        unnamed = [s for s in samples if {"kind": "python"} in s.get("frames", [])]
        counted = round(row["samples"] * row["named_share"])
        assert len(named) <= counted <= status["tallies"]["samples.stored"] - len(unnamed)
        line = f"{row['runtime']}: {row['samples']:,} samples, "
        assert line in daemon.query("status").stdout and line in daemon.query("check").stdout

    def test_reports_show_python_or_the_programs_own_frames(self, medley):
        daemon = medley[2]
        python = daemon.json("top", "--frames", "python", "--limit", 1000)["rows"]
        assert {row["kind"] for row in python} == {"python"}
        assert "run (asyncio/runners.py)" in {row["function"] for row in python}
        for stack in daemon.stacks("--frames", "app", "--match", "^fetch ", "--match", "^regex "):
            assert all(name.endswith(("scenes.py)", "(shop/__init__.py)")) for name in stack), stack


@pytest.mark.parametrize("version", LIVE)
def test_a_known_split(tmp_path, cgroup, version):
    parts = in_scenes("three_quarters", "one_quarter")
    assert_known_split(tmp_path, cgroup, scenes(version, "split"), parts)


@pytest.mark.parametrize("version", LIVE)
def test_a_thread_that_was_already_waiting(tmp_path, cgroup, version):
    with cgroup.background(scenes(version, "idle")) as process:
        assert process.stdout.readline() == "waiting\n"
        with Daemon(tmp_path / "store", cgroup, "--events", "off-cpu") as daemon:
            waits = wait_for(
                lambda: daemon.stacks("-e", "off-cpu", "--thread", "idler"), "its wait"
            )
    wait = [method(version, f"{name} (threading.py)") for name in ("Event.wait", "Condition.wait")]
    assert python_frames(waits[0])[-3:] == [*in_scenes("await_order"), *wait]
    assert is_whole(waits[0])


@pytest.mark.parametrize("version", LIVE)
def test_a_subinterpreter_has_its_own_frames(daemon, cgroup, version):
    file = "<script>" if minor(version) >= 14 else "<string>"
    with cgroup.background(scenes(version, "method", "subinterpreter")) as process:
        await_samples(daemon, [f"inner ({file})"], 50)
        finish(process)
    for stack in under(daemon.stacks(), f"inner ({file})"):
        assert stack[0] == "[incomplete]"
        assert python_frames(stack) == [f"<module> ({file})", f"inner ({file})"]


def test_a_script_that_is_gone_before_its_samples_are_read(tmp_path, cgroup):
    """How soon after its start a script has names is for tests/bench to show."""
    script = tmp_path / "brief.py"
    script.write_text(
        "import os, select, time\n"
        "def start():\n"
        "    while not select.select([0], [], [], 0)[0]: sum(range(1000))\n"
        "def work(end):\n"
        "    while time.thread_time() < end: sum(range(1000))\n"
        "def rest(): time.sleep(0.05)\n"
        # The waits come first: they give way once the stopped daemon's ring fills up.
        "start(); [rest() for _ in range(5)]; work(time.thread_time() + 0.2); os._exit(0)\n"
    )
    daemon = record_unread(tmp_path, cgroup, [interpreter(), script], "start (brief.py)")
    assert under(daemon.stacks(), "work (brief.py)")
    assert under(daemon.stacks("-e", "off-cpu"), "rest (brief.py)")


@pytest.mark.parametrize("version", LIVE)
def test_a_module_that_is_run_has_its_package(tmp_path, daemon, cgroup, version):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/serve.py").write_text("def spin():\n    while True: pass\nspin()\n")
    with cgroup.background([interpreter(version), "-m", "shop.serve"], cwd=tmp_path):
        stacks = wait_for(lambda: daemon.stacks("--match", "^spin "), "its samples")
    assert python_frames(stacks[0])[-1] == "spin (shop/serve.py)"


def test_an_embedded_interpreter_in_a_container_of_another_user(daemon, cgroup):
    container = ["unshare", "--pid", "--fork", "--mount-proc"]
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    code = (
        "import threading\n"
        "def spin():\n"
        "    while True: pass\n"
        "threading.Thread(target=spin, name='a-name-too-long-for-the-kernel').start()\n"
        "threading.Event().wait()\n"
    )
    uwsgi = [require_tool("uwsgi"), "--plugin", "python3", "--enable-threads", "--eval", code]
    with cgroup.background([*container, *nobody, *uwsgi, "--command-mode"], cwd="/"):
        named = ["--thread", "a-name-too-long-for-the-kernel", "--match", "^spin "]
        stacks = wait_for(lambda: daemon.stacks(*named), "the embedded thread")
    assert calls_through(stacks[0], ["Thread.run (threading.py)", "spin (uwsgi_eval_config)"])


def notes_on(daemon, pid):
    return daemon.json("status")["notes"].get(f"python.{pid}")


def test_an_unknown_version_keeps_its_native_frames(tmp_path, daemon, cgroup):
    future = tmp_path / "python3"
    shutil.copy(interpreter(), future)
    overwrite_constant(future, "Py_Version", struct.pack("<I", 0x036300F0))
    with cgroup.background([future, "-B", SCENES, "method"]) as process:
        note = wait_for(lambda: notes_on(daemon, process.pid), "the note")
        finish(process)
    daemon.stop()
    assert "scenes.py" in note and "CPython 3.99" in note
    assert notes_on(daemon, process.pid) == note
    assert "newer retroprof" in note and note in daemon.query("check").stdout
    [row] = daemon.json("status")["runtimes"]
    assert (row["runtime"], row["named_share"]) == ("CPython 3.99", 0)
    stacks = daemon.stacks()
    assert under(stacks, "_PyEval_EvalFrameDefault") and not any(map(python_frames, stacks))


def test_a_corrupt_heap_keeps_the_native_frames_beyond_it(daemon, cgroup):
    with cgroup.background(scenes(DEBIAN, "corrupt")) as process:
        assert "corrupt" in wait_for(lambda: notes_on(daemon, process.pid), "the note")
        finish(process)
    daemon.stop()
    stacks = under(daemon.stacks(), BURN)
    assert stacks and all(python_frames(stack) == [BURN] for stack in stacks)
    assert all(stack[:2] == ["[incomplete]", "_start"] for stack in stacks)
    assert daemon.json("status")["tallies"]["incomplete.interpreter_frame"] >= len(stacks)
    [row] = daemon.json("status")["runtimes"]
    assert round(row["samples"] * (1 - row["named_share"])) >= len(stacks)
