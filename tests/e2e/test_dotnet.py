"""Managed frames of live .NET processes. With RETROPROF_RUNTIMES=all, of every version."""

import json
import re
from pathlib import Path

import pytest

from support import Cgroup, Daemon, cpu_at, wait_for
from support.dotnet import (
    BURN,
    DEFAULT,
    ENVIRONMENT,
    FIND_INDEX,
    LAYERS,
    LIVE,
    UNTIERED,
    as_retroprof_names_it,
    framework,
    in_scenes,
    scenes,
    scenes_program,
    single_file,
)
from support.environment import ROOT
from support.matrix import one_by_default
from support.runtimes import assert_known_split, await_samples, finish
from support.stacks import assert_nearly_all, calls_through, is_whole, summary, under

MAIN = "Shop.Scenes.Main"
MEDLEY = ["Method", "Generic", "Größe注文", "Frameless", "Precompiled", "Callback", "Allocator"]
MEDLEY += ["Handler", "Recursion", "Threaded"]
LEAVES = ["Method", "Generic", "Größe注文", "Matches", "Compare", "Allocator", "InCatch"]
LEAVES += ["Recursion", "InThread"]
SMALL = [MAIN, "Shop.Scenes.Frameless", "Shop.Small.Outer", "Shop.Small.Middle"]
SMALL += ["Shop.Small.Step.Inner"]


def managed(sample):
    """Without the runtime's own adapters, which come and go as methods are compiled again."""
    named = zip(sample["stack"], sample.get("frames", []), strict=False)
    names = (name for name, frame in named if frame["kind"] == "dotnet")
    return [name for name in names if name != "[stub]" and not name.startswith("IL_STUB_")]


def play(store, cgroup, command, functions, count=50):
    with Daemon(store, cgroup, *cpu_at(1999)) as daemon:
        with cgroup.background(command) as process:
            await_samples(daemon, functions, count)
            finish(process)
        daemon.stop()
    return daemon


@pytest.fixture(scope="module", params=LIVE)
def medley(request, tmp_path_factory):
    """The version, its samples of every scene, and their store."""
    store = tmp_path_factory.mktemp("medley") / "store"
    with Cgroup() as cgroup:
        leaves = [*in_scenes(*LEAVES), SMALL[-1]]
        daemon = play(store, cgroup, scenes(request.param, *MEDLEY), leaves, 100)
    return request.param, daemon.samples(), daemon


def whole_samples(samples, *functions):
    """That few are not whole has a test of its own."""
    found = [s for s in samples if is_whole(s["stack"]) and set(functions) <= set(s["stack"])]
    assert found, f"no whole stack has {functions}"
    return found


def assert_managed_stack(samples, chain):
    """All stacks with the chain's last two methods have exactly these managed frames."""
    found = whole_samples(samples, *chain[-2:])
    wrong = [sample["stack"] for sample in found if managed(sample) != chain]
    assert not wrong, summary(wrong)
    return found


def frame_of(sample, name):
    return sample["frames"][sample["stack"].index(name)]


