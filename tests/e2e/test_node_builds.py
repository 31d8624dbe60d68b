"""Builds of Node that are stripped, static, or of a version that is not known."""

import re
import struct

import pytest

from support import Daemon, cpu_at, wait_for
from support.process import run
from support.runtimes import EVERY_VERSION, await_samples, finish
from support.stacks import calls_through, is_whole, under
from support.v8 import BURN, DEFAULT, PLAY, SYSTEM, VERSIONS, in_scenes, js_frames, node, scenes

CHAIN = [PLAY, *in_scenes("method"), "total (cart.cjs)", BURN]


def stripped_library(version, folder):
    """A copy under another name, and the words that make a command use it."""
    libraries = node(version).parents[1] / "lib"
    (original,) = libraries.glob("libnode.so.*")
    copy = folder / "libengine.so"
    run(["strip", "-o", copy, original])
    return copy, ["env", f"LD_PRELOAD={copy}", f"LD_LIBRARY_PATH={libraries}"]


def assert_names_chain(daemon, cgroup, command):
    with cgroup.background(command) as process:
        await_samples(daemon, [BURN], 200)
        finish(process)
    daemon.stop()
    stacks = [stack for stack in under(daemon.stacks(), BURN) if "[unknown]" not in stack]
    right = [stack for stack in stacks if is_whole(stack) and calls_through(stack, CHAIN)]
    assert len(right) > len(stacks) / 2
    return stacks


@pytest.mark.parametrize("version", VERSIONS if EVERY_VERSION else [DEFAULT])
def test_a_stripped_library_under_another_name(tmp_path, daemon, cgroup, version):
    """Without a JIT, only the bounds of the builtins lead to the interpreter's frames."""
    _, with_copy = stripped_library(version, tmp_path)
    command = [*with_copy, *scenes(version, "method", "--jitless")]
    stacks = assert_names_chain(daemon, cgroup, command)
    assert not any(name.startswith("Builtins_") for stack in stacks for name in stack)


def test_the_systems_node_in_a_pid_namespace(daemon, cgroup):
    container = ["unshare", "--pid", "--fork", "--mount-proc"]
    assert_names_chain(daemon, cgroup, [*container, *scenes(SYSTEM, "method")])


def set_major_version(library, major):
    symbols = run(["nm", "-D", library]).stdout
    address = int(re.search(r"\n(\w+) D _ZN2v88internal7Version6major_E", symbols)[1], 16)
    sections = run(["objdump", "-h", library]).stdout
    start, offset = re.search(r" \.data +\w+ +(\w+) +\w+ +(\w+)", sections).groups()
    content = bytearray(library.read_bytes())
    at = address - int(start, 16) + int(offset, 16)
    build, minor, old = struct.unpack_from("<3I", content, at - 8)
    struct.pack_into("<I", content, at, major)
    # V8 refuses a snapshot that has another version than its own.
    before, after = (f"{number}.{minor}.{build}.".encode() for number in (old, major))
    library.write_bytes(content.replace(before, after))


def test_an_unknown_version_keeps_its_native_frames(tmp_path, cgroup):
    future, with_copy = stripped_library(DEFAULT, tmp_path)
    set_major_version(future, 99)
    command = [*with_copy, *scenes(DEFAULT, "fromNative")]
    with (
        Daemon(tmp_path / "store", cgroup, *cpu_at(999)) as daemon,
        cgroup.background(command) as process,
    ):
        note = wait_for(lambda: daemon.json("status")["notes"].get(f"node.{process.pid}"), "a note")
        await_samples(daemon, ["v8::internal::JsonStringify"], 20)
        finish(process)
    assert "V8 99.4" in note
    samples = daemon.samples()
    assert not any(map(js_frames, samples))
    assert any(map(is_whole, under([s["stack"] for s in samples], "v8::internal::JsonStringify")))
