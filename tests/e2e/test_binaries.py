"""One call chain, however its program was built, stripped, stored or contained."""

import os
import random
import re
import shlex
import shutil
import signal
import struct
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from support import (
    RETROPROF,
    Daemon,
    Profile,
    background,
    compile_c,
    cpu_at,
    record,
    require,
    retroprof,
    wait_for,
)
from support.environment import require_root
from support.process import run
from support.stacks import CHAIN, assert_chain, summary, under
from support.workloads import compile_go, compile_rust

CONTAINER_ID = "5eed" + "0123456789" * 6


def copy_of_chain(folder, *flags):
    return Path(shutil.copy(compile_c("chain.c", *flags), folder / "chain"))


@pytest.mark.parametrize(
    "command",
    [
        "gcc -fuse-ld=bfd",
        "gcc -fuse-ld=gold",
        "gcc -fuse-ld=lld",
        "clang -fuse-ld=bfd",
        "clang -fuse-ld=lld",
        "gcc -static",
        "gcc -static-pie",
        "gcc -no-pie -fno-pie",
        "gcc -O0 -Wl,--build-id=none",
        "gcc -fno-asynchronous-unwind-tables",  # Leaves only .debug_frame.
    ],
)
def test_every_toolchain(tmp_path, command):
    compiler, *flags = command.split()
    program = compile_c("chain.c", *flags, compiler=compiler)
    assert_chain(record(tmp_path, [program, 150]).stacks())


@pytest.mark.parametrize(
    "script",
    [
        "objcopy --add-gnu-debuglink=chain.debug chain",
        "objcopy --add-gnu-debuglink=chain.debug chain; mkdir .debug; mv chain.debug .debug",
        "objcopy -g chain.debug; xz chain.debug; objcopy --add-section .gnu_debugdata=chain.debug.xz chain",  # noqa: E501
        "mkdir -p debug/.build-id/5e; mv chain.debug debug/.build-id/5e/ed0123456789.debug",
    ],
    ids=["debuglink", "debuglink-subfolder", "minidebuginfo", "build-id"],
)
def test_stripped_with_each_kind_of_debug_file(tmp_path, cgroup, script):
    program = copy_of_chain(tmp_path, "-Wl,--build-id=0x5eed0123456789")
    split = "mkdir debug; objcopy --only-keep-debug chain chain.debug; strip chain"
    run(["sh", "-ec", f"{split}; {script}"], cwd=tmp_path)
    flags = ["--frequency", 999, "--debug-dir", tmp_path / "debug"]
    with Daemon(tmp_path / "store", cgroup, *flags) as daemon:
        cgroup.run([program, 150])
    assert_chain(daemon.stacks())


def test_stripped_frames_are_the_starts_of_their_functions(tmp_path):
    program = copy_of_chain(tmp_path)
    symbols = [line.split() for line in run(["nm", "--defined-only", program]).stdout.splitlines()]
    unnamed = {name: f"chain+{int(address, 16):#x}" for address, _, name in symbols}
    run(["strip", program])
    stacks = record(tmp_path, [program, 150]).stacks()
    assert_chain(stacks, [unnamed[name] for name in CHAIN], root=unnamed["_start"])


@pytest.mark.parametrize("flags", [[], ["-ldflags=-s -w"]], ids=["plain", "stripped"])
def test_go(tmp_path, flags):
    chain = ["runtime.main", "main.main", "main.outer", "main.middle", "main.leaf"]
    stacks = record(tmp_path, [compile_go("chain.go", *flags)]).stacks()
    in_leaf = [stack for stack in stacks if stack[-1] == "main.leaf"]
    assert_chain(
        [[name.removesuffix(".abi0") for name in s] for s in in_leaf], chain, "runtime.goexit"
    )


@pytest.mark.parametrize(
    ("flags", "method"),
    [([], "chain::Cart::middle"), (["-Csymbol-mangling-version=v0"], "<chain::Cart>::middle")],
    ids=["legacy", "v0"],
)
def test_rust(tmp_path, flags, method):
    program = compile_rust("chain.rs", *flags)
    stacks = record(tmp_path, [program]).stacks()
    assert_chain(stacks, ["chain::main", "chain::outer", method, "chain::leaf"])


def test_deleted_while_running(tmp_path):
    program = copy_of_chain(tmp_path)
    assert_chain(record(tmp_path, [program, 300, "unlink"]).stacks())
    assert not program.exists()


def test_replaced_before_the_daemon_started(tmp_path, cgroup):
    program = copy_of_chain(tmp_path)
    with cgroup.background([program, 600_000]):
        cgroup.await_cpu(0.05)
        os.replace(shutil.copy(compile_c("split.c"), tmp_path), program)
        with Daemon(tmp_path / "store", cgroup, *cpu_at(999)) as daemon:
            cgroup.run([program, 200])
    assert_chain(daemon.stacks())
    assert_chain(daemon.stacks(), ["main", "three_quarters"])


def test_overwritten_in_place_between_two_runs(tmp_path, daemon, cgroup):
    program = copy_of_chain(tmp_path)
    cgroup.run([program, 300])
    # On a busy host the first content could be gone before it is read.
    wait_for(lambda: under(daemon.stacks(), "chain_leaf"), "the first run to be named")
    program.write_bytes(compile_c("split.c").read_bytes())
    cgroup.run([program, 300])
    daemon.stop()

    assert_chain(daemon.stacks())
    assert_chain(daemon.stacks(), ["main", "three_quarters"])


def test_run_from_a_memfd(tmp_path):
    with open(os.memfd_create("chain"), "wb") as writable:
        writable.write(compile_c("chain.c").read_bytes())
        writable.flush()
        path = f"/proc/{os.getpid()}/fd/{writable.fileno()}"
        assert_chain(record(tmp_path, [path, 300]).stacks())


