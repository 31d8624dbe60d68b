"""The commands of docs/walkthrough.md lead from the staged incident to its cause."""

import re

import pytest

from support.walkthrough import STAGE, TAKE_SAVED, follow, type_in

CAUSE = "validate_email"


def first_function(table):
    return re.findall(r"(\w+) \(\w+\.py\)", table)[0]


# `explain` needs minutes of recording, so by default the commands run on the saved one.
@pytest.mark.parametrize(
    "start", [TAKE_SAVED, pytest.param(STAGE, marks=pytest.mark.matrix)], ids=["saved", "staged"]
)
def test_the_commands_find_the_cause(tmp_path, start):
    steps = follow(tmp_path, start)

    def output_of(pattern):
        [output] = [output for command, output in steps if re.match(pattern, command)]
        return " ".join(output.split())

    assert f"of the rise is in {CAUSE}" in output_of("retroprof explain"), steps
    assert first_function(output_of("retroprof top .*--frames app")) == CAUSE
    assert first_function(output_of("retroprof diff")) == CAUSE
    lines = re.findall(r"% ([\d.]+)% \S+ \d+ (\w+)", output_of("retroprof source"))
    assert max(lines, key=lambda line: float(line[0]))[1] == "match"
    assert re.search(f"handle.*signup.*{CAUSE}", output_of("retroprof tree"))
    assert CAUSE in (tmp_path / "incident.html").read_text()


def test_staging_records_the_shop_as_a_unit(tmp_path):
    """Python names need an index that a busy machine may not have made in so short a run."""
    type_in(tmp_path, f"{STAGE} 2")
    table = type_in(tmp_path, "retroprof top --store incident.rprof --by unit,app")
    assert re.search(r"shop\.service +shop\.py", table), table
