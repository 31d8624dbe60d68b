"""An empty or doubtful answer says why, and the command that it suggests works."""

import re
import shlex

import pytest

from support import retroprof
from support.shop import import_samples, sample, stamp


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (f"top --until {stamp(-1)}", "the window ends before the recording begins"),
        (f"top --since {stamp(60_000)}", "the window begins after the recording ends"),
        (f"top -e disk --since {stamp(5000)}", "the window was quiet, and has no 'disk' samples"),
        ("top -e alloc", "the event 'alloc' was not recorded"),
        ("top --unit shop --match nothing", "no cpu sample in the window passes --match nothing"),
        ("top --unit odd --match render", "each selector matches some samples, but none"),
        ("top --unit shopp", "did you mean --unit 'shop.service'?"),
        ("top --unit hsop", "did you mean --unit 'shop.service'?"),
        ("top --frames java", "no selected sample has a frame of the kinds"),
        ("diff --frames java", "no selected sample has a frame of the kinds"),
        ("top --by file", "label 'file', which comes with --event fault; for source files"),
        ("tree --by app --min 99", "every branch is smaller than --min"),
        ("diff --base-pid 99", "the base has no samples: no cpu sample in the window passes --pid"),
    ],
)
def test_an_empty_answer_says_why(shop, arguments, reason):
    assert reason in shop.query(*arguments.split()).stderr


def test_a_window_in_a_gap_says_so(tmp_path):
    for start in (0, 60_000):
        store = import_samples(tmp_path / "store", [sample(start, ["f"])])
    result = store.query("top", "--since", stamp(10_000), "--until", "+5s")
    assert "nothing was being recorded in the window" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ("top --unit nothing-like-it", "odd.service"),
        ("top --pid 99 --since '2026-12-20 10:00'", "20"),
        ("calls nothing_like_it --app 'sh*'", "render"),
        ("top -e host.memory.used", "1.0 GiB"),
    ],
)
def test_a_suggested_command_works(shop, arguments, shown):
    (command,) = re.findall(r"(?m): retroprof (.*)$", shop.query(*shlex.split(arguments)).stderr)
    assert shown in retroprof(*shlex.split(command)).stdout


def test_a_command_that_a_message_quotes_reads_the_same_store(shop):
    message = shop.query("top", "-e", "nothing-like-it", status=2).stderr
    (command,) = re.findall(r"'retroprof (.*)' lists them", message)
    assert "host.memory.used" in retroprof(*shlex.split(command)).stdout


@pytest.mark.parametrize("name", ["Orders.price", "Orders.price (shop/orders.py)"])
def test_a_function_is_suggested_by_its_own_word_before_a_like_spelling(tmp_path, name):
    store = import_samples(tmp_path / "store", [sample(0, ["write", name])])
    assert f"did you mean '{name}'?" in store.query("calls", "price").stderr


@pytest.mark.parametrize(
    ("arguments", "meant"),
    [
        ("report", "'top'"),
        ("annotate", "'source'"),
        ("top --from 1h", "--since"),
        ("top --last 1h", "--since"),
        ("top --to now", "--until"),
        ("top --at 03:12", "--around"),
    ],
)
def test_the_words_of_other_tools_lead_to_ours(arguments, meant):
    assert f"did you mean {meant}?" in retroprof(*arguments.split(), status=2).stderr


@pytest.mark.parametrize("verb", ["top", "tree", "flame"])
def test_caveats_about_frames_come_only_where_they_apply(shop, tmp_path, verb):
    nameless = sample(
        0, ["liblzma.so.5+0x40"], frames=[{"module": "liblzma.so.5", "build_id": "ab"}]
    )
    java = sample(1, ["Orders.price"], frames=[{"kind": "java-inlined"}])
    messages = import_samples(tmp_path / "store", [nameless, java]).query(verb).stderr
    assert re.search(r"50% .* without names, as in liblzma.so.5.*--debug-dir", messages)
    assert "-XX:+DebugNonSafepoints" in messages
    assert not re.search("debug", shop.query(verb).stderr, re.I)


def test_ps_names_the_unit(tmp_path):
    profile = import_samples(tmp_path / "store", [sample(0, ["f"])])
    assert profile.json("ps")["rows"][0]["unit"] == "shop.service"
    assert profile.query("ps").stdout.split()[-2:] == ["shop.service", "shop"]


@pytest.mark.parametrize("flags", ["--frames app", "--leaf own"])
def test_a_frame_whose_name_was_lost_is_not_the_programs_own(tmp_path, flags):
    lost = sample(0, ["main (a.py)", "[unknown]"], frames=[{"kind": "python"}] * 2)
    rows = import_samples(tmp_path / "store", [lost]).json("top", *flags.split())["rows"]
    assert [row["function"] for row in rows] == ["main (a.py)"]


def test_a_diff_of_own_functions_has_no_rows_of_zeros(shop):
    flags = ["diff", "--unit", "shop", "--since", stamp(10_000), "--leaf", "own"]
    table = shop.query(*flags).stdout
    assert "render" in table and "handle" not in table
    assert "handle" in [row["function"] for row in shop.json(*flags)["rows"]]
