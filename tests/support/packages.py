"""What the tests of the packages share."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from support.environment import ROOT, require_root, require_tool
from support.process import run, words


def slowly(*command: object, **options: Any) -> str:
    return run(command, timeout=None, **options).stdout


def run_in_guest(script: Path, share: Path, *flags: object) -> None:
    """The script starts in `share`, beside functions.sh. `flags` are for tests/guest/boot."""
    require_root()
    require_tool("qemu-system-x86_64")
    shutil.copy(script, share)
    shutil.copy(ROOT / "tests/guest/functions.sh", share)
    boot = [ROOT / "tests/guest/boot", "--share", share, "--timeout", 1800, *flags]
    # Not through run(), which keeps too little of a failed guest's output.
    subprocess.run(words([*boot, "--", "bash", "-euxo", "pipefail", script.name]), check=True)
