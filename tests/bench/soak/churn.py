"""Light work that keeps giving the daemon something new to remember, and then to forget."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from support import Cgroup, Daemon, compile_c, compile_java
from support.java import workload_classes
from support.process import run

# Does something once, and is told how many times it has.
Chore = Callable[[int], object]

BUILD_ID = bytes(range(100, 120))
SECONDS_BETWEEN_LOOKS = 0.05
LONGEST_FIRST_REST = 10  # so that a short run has every chore
JAVA = ["java", "-Xmx128m", "-XX:+UseSerialGC"]


@contextmanager
def novel_copy(source: str, folder: Path, serial: int, *flags: str) -> Iterator[Path]:
    """A workload under a path and a build ID, and with a chain_leaf, that no other had."""
    content = compile_c(source, f"-Wl,--build-id=0x{BUILD_ID.hex()}", *flags).read_bytes()
    content = content.replace(BUILD_ID, os.urandom(len(BUILD_ID)))
    path = folder / f"{Path(source).stem}-{serial}"
    # Written by another process: one that we fork meanwhile would keep the file from running.
    draft = path.with_suffix(".draft")
    draft.write_bytes(content.replace(b"chain_leaf", b"leaf%06d" % (serial % 10**6)))
    run(["install", draft, path])
    draft.unlink()
    yield path
    path.unlink()


def workload_chores(cgroup: Cgroup, folder: Path) -> list[tuple[float, Chore]]:
    """Each with the seconds of rest that follow it."""
    chain, crowd, disk, shapes, waits = (
        compile_c(f"{name}.c") for name in ["chain", "crowd", "disk", "shapes", "waits"]
    )
    classes = compile_java("Locks.java", "Garbage.java")
    cgroup.run([disk, folder / "data", "write:16:1024"])

    def new_program(serial):
        with novel_copy("chain.c", folder, serial) as program:
            cgroup.run([program, 30])

    def new_library(serial):
        with novel_copy("plugin.c", folder, serial, "-shared", "-fPIC") as library:
            cgroup.run([shapes, "dlopen", 30, library])

    def new_cgroup(serial):
        with cgroup.child(f"job-{serial}.service") as unit:
            unit.run([chain, 20])

    def short_jvm(serial):
        cgroup.run([*JAVA, "-cp", classes, *(["Garbage", 200] if serial % 2 else ["Locks"])])

    disk_steps = ["write:8:64", "read:50:4", "flush:2", "fault:50"]
    return [
        (1, new_program),
        (2, new_library),
        (1, new_cgroup),
        (10, short_jvm),
        (3, lambda _: cgroup.run([crowd, "threads", 100], input="")),
        (3, lambda _: cgroup.run([waits, "locks"])),
        (2, lambda _: cgroup.run([disk, folder / "data", *disk_steps])),
    ]


def operator_chores(daemon: Daemon, config: Path) -> list[tuple[float, Chore]]:
    queries = [
        ["top"],
        ["timeline", "--by", "app"],
        ["flame", "--event", "wall", "-o", config.with_suffix(".html")],
        ["ps", "--since", "30s"],
        ["status"],
        ["verify"],
    ]

    def reload(serial):
        config.write_text(f"max-age = {13 + serial % 2}d\n")
        daemon.process.send_signal(signal.SIGHUP)

    return [(5, lambda serial: daemon.query(*queries[serial % len(queries)])), (30, reload)]


@contextmanager
def churn(
    cgroup: Cgroup, chores: list[tuple[float, Chore]], watch: Callable[[], None]
) -> Iterator[Callable[[float], None]]:
    """Yields a function that lets some seconds pass, and raises if any of the work has failed.

    `watch` is called after each such wait, and goes on being called while the last chores end.
    """
    done = threading.Event()

    def keep_doing(rest: float, chore: Chore) -> None:
        for serial in count():
            if done.wait(rest if serial else min(rest, LONGEST_FIRST_REST)):
                return
            chore(serial)

    def go_on(seconds: float) -> None:
        for failed in wait(futures, seconds, FIRST_EXCEPTION).done:
            failed.result()
        watch()
        assert execs.poll() is None and jvm.poll() is None, "a lasting workload has ended"

    with (
        cgroup.background([compile_c("crowd.c"), "churn", 20, "true"]) as execs,
        cgroup.background([*JAVA, "-Xbatch", "-cp", workload_classes(), "Unloading", 2000]) as jvm,
        ThreadPoolExecutor(len(chores)) as pool,
    ):
        futures = [pool.submit(keep_doing, *chore) for chore in chores]
        try:
            yield go_on
        finally:
            done.set()
            while wait(futures, SECONDS_BETWEEN_LOOKS).not_done:
                watch()
    for future in futures:
        future.result()