def test_in_a_container_that_is_gone_before_the_query(tmp_path, daemon, cgroup):
    image = tmp_path / "image"
    program = compile_c("chain.c")
    for file in re.findall(r"/\S+", run(["ldd", program]).stdout):
        (image / file[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, image / file[1:])
    shutil.copy(program, image)
    script = """
        mkdir layers; mount -t tmpfs - layers; cd layers; mkdir upper work root
        mount -t overlay -o lowerdir=../image,upperdir=upper,workdir=work - root
        exec unshare --pid --fork --root=root /chain 300
    """
    scope = cgroup.child(f"system.slice/docker-{CONTAINER_ID}.scope")
    scope.run(["unshare", "--mount", "--pid", "--fork", "sh", "-ec", script], cwd=tmp_path)
    scope.path.rmdir()
    shutil.rmtree(image)
    daemon.stop()

    assert_chain(daemon.stacks("--container", CONTAINER_ID[:12]))


def section_header_offset(image, program, name):
    index = int(re.search(rf"\[ *(\d+)\] {name} ", run(["readelf", "-SW", program]).stdout)[1])
    return struct.unpack_from("<Q", image, 0x28)[0] + 64 * index


def damage(program, kind):
    """Breaks only what the kernel and the dynamic linker do not read, so that it still runs."""
    image = bytearray(program.read_bytes())
    if kind == "truncated":
        del image[-1000:]
    elif kind == "huge":
        struct.pack_into(
            "<Q", image, section_header_offset(image, program, ".symtab") + 32, 3 << 34
        )
    else:
        header = section_header_offset(image, program, kind)
        offset, size = struct.unpack_from("<QQ", image, header + 24)
        image[offset : offset + size] = random.Random(1).randbytes(size)
    program.write_bytes(image)
    if kind == "huge":
        os.truncate(program, 4 << 34)


@pytest.mark.parametrize("kind", ["truncated", "huge", ".symtab", ".eh_frame"])
def test_a_broken_file_costs_only_its_own_frames(tmp_path, kind):
    broken = copy_of_chain(tmp_path)
    damage(broken, kind)
    command = ["sh", "-c", '"$0" 200 && "$1" 200', broken, compile_c("split.c")]
    profile = record(tmp_path, command)
    broken.unlink()

    assert len(profile.stacks("--process", "chain")) > 100
    assert_chain(profile.stacks(), ["main", "three_quarters"])


@contextmanager
def stalled_mount(folder, *seconds):
    """The server of a filesystem that holds `chain`, and the command that runs it from there."""
    require_root()
    require(os.path.exists("/dev/fuse"), "the kernel offers no FUSE")
    filesystem = compile_c("stalled_mount.c", "-I/usr/include/fuse3", "-lfuse3")
    folder.mkdir()
    # Mounts reuse device and inode numbers, so only a copy's times keep it out of the index cache.
    chain = shutil.copy(compile_c("chain.c"), folder)
    with background(["unshare", "-m", filesystem, chain, folder, *seconds]) as fs:
        assert fs.stdout.readline() == "mounted\n"
        yield fs, ["nsenter", "-m", "-t", str(fs.pid), str(folder / "program")]


def test_a_stalled_mount_costs_only_its_own_frames(tmp_path, daemon, cgroup):
    with stalled_mount(tmp_path / "mount") as (fs, program):
        with cgroup.background([*program, 600_000]):
            assert fs.stdout.readline() == "stalled\n"
            cgroup.await_cpu(0.05)
            cgroup.run([compile_c("split.c"), 200])
        wait_for(lambda: under(daemon.stacks(), "three_quarters"), "names despite the stall")
        daemon.stop()

    assert_chain(daemon.stacks(), ["main", "three_quarters"])
    assert len(daemon.stacks("--process", "program")) >= 10, summary(daemon.stacks())


def test_record_says_when_it_gives_up_on_a_file(tmp_path):
    profile = Profile(tmp_path / "out.rprof")
    with stalled_mount(tmp_path / "mount") as (_, program):
        result = retroprof("record", "-o", profile.path, "--", *program, 300)

    counted = int(re.search(r"could not be read in time; .*: (\d+)", result.stderr)[1])
    assert 100 < counted <= len(profile.stacks("--process", "program"))


@pytest.mark.parametrize("interrupted", [False, True])
def test_record_waits_for_as_long_as_indexes_keep_coming(tmp_path, interrupted):
    profile = Profile(tmp_path / "out.rprof")
    # Seconds after the command: each within a stop's patience, and the last beyond the daemon's.
    delays = range(4, 25, 4)
    with ExitStack() as stack:
        mounts = [stack.enter_context(stalled_mount(tmp_path / str(s), s)) for s in delays]
        script = "; ".join(shlex.join([*program, "100"]) for _, program in mounts) + "; echo"
        command = [RETROPROF, "record", "-o", profile.path, "--", "sh", "-c", script]
        recorder = stack.enter_context(background(command, stderr=subprocess.PIPE))
        recorder.stdout.readline()
        for filesystem, _ in mounts:
            filesystem.stdin.close()
        assert "still indexing" in recorder.stderr.readline()
        if interrupted:
            recorder.send_signal(signal.SIGINT)
        assert ("could not be read in time" in recorder.stderr.read()) == interrupted
        assert recorder.wait() == 0

    named = {sample["pid"] for sample in profile.samples("--match", "chain_leaf")}
    assert (len(named) < len(mounts)) == interrupted, summary(profile.stacks())
    assert_chain(profile.stacks())
