"""Follows docs/walkthrough.md as its reader would.

`PYTHONPATH=tests python3 -m support.walkthrough` puts fresh outputs into the page.
"""

import os
import re
import shutil
import tempfile
from pathlib import Path

from support.environment import BUILD, ROOT, require_root
from support.process import run
from support.programs import RETROPROF

PAGE = ROOT / "docs/walkthrough.md"
# Each console block is one command and its output.
BLOCK = re.compile(r"^```console\n\$ (?P<command>.*)\n(?:.*\n)*?```$", re.MULTILINE)
SUGGESTION = re.compile(r"^ +(retroprof diff .*)$", re.MULTILINE)
CONTINUATION = re.compile(r"\\\n +")
WINDOW = re.compile(r"--since \S+ --until \S+")

STAGE = "sudo examples/incident/stage"
TAKE_SAVED = "cp examples/incident/incident.rprof ."


def type_in(folder: Path, command: str) -> str:
    """Runs a command on a terminal in `folder`, as if that were a clone. Returns all it printed."""
    if command.startswith("sudo "):
        require_root()
    if not (folder / "examples").exists():
        shutil.copytree(ROOT / "examples", folder / "examples")
        # `source` warns of a file that is newer than the recording.
        os.utime(folder / "examples/incident/shop.py", (0, 0))
    environment = os.environ | {
        "PATH": f"{RETROPROF.parent}:/usr/bin:/bin",
        "RETROPROF_BUILD": str(BUILD),
        "COLUMNS": "80",
        "NO_COLOR": "1",
        "PAGER": "cat",
        "SHELL": "/bin/sh",
        "TERM": "xterm",
        "TZ": "UTC",
    }
    terminal = ["script", "--quiet", "--return", "--command", command.removeprefix("sudo ")]
    return run([*terminal, "/dev/null"], input="", cwd=folder, env=environment, timeout=600).stdout


def as_typed(command: str, suggestion: str) -> str:
    """The page tells its reader to take the `diff`, and any window, from what `explain` printed."""
    if not WINDOW.search(command):
        return command
    window = WINDOW.search(suggestion)
    assert window, "`explain` suggested no `diff`"
    return suggestion if command.startswith("retroprof diff") else WINDOW.sub(window[0], command)


def follow(folder: Path, start: str) -> list[tuple[str, str]]:
    """Gets a recording by `start`, and returns each further command as typed, with its output."""
    assert f"    {start}\n" in PAGE.read_text()
    type_in(folder, start)
    steps, suggestion = [], ""
    for block in BLOCK.finditer(PAGE.read_text()):
        command = as_typed(block["command"], suggestion)
        output = type_in(folder, command)
        steps.append((command, output))
        if found := SUGGESTION.search(CONTINUATION.sub("", output)):
            suggestion = suggestion or found[1]
    return steps


def update_page() -> None:
    with tempfile.TemporaryDirectory() as folder:
        steps = follow(Path(folder), TAKE_SAVED)
    blocks = (f"```console\n$ {command}\n{output}```" for command, output in steps)
    PAGE.write_text(BLOCK.sub(lambda _: next(blocks), PAGE.read_text()))


if __name__ == "__main__":
    update_page()
