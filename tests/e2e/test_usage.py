"""Help, wrong usage, hints and failures of the reading verbs."""

import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from support import RETROPROF, require, retroprof, wait_for


def test_every_verb_has_help_with_examples():
    assert re.fullmatch(r"retroprof \d+\.\d+\.\d+\n", retroprof("--version").stdout)
    verbs = re.findall(r"^  (?!retroprof|sudo)([a-z]+) ", retroprof("--help").stdout, re.M)
    assert {"top", "diff", "status", "import"} < set(verbs)
    for verb in verbs:
        text = retroprof(verb, "--help").stdout
        assert text.startswith(f"Usage: retroprof {verb}") and "Examples:" in text
        assert retroprof("help", verb).stdout == text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("flmae", "unknown verb 'flmae'; did you mean 'flame'?"),
        ("top --sinse 1h", "unknown option '--sinse'; did you mean --since?"),
        ("top -x", "unknown option '-x'"),
        ("top --since", "--since needs a value"),
        ("top --json=1", "--json takes no value"),
        ("top extra", "unexpected argument 'extra'"),
        ("top --since soon", "invalid --since 'soon': expected a time"),
        ("top --until 03/04/2026", "'03/04/2026': the order of day and month is ambiguous"),
        ("top --since 1h --until 2h", "--until '2h'"),
        ("top --around 1h --since 2h", "--around '1h' cannot be combined"),
        ("top --pid abc", "'abc'"),
        ("top --match (", "'('"),
        ("top --frames cobol", "'cobol'"),
        ("top --event cpuu", "unknown event 'cpuu'; did you mean 'cpu'?"),
        ("top --by proces", "invalid --by 'proces'"),
        ("top --by module,app", "'module,app': function, module or line must be the last"),
        ("top --by app,,pid", "'app,,pid'"),
        ("top --sort name", "'name': expected self or total"),
        ("top -n -1", "'-1'"),
        ("top --debug-dir /no/such/folder", "/no/such/folder"),
        ("top --base-app x", "unknown option '--base-app'"),
        ("tree --min 101", "'101'"),
        ("tree --by module", "'module'"),
        ("calls", "calls needs a FUNCTION"),
        ("timeline --step 0", "'0'"),
        ("timeline --step 1us", "'1us': expected whole milliseconds"),
        ("timeline --step 1ms --since @0", "'1ms': it gives more than 100,000 steps"),
        ("flame -o x.png", "'x.png': expected a name that ends in .html or .svg"),
        ("diff --normalize size", "'size': expected rate, share or none"),
        ("diff --base-since soon", "invalid --base-since 'soon'"),
        ("diff --base-offset soon", "invalid --base-offset 'soon'"),
        ("diff --base-event disk", "cannot compare 'cpu'"),
        ("export", "export needs --format"),
        ("export --format xml", "'xml': expected one of folded"),
        ("snapshot", "snapshot needs -o FILE"),
        ("status --format xml", "'xml': expected text"),
        ("import", "import needs a FILE"),
    ],
)
def test_wrong_usage_quotes_the_value(shop, arguments, message):
    result = shop.query(*arguments.split(), status=2)
    assert message in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize("verb", ["top", "tree", "ps", "timeline", "diff", "export -f folded"])
def test_an_empty_selection_says_what_there_is(shop, verb):
    result = shop.query(*verb.split(), "--process", "shpo", env={"TZ": "UTC"})
    assert result.stdout == ""
    assert "the store covers 2026-12-24 14:00:00 to 14:00:19.981 UTC" in result.stderr
    assert "did you mean --process 'shop'?" in result.stderr


def test_an_empty_selection_is_still_json(shop):
    assert shop.json("top", "--until", "@1000")["rows"] == []


def test_failures_name_the_path(shop, tmp_path):
    missing = tmp_path / "missing"
    assert str(missing) in retroprof("top", "--store", missing, status=1).stderr
    result = shop.query("flame", "-o", missing / "x.svg", status=1)
    assert f"cannot write {missing}/x.svg: No such file" in result.stderr


def test_without_a_system_store_the_last_recording_is_read(shop, tmp_path):
    require(not Path("/var/lib/retroprof").exists(), "this machine has a store of its own")
    assert "/var/lib/retroprof" in retroprof("top", cwd=tmp_path, status=1).stderr
    assert "off-cpu" in retroprof("events", cwd=tmp_path).stdout
    shop.query("snapshot", "-o", tmp_path / "retroprof.rprof")
    result = retroprof("top", cwd=tmp_path)
    assert "reading ./retroprof.rprof" in result.stderr and "render" in result.stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_export_leaves_the_older_file_and_no_draft(shop, tmp_path, number):
    target = tmp_path / "out.folded"
    target.write_text("older")
    # An empty selection is remarked on before the file is committed, and this pipe has no room.
    source, full = os.pipe2(os.O_NONBLOCK)
    with suppress(BlockingIOError):
        while True:
            os.write(full, b"x" * 4096)
    os.set_blocking(full, True)
    export = [RETROPROF, "export", "-o", target, "--store", shop.path, "--app", "none"]
    with subprocess.Popen(["env", "--default-signal", *export], stderr=full) as child:
        wait_for(lambda: len(list(tmp_path.iterdir())) == 2, "the draft")
        child.send_signal(number)
    os.close(source)
    os.close(full)
    assert child.returncode == -number
    assert [path.read_text() for path in tmp_path.iterdir()] == ["older"]


def test_verify_does_not_call_an_empty_folder_intact(tmp_path):
    result = retroprof("verify", "--store", tmp_path, status=1)
    assert f"{tmp_path} holds no recording" in result.stderr and result.stdout == ""
