"""The events growth and malloc, against what the workloads know that they asked for."""

import mmap
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support import (
    RETROPROF,
    RETROPROFD,
    Daemon,
    Profile,
    background,
    compile_c,
    record,
    require,
    require_tool,
    retroprof,
    wait_for,
)
from support.amounts import record_amounts, total
from support.process import ask, run

LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
PRELOADS = {"jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4"}
KEEPERS = ["keep_malloc", "keep_calloc", "keep_realloc", "keep_aligned"]
BREAKPOINT = 0xCC


@pytest.mark.parametrize("pages", ["pages", "huge"])
def test_a_leak_leads_growth_at_the_defaults(tmp_path, cgroup, pages):
    setting = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    require(pages != "huge" or "[never]" not in setting.read_text(), "huge pages are off")
    with Daemon(tmp_path / "store", cgroup) as daemon:
        cgroup.run([compile_c("leak.c"), pages, 200])
    first = daemon.json("top", "-e", "growth")["rows"][0]
    assert first["function"] == "leak_pages"
    assert first["self"] == pytest.approx(200 << 20, rel=0.2)


def test_growth_names_an_interpreters_function(tmp_path):
    program = "def hoard():\n    return [bytes(1000) + b'.' for _ in range(100000)]\nhoard()"
    script = tmp_path / "hoard.py"
    script.write_text(f"import time\nwhile time.process_time() < 0.3: pass\n{program}")
    profile = record(tmp_path, [require_tool("/usr/bin/python3"), script], "-e", "cpu,growth")
    grown = profile.samples("-e", "growth")
    named = [sample for sample in grown if "hoard (hoard.py)" in sample["stack"]]
    unnamed = [sample for sample in grown if "[unknown]" in sample["stack"]]
    assert total(named) + total(unnamed) > 90e6 and total(named) < 125e6 and named


def with_allocator(allocator, command):
    if allocator not in PRELOADS:
        return command
    require((LIBRARIES / PRELOADS[allocator]).exists(), f"{allocator} is not installed")
    return ["env", f"LD_PRELOAD={LIBRARIES / PRELOADS[allocator]}", *command]


def assert_blocks(profile, truth, kept):
    samples = profile.samples("-e", "malloc")
    for function, size in truth.items():
        own = [s for s in samples if function in s["stack"] and "grow_first" not in s["stack"]]
        assert {s["labels"]["freed"] for s in own} == {"no" if function in kept else "yes"}, (
            function
        )
        assert total(own) == pytest.approx(size, rel=0.1), function
    return samples


@pytest.mark.parametrize("allocator", ["glibc", "musl", "jemalloc", "tcmalloc"])
def test_malloc_knows_what_was_never_freed(tmp_path, allocator):
    program = compile_c("leak.c", compiler="musl-gcc" if allocator == "musl" else "gcc")
    command = with_allocator(allocator, [program, "blocks", 400])
    profile, truth = record_amounts(tmp_path, command, "-e", "malloc")
    samples = assert_blocks(profile, truth, KEEPERS)
    assert {s["labels"]["freed"] for s in samples if "grow_first" in s["stack"]} == {"yes"}
    report = profile.json("top", "-e", "malloc", "--label", "freed=no", "--match", "^keep_")
    assert report["rows"][0]["function"] == "keep_calloc"
    assert not [warning for warning in report["warnings"] if "in or near" in warning]


def test_new_of_another_allocator_is_followed_and_may_throw(tmp_path):
    command = with_allocator("tcmalloc", [compile_c("leak.cc", compiler="g++")])
    assert_blocks(*record_amounts(tmp_path, command, "-e", "malloc"), ["keep_order"])


def breakpoints(pid):
    """The offsets in libc where only the process has a breakpoint, and the file."""
    maps = Path(f"/proc/{pid}/maps").read_text()
    start, end, offset, path = re.search(
        r"(\w+)-(\w+) r-xp (\w+) .* (\S+/libc\.so\.6)", maps
    ).groups()
    start, end, offset = (int(number, 16) for number in (start, end, offset))
    with open(f"/proc/{pid}/mem", "rb") as memory:
        memory.seek(start)
        live = memory.read(end - start)
    stored = Path(path).read_bytes()[offset:]
    pages = range(0, len(live), mmap.PAGESIZE)
    changed = [
        at for at in pages if live[at : at + mmap.PAGESIZE] != stored[at : at + mmap.PAGESIZE]
    ]
    places = [i for at in changed for i in range(at, at + mmap.PAGESIZE) if live[i] != stored[i]]
    assert {live[i] for i in places} <= {BREAKPOINT}
    return [offset + i for i in places], path


def instruction_starts(path, offsets):
    """Debian's libc has its code at addresses that equal the offsets."""
    span = [f"--start-address={min(offsets)}", f"--stop-address={max(offsets) + 16}"]
    listing = run([require_tool("objdump"), "-d", "--no-show-raw-insn", *span, path]).stdout
    return {int(address, 16) for address in re.findall(r"(?m)^ +(\w+):\t", listing)}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["interrupted", "killed"])
def test_a_running_process_is_probed_and_left_as_it_was(tmp_path, ending):
    path = tmp_path / "served.rprof"
    with (
        background([compile_c("leak.c"), "serve"], bufsize=1) as server,
        background([compile_c("leak.c"), "serve"], bufsize=1) as bystander,
    ):
        assert ask(server, "") == ask(bystander, "") == "done\n"
        command = [RETROPROF, "record", "-e", "malloc", "-o", path, "-p", server.pid]
        with background(command, stderr=subprocess.DEVNULL) as recorder:
            symbols = run(["nm", "-D", breakpoints(server.pid)[1]]).stdout
            last = int(re.search(r"(\w+) . posix_memalign@", symbols)[1], 16)
            wait_for(lambda: last in breakpoints(server.pid)[0], "the probes")
            offsets, libc = breakpoints(server.pid)
            assert set(offsets) <= instruction_starts(libc, offsets)
            assert breakpoints(bystander.pid)[0] == []
            assert ask(server, "") == "done\n"
            recorder.send_signal(ending)
            recorder.wait()
        wait_for(lambda: breakpoints(server.pid)[0] == [], "the probes to go")
        assert ask(server, "") == "done\n"
    if ending == signal.SIGINT:
        kept = Profile(path).samples("-e", "malloc", "--label", "freed=no")
        assert total(kept, "keep_calloc") == pytest.approx(3_000_000, rel=0.1)


def test_a_command_that_is_held_keeps_its_signals_and_its_status(tmp_path):
    script = "trap 'exit 7' USR1; /bin/true; kill -USR1 $$; exit 1"
    path = tmp_path / "held.rprof"
    retroprof("record", "-e", "malloc", "-o", path, "--", "sh", "-c", script, status=7)
    warnings = Profile(path).json("top", "-e", "malloc")["warnings"]
    assert any("ran before their probes were set" in warning for warning in warnings)


def test_the_daemon_refuses_malloc():
    refusal = run([RETROPROFD, "--config", "/dev/null", "--check-config", "-e", "malloc"], None)
    assert refusal.returncode != 0 and "retroprof record -e malloc" in refusal.stderr


def test_a_child_that_execs_is_probed_in_its_new_program(tmp_path):
    script = "for _ in 1 2 3 4 5 6 7 8; do /bin/sleep 0.3; done"
    done = retroprof("record", "-e", "malloc", "-o", tmp_path / "o", "--", "sh", "-c", script)
    assert "is off" not in done.stderr
