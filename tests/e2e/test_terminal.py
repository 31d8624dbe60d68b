"""What reaches a terminal: widths, colour, the pager, progress and no control characters."""

import os
import pty
import re
import subprocess
import time

import pytest

from support import RETROPROF, retroprof
from support.shop import import_samples, sample, shop_samples
from support.terminal import on_terminal, read_terminal, width_of

STEERING = "\x1b]0;title\x07\x9b2J\u202e"
LONG = "com.example.orders." + "内部." * 40 + "Invoice.total"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    odd = [sample(0, [STEERING, LONG], process=STEERING, thread=STEERING, host=STEERING, pid=30)]
    return import_samples(tmp_path_factory.mktemp("terminal") / "shop", [*shop_samples(), *odd])


@pytest.mark.parametrize(
    "verb",
    [
        "top",
        "top --by thread",
        "top --json",
        "tree --min 0",
        "calls com*",
        "ps",
        "status",
        "diff",
        "timeline --by app --pid 30",
        "flame -o -",
        "export -f folded",
        "export -f jsonl --pid 30",
        "export -f speedscope",
    ],
)
def test_control_characters_never_reach_the_terminal(shop, verb):
    output = on_terminal(*verb.split(), "--store", shop.path, NO_COLOR="1", PAGER="cat")
    output = re.sub(r"\r\x1b\[K|Reading .*?%\r", "", output)
    assert re.search(r"\\(x1b|u001b)", output, re.I)
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", output)


def test_tables_fit_the_terminal_unless_asked_not_to(shop):
    top = ["top", "--store", shop.path, "--no-pager"]
    rows = on_terminal(*top, NO_COLOR="1").splitlines()[3:]
    widths = [width_of(row) for row in rows]
    assert 59 <= max(widths) <= 60
    assert any(re.search(r"com\.\w*….*Invoice\.total$", row) for row in rows)
    assert LONG in on_terminal(*top, "--full")
    assert LONG in retroprof(*top).stdout


def test_colour_and_pager_are_for_terminals_only(shop):
    top, pager = ["top", "--store", shop.path], "sed 's/^/paged:/'"
    assert "paged:\x1b[1mcpu" in on_terminal(*top, PAGER=pager)
    assert "paged:" not in on_terminal(*top, "--no-pager", PAGER=pager)
    assert "render" in on_terminal(*top, PAGER="no-such-pager")
    assert "cannot write" not in on_terminal(*top, PAGER="true")
    piped = retroprof(*top, env={"PAGER": pager, "TERM": "xterm"}).stdout
    assert "paged:" not in piped and "\x1b" not in piped


def test_a_warning_leads_the_pager_which_would_else_scroll_it_away(shop):
    top, pager = ["top", "--store", shop.path, "-e", "wall"], "sed 's/^/paged:/'"
    paged = on_terminal(*top, PAGER=pager)
    assert "paged:retroprof: warning: the event 'off-cpu'" in paged
    assert paged.count("was not recorded") == 1 and "on , " not in paged
    assert "warning: the event 'alloc'" in on_terminal(*top[:-1], "alloc", PAGER=pager)


def test_binary_output_is_kept_off_the_terminal(shop):
    assert "-o" in on_terminal("export", "-f", "pprof", "--store", shop.path, status=2)


def test_the_pager_gets_its_options_and_no_shell_under_sudo(shop):
    top, pager = ["top", "--store", shop.path], 'echo "[$LESS|$LESSSECURE]"'
    assert "[FRSXMK|]" in on_terminal(*top, PAGER=pager)
    assert "[R|1]" in on_terminal(*top, PAGER=pager, RETROPROF_LESS="R", SUDO_UID="1000")
    assert "[FRSXMK|]" in on_terminal(*top, PAGER="cat", RETROPROF_PAGER=pager)
    assert "render" in on_terminal(*top, PAGER=pager, TERM="dumb")


@pytest.fixture(scope="module")
def two_segments(tmp_path_factory):
    """The first one's export overfills a pipe, so its reader decides how long a query takes."""
    path = tmp_path_factory.mktemp("terminal") / "two"
    import_samples(path, shop_samples())
    return import_samples(path, [sample(30_000, ["main"])])


def test_a_long_query_shows_its_progress_and_erases_it(two_segments):
    master, slave = pty.openpty()
    command = [RETROPROF, "export", "-f", "jsonl", "--store", two_segments.path]
    pipes = {"stdout": subprocess.PIPE, "stderr": slave}
    with subprocess.Popen(command, env={"TERM": "xterm"}, **pipes) as child:
        child.stdout.readline()
        time.sleep(0.5)  # at least as long as a query must take to show progress
        assert b"Reading" not in child.stdout.read()
    os.close(slave)
    progress = r"(\r\x1b\[KReading [\d.]+ KiB: \d+%\r)+\r\x1b\[K"
    assert re.fullmatch(progress + "retroprof: warning: .*\n", read_terminal(master))
