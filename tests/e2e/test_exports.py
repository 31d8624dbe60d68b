"""import and export, with pprof and speedscope themselves as the judges."""

import base64
import json
import re

import pytest

from support import ROOT, Profile, require, require_tool, retroprof
from support.environment import PATIENCE_SECONDS
from support.process import run
from support.shop import MARKUP, PERIOD, import_samples, sample
from support.web import chromium

GOOD = json.dumps(sample(0, ["main"]))


def test_round_trip_keeps_every_key(tmp_path):
    frames = [{"kind": "native", "module": "libc", "build_id": "ab"}, {"kind": "kernel"}]
    who = {"host": "a", "app": "orders.jar", "user": "shop", "uid": 7, "pod": "orders-1"}
    wait = {"event": "off-cpu", "duration": PERIOD, "labels": {"state": "sleeping"}}
    samples = [
        sample(0, ["main", "größe\x1b"]),
        sample(1, ["libc+0x4a20", "vfs_read"], frames=frames, **who),
        sample(2, ["main"], **wait),
        sample(3, ["byte[]"], event="heap", value=64, count=2, cpu=None),
    ]
    exported = import_samples(tmp_path / "store", reversed(samples)).samples("-e", "*")
    assert sorted(exported, key=lambda one: one["time"]) == samples