# One recording serves them all, which several workers would each make again.
@pytest.mark.alone
class TestScenes:
    def test_a_method_has_its_namespace_class_and_file(self, medley):
        chain = [MAIN, *in_scenes("Method"), "Shop.Cart.Total", BURN]
        for sample in assert_managed_stack(medley[1], chain):
            assert calls_through(sample["stack"], chain)
            assert "coreclr_execute_assembly" in sample["stack"][: sample["stack"].index(MAIN)]
            frame = frame_of(sample, "Shop.Cart.Total")
            assert (frame["module"], frame["file"]) == ("Scenes.dll", str(scenes_program()))

    @pytest.mark.parametrize(
        "middle",
        [
            [*in_scenes("Generic"), "Shop.Cart.Shelf`1.Count"],
            in_scenes("Größe注文"),
            in_scenes("Allocator"),
            in_scenes("Recursion", *["Descend"] * 61),
        ],
        ids=["nested and generic", "beyond ASCII", "stackalloc", "recursion"],
    )
    def test_exact_chains(self, medley, middle):
        assert_managed_stack(medley[1], [MAIN, *middle, BURN])

    def test_no_caller_of_a_method_without_a_frame_pointer_is_skipped(self, medley):
        for depth in range(3, len(SMALL) + 1):
            for sample in whole_samples(medley[1], SMALL[depth - 1]):
                assert managed(sample)[:depth] == SMALL[:depth], sample["stack"]

    def test_a_callback_is_under_the_c_function_that_calls_it(self, medley):
        chain = [MAIN, *in_scenes("Callback", "Compare"), BURN]
        for sample in assert_managed_stack(medley[1], chain):
            stack = sample["stack"]
            between = stack[stack.index(chain[1]) : stack.index(chain[2])]
            assert any("qsort" in name for name in between), stack

    def test_a_catch_block_has_the_name_of_its_method(self, medley):
        handler, inside = in_scenes("Handler", "InCatch")
        for sample in whole_samples(medley[1], inside, BURN):
            frames = managed(sample)
            assert frames[:2] == [MAIN, handler] and frames[-3:] == [handler, inside, BURN]

    def test_a_thread(self, medley):
        for sample in whole_samples(medley[1], *in_scenes("InThread"), BURN):
            assert sample["thread"] == "order-worker" and MAIN not in sample["stack"]

    def test_nearly_all_stacks_are_whole_and_named(self, medley):
        stacks = [s["stack"] for s in medley[1] if {BURN, SMALL[1]} & set(s["stack"])]
        assert_nearly_all(
            stacks, lambda s: is_whole(s) and "[unknown]" not in s, rate=0.001, within=0.01
        )

    def test_reports_show_dotnet_or_the_programs_own_frames(self, medley):
        daemon = medley[2]
        rows = daemon.json("top", "--frames", "dotnet", "--limit", 1000)["rows"]
        assert {row["kind"] for row in rows} == {"dotnet"}
        whole = ["--match", "Matches$", "--exclude", r"^\[incomplete\]$"]
        stacks = under(daemon.stacks("--frames", "app", *whole), BURN)
        assert {tuple(s) for s in stacks} == {(MAIN, *in_scenes("Precompiled", "Matches"), BURN)}


def assert_layers(daemon):
    """A dynamic method has no name in a walk that the daemon made."""
    chain = [name for name in LAYERS if name != "qsort_r"]
    named = [sample for sample in daemon.samples() if "Relay" in sample["stack"]]
    return assert_managed_stack(named, chain)[0]


@pytest.mark.parametrize("version", LIVE)
def test_precompiled_and_dynamic_code(tmp_path, cgroup, version):
    command = scenes(version, "Layers", settings=[UNTIERED, "DOTNET_EnableDiagnostics=0"])
    sample = assert_layers(play(tmp_path / "store", cgroup, command, ["Relay"]))
    library = framework(version) / "System.Private.CoreLib.dll"
    assert frame_of(sample, FIND_INDEX)["file"] == str(library)


@pytest.mark.parametrize("version", LIVE)
def test_a_single_file_program(tmp_path, cgroup, version):
    command = [*ENVIRONMENT, UNTIERED, single_file(version), "Layers"]
    sample = assert_layers(play(tmp_path / "store", cgroup, command, ["Relay"]))
    assert frame_of(sample, FIND_INDEX)["module"] == "System.Private.CoreLib.dll"


@pytest.mark.parametrize("compiler", one_by_default([UNTIERED, "DOTNET_JITMinOpts=1"]))
@pytest.mark.parametrize("version", LIVE)
def test_a_known_split(tmp_path, cgroup, version, compiler):
    parts = in_scenes("ThreeQuarters", "OneQuarter")
    assert_known_split(
        tmp_path, cgroup, scenes(version, "Split", settings=[compiler]), parts, "ThreeQuarters"
    )


