"""Running commands, so that a failure shows their output and none is left behind."""

import shlex
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from support.environment import PATIENCE_SECONDS

Command = Sequence[object]
Result = subprocess.CompletedProcess[str]


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def assert_no_sanitizer_report(stderr: str) -> None:
    assert "Sanitizer:" not in stderr and ": runtime error: " not in stderr, stderr


def run(command: Command, status: int | None = 0, **options: Any) -> Result:
    """Runs a command to its end and checks its exit status, unless `status` is None."""
    options.setdefault("timeout", PATIENCE_SECONDS)
    options.setdefault("errors", "surrogateescape")
    result = subprocess.run(words(command), capture_output=True, text=True, **options)
    assert_no_sanitizer_report(result.stderr)
    assert status in (None, result.returncode), (
        f"{shlex.join(words(command))} exited with {result.returncode}, not {status}:\n"
        f"{result.stdout[-2000:]}{result.stderr[-4000:]}"
    )
    return result


@contextmanager
def background(command: Command, **options: Any) -> Iterator[subprocess.Popen[str]]:
    """Starts a command with pipes for stdin and stdout, and kills it at the end of the block."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE} | options
    with subprocess.Popen(words(command), text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def ask(process: subprocess.Popen[str], request: object) -> str:
    """Sends a line to a process that was started with bufsize=1, and reads a line in reply."""
    assert process.stdin and process.stdout
    process.stdin.write(f"{request}\n")
    return process.stdout.readline()
