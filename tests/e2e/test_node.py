"""JavaScript frames of live Node processes. With RETROPROF_RUNTIMES=all, of every version."""

import re
import time

import pytest

from support import Cgroup, Daemon, wait_for
from support.chance import assert_share
from support.lines import without_lines
from support.matrix import one_by_default
from support.programs import window
from support.runtimes import await_samples, finish
from support.stacks import assert_nearly_all, calls_through, is_whole, summary, under
from support.v8 import BURN, LIVE, PLAY, SCENES, in_scenes, js_frames, scenes

MEDLEY = ["method", "callback", "fromNative", "regex", "secretRegex", "generator", "unicode"]
MEDLEY += ["nameless", "recursion", "tooDeep", "smallCalls", "webAssembly"]
MEDLEY += ["worker", "module", "promise"]
PATTERN = "RegExp: (a|b)*[cd]$"
LEAVES = in_scenes("method", "compare", "toJSON", "produce", "größe_注文", "handlers.checkout")
LEAVES += in_scenes("recursion", "plunge", "fibonacci", "inWorker", "resumed")
LEAVES += [PATTERN, "RegExp", "[WebAssembly]", "inModule (module.mjs)"]
MAIN = ["processImmediate (node:internal/timers)", PLAY]

TIERS = {
    "interpreted": ["--jitless"],
    "baseline": ["--no-opt", "--no-maglev", "--always-sparkplug"],
    "maglev": ["--no-opt", "--maglev"],
    "optimised": [],
}


@pytest.fixture(scope="module", params=LIVE)
def medley(request, tmp_path_factory):
    store = tmp_path_factory.mktemp("medley") / "store"
    with Cgroup() as cgroup, Daemon(store, cgroup, "--frequency", 1999) as daemon:
        with cgroup.background(scenes(request.param, *MEDLEY)) as process:
            await_samples(daemon, LEAVES, 1)
            since = daemon.await_walks_in_bpf()
            await_samples(daemon, LEAVES, 150, *window(since, since + 3600))
            finish(process)
        daemon.stop()
    return daemon.samples(*window(since, time.time())), daemon


def samples_under(medley, *functions):
    """The whole and named ones. That few are not has a test of its own."""
    samples = [
        sample
        for sample in medley[0]
        if set(functions) <= set(sample["stack"])
        and not {"[incomplete]", "[unknown]", "[V8 stub]"} & set(sample["stack"])
    ]
    assert samples, f"no whole stack has {functions}"
    return samples


def assert_js_stack(medley, inside, expected):
    """All samples with `inside` and the last expected frame have exactly the expected ones."""
    samples = samples_under(medley, inside, expected[-1])
    wrong = [sample["stack"] for sample in samples if js_frames(sample) != expected]
    assert not wrong, summary(wrong)
    return samples