@pytest.mark.parametrize("version", LIVE)
def test_code_at_a_reused_address_has_its_own_name(tmp_path, cgroup, version):
    def jobs():
        pattern = r"(Plugin\._*|;)(Job\d+)_(\d);(?:\[stub\];)?Shop.Scenes.Witness(\d)"
        found = (re.search(pattern, ";".join(stack)) for stack in daemon.folded())
        return {match.groups() for match in found if match}

    def has_both_kinds():
        found = jobs()
        assert not [job for job in found if job[2] != job[3]], "a job has another's name"
        is_dynamic = [job[0] == ";" for job in found]
        return min(is_dynamic.count(True), is_dynamic.count(False)) >= 20

    with Daemon(tmp_path / "store", cgroup, *cpu_at(999)) as daemon:
        with cgroup.background(scenes(version, "Churn")) as process:
            wait_for(has_both_kinds, "20 dynamic methods and 20 of unloaded DLLs")
            finish(process)
        daemon.stop()
    assert has_both_kinds()


@pytest.mark.parametrize("version", LIVE)
def test_a_thread_that_was_already_waiting(tmp_path, cgroup, version):
    chain = [MAIN, *in_scenes("Idle"), "System.Threading.Thread.Sleep"]
    with cgroup.background(scenes(version, "Idle")) as process:
        assert process.stdout.readline() == "waiting\n"
        with Daemon(tmp_path / "store", cgroup, "--events", "off-cpu") as daemon:
            waits = wait_for(lambda: under(daemon.stacks("-e", "off-cpu"), chain[-1]), "its wait")
    assert is_whole(waits[0]) and calls_through(waits[0], chain)


@pytest.mark.parametrize("version", LIVE)
def test_every_name_is_one_that_the_runtime_gives_too(tmp_path, cgroup, version):
    """Without precompiled code, the start of a program is much of the framework being compiled."""
    settings = ["DOTNET_PerfMapEnabled=3", f"DOTNET_PerfMapJitDumpPath={tmp_path}"]
    # The runtime garbles a line of its map that is not ASCII.
    plain = filter(str.isascii, MEDLEY)
    command = scenes(version, *plain, settings=[*settings, "DOTNET_ReadyToRun=0"])
    with Daemon(tmp_path / "store", cgroup, *cpu_at(1999)) as daemon:
        with cgroup.background(command) as process:
            await_samples(daemon, [BURN], 50)
            finish(process)
        daemon.stop()
    ours = {name for sample in daemon.samples() for name in managed(sample)}
    lines = (tmp_path / f"perf-{process.pid}.map").read_text().splitlines()
    assert len(ours) >= 50 and not ours - set(map(as_retroprof_names_it, lines))


def test_a_process_that_writes_a_perf_map_keeps_those_names(daemon, cgroup):
    def stacks():
        found = [stack for stack in daemon.stacks() if any("::Inner(" in name for name in stack)]
        return [stack for stack in found if is_whole(stack)]

    command = scenes(DEFAULT, "Frameless", settings=["DOTNET_PerfMapEnabled=3"])
    with cgroup.background(command) as process:
        try:
            found = wait_for(stacks, "a name from the map")
            finish(process)
        finally:
            for kind in ("perf", "perfinfo"):
                Path(f"/tmp/{kind}-{process.pid}.map").unlink(missing_ok=True)
    for stack in found:
        assert [as_retroprof_names_it(name) or name for name in stack if "Shop." in name] == SMALL
        assert not set(SMALL) & set(stack)