def test_folded_counts_at_the_highest_frequency(tmp_path):
    samples = [
        sample(0, ["a;b", "read"], frames=[{}, {"kind": "kernel"}], app="my app"),
        sample(1, ["new\nline"], value=PERIOD // 20),
    ]
    output = import_samples(tmp_path / "store", samples).query("export", "--format", "folded")
    assert output.stdout == "my app;a:b;read_[k] 20\nshop;new\\x0aline 1\n"


def test_pprof_shows_the_same_totals(shop, tmp_path):
    path = tmp_path / "shop.pprof"
    shop.query("export", "-o", path)
    pprof = [require_tool("go"), "tool", "pprof", "-symbolize=none", "-unit=ms", "-top"]
    report = run([*pprof, path]).stdout
    assert "Type: cpu" in report and "of 21000ms total" in report
    rows = re.findall(r"^ *(\d+)(?:ms)? +\S+% +\S+% +(\d+)ms +\S+% +(.*)$", report, re.M)
    assert {name: (int(flat), int(cum)) for flat, cum, name in rows} == {
        row["function"]: (row["self"] // 10**6, row["total"] // 10**6)
        for row in shop.json("top")["rows"]
    }
    assert "accounting for 1000ms" in run([*pprof, "-tagfocus=unit=odd.service", path]).stdout


def test_speedscope_shows_the_same_totals(shop, tmp_path):
    app = ROOT / "node_modules/speedscope/dist/release/index.html"
    require(app.exists(), "speedscope is not installed; tests/run installs it")
    export = shop.query("export", "--format", "speedscope").stdout.encode()
    loader = tmp_path / "load.js"
    loader.write_text(f"speedscope.loadFileFromBase64('a', '{base64.b64encode(export).decode()}')")
    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        page.goto(f"{app.as_uri()}#localProfilePath={loader}&view=sandwich")
        page.wait_for_selector("tr:has-text('render')")
        rows = [row.locator("td").all_inner_texts() for row in page.locator("tr").all()]
    shown = {cells[2]: (cells[0].split()[0], cells[1].split()[0]) for cells in rows if cells}
    assert shown["parse"] == shown["render"] == ("10.00s", "10.00s")
    assert shown["main"][0] == "21.00s"
    assert shown[MARKUP] == ("1.00s", "1.00s")


def test_speedscope_has_a_profile_for_each_thread_after_the_whole(tmp_path):
    samples = [sample(0, ["main", "f"], value=5), sample(1, ["main", "g"], value=2)]
    samples += [sample(2, ["run"], thread="pool", tid=11, value=3)]
    store = import_samples(tmp_path / "store", samples)
    export = json.loads(store.query("export", "--format", "speedscope").stdout)
    names = [frame["name"] for frame in export["shared"]["frames"]]
    whole, *threads = export["profiles"]
    assert whole["endValue"] == sum(whole["weights"]) == 10
    assert {
        (one["name"], one["endValue"], ";".join(names[i] for i in stack), weight)
        for one in threads
        for stack, weight in zip(one["samples"], one["weights"], strict=True)
    } == {
        ("shop: web", 7, "web;main;f", 5),
        ("shop: web", 7, "web;main;g", 2),
        ("shop: pool", 3, "pool;run", 3),
    }


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_import_reads_files_as_people_save_them(tmp_path, newline):
    reordered = json.dumps(
        dict(reversed(sample(5, ["main"], pid=10.0, event="CPU ", x=[1]).items()))
    )
    path = tmp_path / "samples.jsonl"
    path.write_bytes(newline.join(["\ufeff" + reordered, "", "  \t", GOOD + " "]).encode())
    retroprof("import", "--store", tmp_path / "store", path)
    assert Profile(tmp_path / "store").samples() == [sample(0, ["main"]), sample(5, ["main"])]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (GOOD[:-9], "not valid JSON at column"),
        ("[1]", "expected one JSON object"),
        (GOOD.replace('"tid"', '"TID"'), 'the key "tid" is missing'),
        (GOOD.replace('"tid"', '"pid"'), "duplicate object key"),
        ({"time": "2026-12-24 14:30"}, "'2026-12-24 14:30': expected an RFC 3339 time"),
        ({"value": -1}, '"value" must be a whole number'),
        ({"pid": 2**32}, '"pid" must be a whole number'),
        ({"thread": 7}, '"thread" holds something other than a string'),
        ({"thread": "x" * 20000}, "more than 4096 bytes"),
        ({"event": "wall"}, "cannot be wall"),
        ({"shape": "round"}, "'round': expected point"),
        ({"labels": ["a"]}, '"labels" must be an object'),
        ({"stack": "main"}, '"stack" must be an array'),
        ({"stack": ["f"] * 5000}, "at most 4096 names"),
        ({"frames": []}, 'as long as "stack"'),
        ({"frames": [{"kind": "cobol"}]}, "'cobol' is no kind of frame"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_line_is_named_and_nothing_is_imported(tmp_path, line, reason):
    store = import_samples(tmp_path / "store", [sample(0, ["old"])])
    line = line if isinstance(line, str) else json.dumps(json.loads(GOOD) | line)
    result = store.query("import", "-", input=f"{GOOD}\n\n{line}\n{GOOD}\n", status=1)
    assert "standard input: line 3: " in result.stderr and reason in result.stderr
    assert store.stacks() == [["old"]]


def test_import_names_what_it_cannot_read(tmp_path):
    store, path = Profile(tmp_path / "store"), tmp_path / "samples.jsonl"
    assert f"{path}: No such file" in store.query("import", path, status=1).stderr
    path.write_text(GOOD, encoding="utf-16")
    assert "UTF-16" in store.query("import", path, status=1).stderr
    assert "longer than 16 MiB" in store.query("import", "/dev/zero", status=1).stderr


def test_a_failed_export_keeps_the_older_file(shop, tmp_path):
    path = tmp_path / "old.folded"
    path.write_text("precious")
    retroprof("export", "--store", tmp_path / "missing", "-o", path, status=1)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]
    for name in ("jsonl", "folded"):
        result = shop.query("export", "--format", name, "-o", "/dev/full", status=1)
        assert "No space left" in result.stderr


def test_cpu_values_that_all_differ_import_compactly(tmp_path):
    samples = [sample(i, ["main"], value=PERIOD + i) for i in range(3000)]
    store = import_samples(tmp_path / "store", samples)
    assert [one["value"] for one in store.samples()] == [one["value"] for one in samples]
    assert store.json("status")["store"]["size"] < 10 * len(samples)
