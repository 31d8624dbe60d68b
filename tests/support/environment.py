"""Where things are, and what to do when something that a test needs is missing."""

import os
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = ROOT / "tests/workloads"
BUILD = Path(os.environ.get("RETROPROF_BUILD", ROOT / "build")).resolve()
CACHE = Path(os.environ.get("RETROPROF_TEST_CACHE", Path.home() / ".cache/retroprof"))
CPUS = os.cpu_count() or 1

# Long enough for a loaded machine under sanitizers: only a failing test waits this long.
PATIENCE_SECONDS = 240

# Under sudo, `record` would run workloads as the invoking user, who cannot reach root's files.
for variable in ("SUDO_USER", "SUDO_UID", "SUDO_GID"):
    os.environ.pop(variable, None)

T = TypeVar("T")


def require(condition: object, reason: str) -> None:
    """Skips the test unless `condition` holds. In CI it fails, and a benchmark exits."""
    if condition:
        return
    if "pytest" not in sys.modules:
        sys.exit(reason)
    import pytest

    if os.environ.get("CI") == "true":
        pytest.fail(f"cannot run: {reason}")
    pytest.skip(reason)


def require_tool(name: str) -> str:
    """The path of an installed program."""
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin")
    require(path, f"{name} is not installed; tests/run installs it")
    return str(path)


def require_root() -> None:
    require(os.geteuid() == 0, "recording needs root")


def wait_for(probe: Callable[[], T | None], what: str, timeout: float = PATIENCE_SECONDS) -> T:
    """Calls `probe` until it returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return result
