"""Follows docs/walkthrough.md as its reader would.

Run as root, `PYTHONPATH=tests python3 -m support.walkthrough` puts fresh outputs into the page.
"""

import os
import re
import shutil
from pathlib import Path

from support.environment import BUILD, ROOT, require_root
from support.process import run
from support.programs import RETROPROF

PAGE = ROOT / "docs/walkthrough.md"
# Each console block is one command and its output.
BLOCK = re.compile(r"^```console\n\$ (?P<command>.*)\n(?:.*\n)*?```$", re.MULTILINE)
SUGGESTION = re.compile(r"^ +(retroprof diff .*)$", re.MULTILINE)
WINDOW = re.compile(r"--since \S+ --until \S+")


def as_typed(command: str, suggestion: str) -> str:
    """The page tells its reader to take the `diff`, and any window, from what `explain` printed."""
    window = WINDOW.search(suggestion)
    if not window:
        return command
    return suggestion if command.startswith("retroprof diff") else WINDOW.sub(window[0], command)


def follow(folder: Path) -> list[tuple[str, str]]:
    """Runs the page's commands in `folder`, and returns each as it was typed, with its output."""
    require_root()
    shutil.copytree(ROOT / "examples", folder / "examples")
    environment = {name: value for name, value in os.environ.items() if "SUDO_" not in name} | {
        "PATH": f"{RETROPROF.parent}:{os.environ['PATH']}",
        "RETROPROF_BUILD": str(BUILD),
        "COLUMNS": "80",
        "TZ": "UTC",
    }
    steps, suggestion = [], ""
    for block in BLOCK.finditer(PAGE.read_text()):
        command = as_typed(block["command"], suggestion)
        script = f"{command.removeprefix('sudo ')} 2>&1"
        output = run(["sh", "-c", script], cwd=folder, env=environment, timeout=600).stdout
        steps.append((command, output))
        if found := SUGGESTION.search(output):
            suggestion = suggestion or found[1]
    return steps


def update_page() -> None:
    # The outputs show this path, so it is a short one.
    folder = Path("/tmp/retroprof")
    folder.mkdir()
    try:
        blocks = (f"```console\n$ {command}\n{output}```" for command, output in follow(folder))
        PAGE.write_text(BLOCK.sub(lambda _: next(blocks), PAGE.read_text()))
    finally:
        shutil.rmtree(folder)


if __name__ == "__main__":
    update_page()
