"""The workloads of the event `call`, and a recording of a running one."""

import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from support.environment import PATIENCE_SECONDS, require_root
from support.java import indexed, jdk_home
from support.process import Command, assert_no_sanitizer_report, background
from support.programs import RETROPROF
from support.workloads import compile_c, compile_go, compile_java

# What each language puts before the names counted, often and seldom.
PREFIXES = {"c": "", "go": "main.", "java": "Calls."}


def calls_command(language: str, release: int | None = None) -> Command:
    if language == "java":
        java = indexed(jdk_home(release) / "bin/java")
        return [java, "-XX:+UseSerialGC", "-cp", compile_java("calls/Calls.java"), "Calls"]
    return [compile_go("calls/calls.go") if language == "go" else compile_c("calls/calls.c")]


@contextmanager
def counting(
    pid: int, path: Path, *names: str, ending: signal.Signals = signal.SIGINT
) -> Iterator[list[str]]:
    """Counts for the length of the block. Yields the lines that `record` prints."""
    require_root()
    events = [word for name in names for word in ("-e", f"call:{name}")]
    command = [RETROPROF, "record", *events, "-o", path, "-p", pid]
    with background(command, stderr=subprocess.PIPE) as recorder:
        assert recorder.stderr
        log = [""]
        while "counting calls from now on" not in log[-1]:
            log.append(recorder.stderr.readline())
            assert log[-1], "".join(log)
        yield log
        recorder.send_signal(ending)
        log += recorder.stderr.readlines()
        assert_no_sanitizer_report("".join(log))
        assert recorder.wait(PATIENCE_SECONDS) == (-9 if ending == signal.SIGKILL else 0), log