# One recording serves them all, which several workers would each make again.
@pytest.mark.alone
class TestScenes:
    def test_a_method_has_its_file(self, medley):
        total = "total (cart.cjs)"
        chain = [*MAIN, *in_scenes("method"), total, BURN]
        for sample in assert_js_stack(medley, total, chain):
            stack = sample["stack"]
            assert stack[0] == "_start" and calls_through(stack, chain)
            frame = sample["frames"][stack.index(total)]
            assert without_lines(frame) == {"kind": "js", "file": str(SCENES.parent / "cart.cjs")}

    def test_a_callback_is_under_the_builtin_that_calls_it(self, medley):
        chain = [*MAIN, *in_scenes("callback", "compare"), BURN]
        for sample in assert_js_stack(medley, chain[-2], chain):
            assert calls_through(sample["stack"], [chain[-3], "Builtins_ArrayPrototypeSort"])

    def test_a_callback_is_under_the_native_code_that_calls_it(self, medley):
        chain = [*MAIN, *in_scenes("fromNative", "toJSON"), BURN]
        for sample in assert_js_stack(medley, chain[-2], chain):
            stack = sample["stack"]
            between = stack[stack.index(chain[-3]) : stack.index(chain[-2])]
            assert any("JsonStringif" in name for name in between), stack

    def test_a_regex_has_its_pattern_only_if_that_is_in_the_source(self, medley):
        assert_js_stack(medley, PATTERN, [*MAIN, *in_scenes("regex"), PATTERN])
        secret = in_scenes("secretRegex")
        assert_js_stack(medley, secret[0], [*MAIN, *secret, "RegExp"])
        assert not any(re.search(r"secret\d", ";".join(s)) for s in medley[1].folded())

    def test_a_generator_is_under_its_consumer(self, medley):
        chain = [*MAIN, *in_scenes("generator", "produce"), BURN]
        assert_js_stack(medley, chain[-2], chain)

    def test_a_function_that_awaited_is_under_the_microtask_queue(self, medley):
        for sample in samples_under(medley, *in_scenes("resumed"), BURN):
            assert "Builtins_RunMicrotasks" in sample["stack"]
            assert js_frames(sample)[-2:] == [*in_scenes("resumed"), BURN]

    def test_names_beyond_ascii(self, medley):
        chain = [*MAIN, *in_scenes("unicode", "größe_注文"), BURN]
        assert_js_stack(medley, chain[-2], chain)

    def test_anonymous_functions_and_inferred_names(self, medley):
        chain = [*MAIN, *in_scenes("nameless", "(anonymous)", "handlers.checkout"), BURN]
        assert_js_stack(medley, chain[-2], chain)

    def test_an_es_module_has_a_path_and_no_url(self, medley):
        name = "inModule (module.mjs)"
        sample = samples_under(medley, name)[0]
        frame = sample["frames"][sample["stack"].index(name)]
        assert frame["file"] == str(SCENES.parent / "module.mjs")

    def test_recursion_has_every_frame(self, medley):
        chain = [*MAIN, *in_scenes("recursion", *["descend"] * 100), BURN]
        assert_js_stack(medley, chain[-2], chain)

    def test_a_stack_that_is_too_deep_is_marked(self, medley):
        stacks = under(under([s["stack"] for s in medley[0]], *in_scenes("plunge")), BURN)
        assert stacks and all(stack[0] == "[incomplete]" for stack in stacks)
        assert medley[1].json("status")["tallies"]["incomplete.too_deep"] > 0

    def test_a_prologue_or_an_epilogue_loses_no_caller(self, medley):
        fibonacci, caller = in_scenes("fibonacci", "smallCalls")
        for sample in samples_under(medley, fibonacci):
            frames = js_frames(sample)
            assert frames == [*MAIN, caller, *[fibonacci] * (len(frames) - 3)]
            assert len(frames) <= 3 + 20

    def test_webassembly_is_under_its_caller(self, medley):
        for sample in samples_under(medley, "[WebAssembly]"):
            assert js_frames(sample)[:3] == [*MAIN, *in_scenes("webAssembly")]

    def test_a_worker_has_its_own_stack(self, medley):
        chain = [*MAIN, *in_scenes("inWorker"), BURN]
        for sample in assert_js_stack(medley, chain[-2], chain):
            assert sample["tid"] != sample["pid"] and is_whole(sample["stack"])

    def test_nearly_all_stacks_are_whole_and_named(self, medley):
        stacks = [s["stack"] for s in medley[0] if "plunge (scenes.cjs)" not in s["stack"]]
        assert_nearly_all(
            stacks, lambda s: is_whole(s) and "[unknown]" not in s, rate=0.005, within=0.03
        )

    def test_the_programs_own_frames(self, medley):
        own = under(medley[1].stacks("--frames", "app"), "total (cart.cjs)")
        chain = [PLAY, *in_scenes("method"), "total (cart.cjs)", BURN]
        assert chain in own
        assert not any("node:" in name or "Builtins_" in name for s in own for name in s)


@pytest.mark.parametrize("tier", one_by_default(TIERS, len(TIERS) - 1))
@pytest.mark.parametrize("version", LIVE)
def test_a_known_split(fast_daemon, cgroup, version, tier):
    """Both halves run one function, which optimised code has inlined twice."""
    if tier == "maglev" and version in ("system", "18", "20"):
        pytest.skip("Maglev came with Node 22")
    flags = [flag for flag in TIERS[tier] if (version, flag) != ("18", "--no-maglev")]
    heavy, light = in_scenes("heavy", "light")
    with cgroup.background(scenes(version, "split", *flags)) as process:
        await_samples(fast_daemon, [light], 1)
        span = window(fast_daemon.await_walks_in_bpf(), time.time() + 3600)
        await_samples(fast_daemon, [light], 1000, *span)
        finish(process)
    fast_daemon.stop()
    stacks = under(fast_daemon.stacks(*span), *in_scenes("split"))
    halves = [[*MAIN, *in_scenes("split"), half] for half in (heavy, light)]
    counts = [sum(calls_through(stack, half) for stack in stacks) for half in halves]
    assert_nearly_all(
        stacks, lambda s: any(calls_through(s, half) for half in halves), rate=0.01, within=0.04
    )
    assert_share(counts[0], sum(counts), 0.75, within=0.07, bias=0.02)
    # V8 gives a few of an inlined loop's instructions the position of its call.
    assert len(under(stacks, BURN)) > 0.7 * len(stacks)


@pytest.mark.parametrize("version", LIVE)
def test_no_function_gets_anothers_name_while_code_is_freed_and_moved(fast_daemon, cgroup, version):
    """Each copy of the code runs once, in the order of the serial numbers in its names."""
    flags = ["--expose-gc", "--compact-on-every-full-gc", "--no-compilation-cache"]

    def named_copies():
        return {name for stack in fast_daemon.folded() for name in stack if "(copy" in name}

    with cgroup.background(scenes(version, "churn", *flags)) as process:
        wait_for(lambda: len(named_copies()) >= 200, "the names of many copies")
        finish(process)
    fast_daemon.stop()

    moments = []
    for sample in fast_daemon.samples():
        names = [name for name in js_frames(sample) if re.search(r"\d{7}", name)]
        if names:
            (serial,) = set(re.findall(r"\d{7}", " ".join(names)))
            known = [f"{f} (copy{serial}.js)" for f in (f"outer{serial}", f"inner{serial}")]
            assert names in (known, known[:1], known[1:], [f"(anonymous) (copy{serial}.js)"])
            moments.append((sample["time"], serial))
    serials = [serial for _, serial in sorted(moments)]
    assert serials == sorted(serials)
