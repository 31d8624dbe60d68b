"""Lines and inlined functions of compiled code, beside addr2line and Go's own profiler."""

import os
import random
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from support import Daemon, compile_c, cpu_at, record, require_tool, wait_for
from support.binutils import addr2line, address_of, build_id, instructions
from support.environment import require
from support.indexes import places, query
from support.lines import FILES, lines_in, marked_line
from support.matrix import one_by_default
from support.process import run
from support.stacks import assert_chain, assert_nearly_all, under
from support.workloads import FOR_GOOD_MILLISECONDS, GO_BUILD_SECONDS, compile_go, compile_rust

HOT_C, HOT_GO = FILES / "hot.c", FILES / "hot.go"
MARKS = {"main": "CALL", "work": "MIDDLE CALL", "checksum": "INNER CALL", "mix": "HOT"}
HOT_CHAIN = [(name, marked_line(HOT_C, mark)) for name, mark in MARKS.items()]
LONGEST_NAME = 1024

PROGRAMS = {
    "c": lambda: compile_c("shapes.c"),
    "c-dwarf-4": lambda: compile_c("shapes.c", "-gdwarf-4"),
    "c++": lambda: compile_c("lines/words.cc", compiler="g++"),
    "c++-dwarf-4": lambda: compile_c("lines/words.cc", "-gdwarf-4", compiler="g++"),
    "rust": lambda: compile_rust("lines/words.rs", "-g"),
}


def bare(name):
    """Without what the two spell differently: scopes, template arguments and parameters."""
    name = re.sub(r"\boperator\b.*", "operator", name)
    for _ in range(12):
        name = re.sub(r"<[^<>]*>|\([^()]*\)|\{[^{}]*\}|\[[^]]*\]", "", name.replace("->", ""))
    return re.split(r"::| ", re.sub(r"( const| &+|::h[0-9a-f]{16}|::)+$", "", name))[-1]


@pytest.mark.parametrize("language", PROGRAMS)
def test_every_instruction_agrees_with_addr2line(language):
    program = PROGRAMS[language]()
    addresses = instructions(program)
    addresses = random.Random(1).sample(addresses, min(len(addresses), 5000))
    # GNU's 2.40 mistakes the first file of a DWARF 5 table, in C++ a header, for the unit's own.
    answers = addr2line(program, addresses, "llvm-addr2line" if language == "c++" else "addr2line")
    compared, wrong = 0, []
    for address, ours, theirs in zip(addresses, places(program, addresses), answers, strict=True):
        if theirs[0][2] == 0 and len(theirs) == 1:
            continue
        compared += 1
        same_lines = [(Path(p.file).name if p.line else "", p.line) for p in ours] == [
            (Path(file).name if line else "", line) for _, file, line in theirs
        ]
        # addr2line names the outer function for an inlined one that has no symbol of its own.
        pairs = [(p.name, name) for p, (name, *_) in zip(ours[:-1], theirs, strict=False)]
        pairs = pairs[bare(theirs[0][0]) in (bare(theirs[-1][0]), "") :]
        same_names = all(bare(a) == bare(b) for a, b in pairs if len(a) < LONGEST_NAME)
        if not (same_lines and same_names):
            wrong.append((hex(address), ours, theirs))
    assert compared > 300
    assert len(wrong) <= compared / 1000, f"{len(wrong)} of {compared}, as {wrong[:3]}"


def with_debug_file(folder, *flags):
    program = Path(shutil.copy(compile_c("lines/hot.c"), folder))
    run(["objcopy", "--only-keep-debug", *flags, program, f"{program}.debug"])
    run(["objcopy", "--strip-all", f"--add-gnu-debuglink={program}.debug", program])
    return program


def with_shared_debug_file(folder):
    copies = [
        Path(shutil.copy(compile_c("lines/hot.c"), folder / name)) for name in ["hot", "twin"]
    ]
    (folder / ".dwz").mkdir()
    run(
        [
            require_tool("dwz"),
            "-m",
            folder / ".dwz/hot.debug",
            "-M",
            "/usr/lib/debug/.dwz/hot.debug",
            *copies,
        ]
    )
    return copies[0]


def with_split_dwarf(folder, compiler, *flags):
    run([compiler, "-O2", "-g", "-gsplit-dwarf", *flags, HOT_C, "-o", "hot"], cwd=folder)
    assert list(folder.glob("*.dwo"))
    return folder / "hot"


FORMS = {
    "within": lambda _: compile_c("lines/hot.c"),
    "clang": lambda _: compile_c("lines/hot.c", compiler="clang"),
    "compressed": lambda _: compile_c("lines/hot.c", "-gz"),
    "separate": with_debug_file,
    "separate-zstd": lambda folder: with_debug_file(folder, "--compress-debug-sections=zstd"),
    "dwz": with_shared_debug_file,
    "split": lambda folder: with_split_dwarf(folder, "gcc"),
    "split-dwarf-4": lambda folder: with_split_dwarf(folder, "gcc", "-gdwarf-4"),
}


def assert_hot_chain(samples, chain=HOT_CHAIN):
    inside = [s for s in samples if "work" in s["stack"] and s["frames"][-1]["kind"] == "native"]
    stacks = [[f"{name}:{line}" for name, line in lines_in(sample, HOT_C)] for sample in inside]
    expected = [f"{name}:{line}" for name, line in chain]
    assert_nearly_all(stacks, lambda stack: stack == expected, rate=0.002, within=0.05)
    return inside