def test_an_unknown_version_keeps_its_native_frames(tmp_path, daemon, cgroup):
    future = tmp_path / "Scenes"
    content = single_file(DEFAULT).read_bytes()
    future.write_bytes(re.sub(rb"@\(#\)Version 8\.0\.\d", b"@(#)Version 99.0.", content))
    future.chmod(0o755)
    with cgroup.background([*ENVIRONMENT, future, "Callback"]) as process:
        note = wait_for(
            lambda: daemon.json("status")["notes"].get(f"dotnet.{process.pid}"), "the note"
        )
        await_samples(daemon, ["qsort_r"], 1)
        finish(process)
    daemon.stop()
    future.unlink()
    assert ".NET 99.0" in note and "DOTNET_PerfMapEnabled" in note
    assert not any(map(managed, daemon.samples()))


# The names in runtimes/dotnet, and those in the description that .NET has of itself from 9 on.
DESCRIBED = {
    "dynamic_name": "DynamicMethodDesc.MethodName",
    "module_precompiled": "Module.ReadyToRunInfo",
    "module_assembly": "Module.PEAssembly",
    "image_layout": "PEImage.LoadedImageLayout",
    "entry_points": "ReadyToRunInfo.EntryPointToMethodDescMap",
    "CLR_HEADER_METHOD": "RealCodeHeader.MethodDesc",
    "CLR_HEADER_FUNCTION_COUNT": "RealCodeHeader.NumUnwindInfos",
    "CLR_HEADER_FUNCTIONS": "RealCodeHeader.UnwindInfos",
    "CLR_PRECOMPILED_COMPOSITE": "ReadyToRunInfo.CompositeInfo",
    "CLR_PRECOMPILED_FUNCTIONS": "ReadyToRunInfo.RuntimeFunctions",
    "CLR_PRECOMPILED_FUNCTION_COUNT": "ReadyToRunInfo.NumRuntimeFunctions",
    "CLR_PRECOMPILED_COLD_COUNT": "ReadyToRunInfo.NumHotColdMap",
    "CLR_HASH_MAP_BUCKETS": "HashMap.Buckets",
    "CLR_METHOD_TOKEN": "MethodDesc.Flags3AndTokenRemainder",
    "CLR_METHOD_CHUNK_INDEX": "MethodDesc.ChunkIndex",
    "CLR_METHOD_FLAGS": "MethodDesc.Flags",
    "CLR_CHUNK_TYPE": "MethodDescChunk.MethodTable",
    "CLR_CHUNK_TOKEN": "MethodDescChunk.FlagsAndTokenRange",
    "CLR_CHUNK_SIZE": "MethodDescChunk.!",
    "CLR_TYPE_MODULE": "MethodTable.Module",
    "CLR_ASSEMBLY_IMAGE": "PEAssembly.PEImage",
    "CLR_LAYOUT_BASE": "PEImageLayout.Base",
    "CLR_LAYOUT_SIZE": "PEImageLayout.Size",
    "CLR_LAYOUT_FLAGS": "PEImageLayout.Flags",
}

if described_versions := [version for version in LIVE if version >= 9]:

    @pytest.mark.parametrize("version", described_versions)
    def test_the_offsets_are_those_that_the_runtime_describes(version):
        library = (framework(version) / "libcoreclr.so").read_bytes()
        types = json.loads(re.search(rb'{"version":0,"baseline"[^\0]*', library)[0])["types"]
        theirs = {f"{name}.{field}": at for name in types for field, at in types[name].items()}
        folder = ROOT / "runtimes/dotnet"
        ours = dict(re.findall(r"#define (\w+) (\d+)\n", (folder / "layout.h").read_text()))
        rows = re.findall(r"{\.dynamic_name[^}]*", (folder / "coreclr.c").read_text())
        ours |= re.findall(r"\.(\w+) = (\d+)", rows[version - 8])
        shared = {name: field for name, field in DESCRIBED.items() if field in theirs}
        assert len(shared) >= (len(DESCRIBED) if version >= 10 else 8)
        assert {n: int(ours[n]) for n in shared} == {n: theirs[f] for n, f in shared.items()}
