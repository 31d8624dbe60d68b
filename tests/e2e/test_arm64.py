"""What can be checked of arm64 on another CPU: its unwind rules and its saved samples."""

import functools
import gzip
import re
import subprocess
from pathlib import Path

import pytest

from support import BUILD, arm64, arm64_runtimes
from support.binutils import readelf_rows
from support.environment import require_tool
from support.perl import perl_frames
from support.process import run
from support.python import python_frames
from support.saved_samples import SAMPLES

LIBRARIES = Path("/usr/aarch64-linux-gnu/lib")  # which come with the cross compiler


def binutil(name):
    return require_tool(f"aarch64-linux-gnu-{name}")


def answers(path, addresses):
    """The name and the rule of each."""
    text = "".join(f"{address:x}\n" for address in addresses)
    output = run([BUILD / "tests/replay/print_rules_arm64", path], input=text).stdout
    return [line.split("\t") for line in output.splitlines()]


@functools.cache
def described(path):
    """Addresses with readelf's rule, in which a register without a column is unchanged."""
    return [
        (address & ~3, f"{row['CFA']} {row.get('ra', 'u')} {row.get('x29', 'u')}")
        for address, row in readelf_rows(path)
    ]


def test_rules_are_those_that_readelf_reads():
    library = LIBRARIES / "libc.so.6"
    rows = described(library)
    found = answers(library, (address for address, _ in rows))
    different = [
        (ours, theirs) for (_, theirs), (_, ours) in zip(rows, found, strict=True) if ours != theirs
    ]
    assert len(rows) > 10_000
    # These are the starts of threads, longjmp(), and a function that returns by another register.
    assert all(
        ours == "entry"
        or (ours == "switch" and theirs.startswith("x0+0"))
        or (ours == "sp+0 x15 u" and theirs == "sp+0 u u")
        for ours, theirs in different
    ), different
    assert 3 <= len(different) <= 30


def test_inferred_rules_agree_with_the_compilers(tmp_path):
    library, bare = LIBRARIES / "libc.so.6", tmp_path / "bare.so"
    run([binutil("objcopy"), "-R", ".eh_frame", "-R", ".eh_frame_hdr", library, bare])
    rows = described(library)
    found = [rule for _, rule in answers(bare, (address for address, _ in rows))]

    def agrees(ours, theirs):
        """Either register may serve as the base, and x30 is as good as its copy on the stack."""
        (cfa, link, _), (true_cfa, true_link, _) = ours.split(), theirs.split()
        same_base = cfa.split("+")[0] == true_cfa.split("+")[0]
        return (cfa == true_cfa or not same_base) and (
            link == true_link or "u" in (link, true_link)
        )

    inferred = [
        (ours, theirs) for ours, (_, theirs) in zip(found, rows, strict=True) if "+" in ours
    ]
    wrong = [pair for pair in inferred if not agrees(*pair)]
    assert len(inferred) >= 0.9 * len(rows)
    assert len(wrong) <= 0.001 * len(inferred), wrong


@pytest.mark.parametrize("flags", [[], ["-Wl,-z,force-bti,-z,pac-plt", "-no-pie"]])
def test_plt_entries_have_the_names_that_objdump_gives(flags):
    program = arm64.compile_signed("shapes.c", *flags)
    listing = run([binutil("objdump"), "-d", "-j", ".plt", program]).stdout
    entries = re.findall(r"(?m)^(\w+) <(\w+@plt)>:", listing)
    assert len(entries) > 10
    assert answers(program, (int(address, 16) for address, _ in entries)) == [
        [name, "sp+0 u u"] for _, name in entries
    ]


@pytest.mark.parametrize("name", arm64.SAVED)
def test_a_saved_sample_has_the_stack_that_its_workload_ran(name):
    saved = gzip.decompress((SAMPLES / f"arm64/{name}.gz").read_bytes())
    replayed = subprocess.check_output([BUILD / "tests/replay/replay_sample_arm64"], input=saved)
    stack, frames = replayed.decode().split(), arm64.SAVED[name][1].split()
    assert stack[0] == frames[0]
    assert [frame for frame in stack if frame in frames] == frames


@pytest.mark.parametrize("name", arm64_runtimes.SAVED)
def test_a_runtimes_saved_sample_has_the_stack_that_its_workload_ran(name):
    case = arm64_runtimes.SAVED[name]
    saved = gzip.decompress((SAMPLES / f"arm64/{name}.gz").read_bytes())
    replayed = subprocess.check_output([BUILD / "tests/replay/replay_sample_arm64"], input=saved)
    thread, *stack = replayed.decode().splitlines()
    assert thread == case.thread
    assert not {"[incomplete]", "[unknown]"} & set(stack)
    assert [frame for frame in stack if frame in case.frames] == case.frames
    assert perl_frames(stack) == perl_frames(case.frames)
    assert python_frames(stack) == python_frames(case.frames)