@pytest.mark.parametrize("form", FORMS)
def test_inlined_functions_are_frames_with_lines(tmp_path, form):
    flags = ["--debug-dir", tmp_path] if form == "dwz" else []
    inside = assert_hot_chain(
        record(tmp_path, [FORMS[form](tmp_path), 300], "-F", 1999, *flags).samples()
    )
    hot = next(sample for sample in inside if sample["stack"][-1] == "mix")
    assert [frame.get("inlined", False) for frame in hot["frames"][-4:]] == [
        False,
        False,
        True,
        True,
    ]
    assert hot["frames"][-1]["file"] == str(HOT_C)


@pytest.mark.parametrize("is_missing", [True, False], ids=["missing", "of-another-build"])
def test_without_its_shared_debug_file_a_program_keeps_its_names(tmp_path, is_missing):
    program, shared = with_shared_debug_file(tmp_path), tmp_path / ".dwz/hot.debug"
    if is_missing:
        shared.unlink()
    else:
        identity = bytes.fromhex(build_id(shared))
        shared.write_bytes(shared.read_bytes().replace(identity, identity[::-1]))
    profile = record(tmp_path, [program, 200], "-F", 999, "--debug-dir", tmp_path)
    stacks = assert_chain(profile.stacks(), ["main", "work"])
    assert not under(stacks, "[unknown]") and not under(stacks, "mix")
    warnings = profile.query("top", "--by", "line").stderr
    assert ("could not be read" in warnings) != is_missing


def test_the_daemon_keeps_the_innermost_line(daemon, cgroup):
    with cgroup.background([compile_c("lines/hot.c"), FOR_GOOD_MILLISECONDS]):
        wait_for(lambda: len(under(daemon.stacks(), "mix")) >= 400, "inlined frames")
    daemon.stop()
    samples = [sample for sample in daemon.samples() if "mix" in sample["stack"]]
    assert_hot_chain(samples, [*((name, None) for name, _ in HOT_CHAIN[:-1]), HOT_CHAIN[-1]])


def test_lines_can_be_turned_off(tmp_path, cgroup):
    with Daemon(tmp_path / "store", cgroup, *cpu_at(999), "--lines", "none") as daemon:
        cgroup.run([compile_c("lines/hot.c"), 300])
    assert not under(assert_chain(daemon.stacks(), ["main", "work"]), "mix")
    assert not any("line" in frame for sample in daemon.samples() for frame in sample["frames"])


@pytest.mark.parametrize("section", ["info", "line", "abbrev", "str", "rnglists"])
def test_broken_dwarf_costs_no_name(tmp_path, section):
    program, noise = tmp_path / "hot", tmp_path / "noise"
    noise.write_bytes(random.Random(section).randbytes(4096))
    run(
        ["objcopy", f"--update-section=.debug_{section}={noise}", compile_c("lines/hot.c"), program]
    )
    assert query(program, [address_of(program, "work")])[0].name == "work"
    assert_chain(record(tmp_path, [program, 200], "-F", 999).stacks(), ["main", "work"])


def go_profile(path):
    """By stack of functions, files and lines within main.work, the number of samples."""
    text = run(
        [require_tool("go"), "tool", "pprof", "-lines", "-traces", "-sample_index=0", path]
    ).stdout
    stacks = Counter()
    for trace in text.split("-----------+")[1:]:
        frames = tuple(re.findall(r"(main\.\w+) (\S+):(\d+)( \(inline\))?", trace))
        if any(name == "main.work" for name, *_ in frames):
            stacks[tuple(frame[:3] for frame in frames)] += 1
    return stacks


@pytest.mark.parametrize(
    "flags", one_by_default([["-ldflags=-s -w"], []]), ids=["stripped", "whole"]
)
def test_go_has_the_lines_of_its_own_profiler(tmp_path, flags):
    own, exported = tmp_path / "own.pprof", tmp_path / "exported.pprof"
    profile = record(tmp_path, [compile_go("lines/hot.go", *flags), own], "-F", 4999)
    profile.query("export", "--format", "pprof", "--frames", "native", "-o", exported)

    theirs, ours = go_profile(own), go_profile(exported)
    hot = [("main.mix", "HOT"), ("main.work", "INNER CALL"), ("main.main", "CALL")]
    assert (
        tuple((name, str(HOT_GO), str(marked_line(HOT_GO, mark))) for name, mark in hot) in theirs
    )
    # Its profiler may chance on one line that takes almost no time.
    assert len(set(theirs) - set(ours)) <= 1, (theirs, ours)
    assert {stack[1:] for stack in ours if stack[0][0] == "main.mix"} == {
        stack[1:] for stack in theirs if stack[0][0] == "main.mix"
    }


def test_go_lists_and_optimises_by_an_export(tmp_path):
    exported = tmp_path / "exported.pprof"
    profile = record(tmp_path, [compile_go("lines/hot.go"), os.devnull], "-F", 999)
    profile.query("export", "--format", "pprof", "-o", exported)

    listing = run([require_tool("go"), "tool", "pprof", "-list", r"main\.mix", exported]).stdout
    assert re.search(rf"\d+m?s +{marked_line(HOT_GO, 'HOT')}:.*// HOT", listing), listing
    usage = run([require_tool("go"), "tool", "compile", "-h"], status=None).stderr
    require("-pgoprofile" in usage, "this Go cannot optimise by a profile; that came with 1.20")
    # The compiler reads the profile itself, which spares a build of Go's whole library with it.
    flags = [f"-gcflags=-pgoprofile={exported} -d=pgodebug=1", "-o", os.devnull]
    built = run([require_tool("go"), "build", *flags, HOT_GO], timeout=GO_BUILD_SECONDS)
    assert "hot-callsite-thres-from-CDF" in built.stderr
