"""The commands of docs/walkthrough.md lead from the staged incident to its cause."""

import re
from pathlib import Path

from support import walkthrough

CAUSE = "validate_email"


def first_function(table: str) -> str:
    return re.findall(r"(\w+) \(\w+\.py\)", table)[0]


def test_the_commands_find_the_cause(tmp_path: Path) -> None:
    steps = walkthrough.follow(tmp_path)

    def output_of(pattern: str) -> str:
        [output] = [output for command, output in steps if re.match(pattern, command)]
        return " ".join(output.split())

    assert f"of the rise is in {CAUSE}" in output_of("retroprof explain"), steps
    assert first_function(output_of("retroprof top .*--frames app")) == CAUSE
    assert first_function(output_of("retroprof diff")) == CAUSE
    lines = re.findall(r"([\d.]+)% \S+ \d+ match = EMAIL", output_of("retroprof source"))
    assert float(lines[0]) > 50
    assert re.search(f"handle.*signup.*{CAUSE}", output_of("retroprof tree"))
    assert CAUSE in (tmp_path / "incident.html").read_text()
