"""Folded stacks and the text of perf script, and what all other profilers' files have in common."""

import gzip
import json
import os
import random
import re
from collections import Counter

import pytest

from support import Profile, compile_c, require_tool, retroprof
from support.environment import require_root
from support.process import run
from support.web import serve

FOLDED = "main;parse;read_[k] 60\nmain;parse 30\nmain;shop/Cart.total_[j] 10\n"
PERF = """\
# ========
# captured on: Thu Dec 24 14:00:00 2026
# ========
#
shop 10/10 [001] 100.250000:    2000000 cpu-clock:pppH:
\tffffffff81000010 do_read+0x10 ([kernel.kallsyms])
\t            11a9 std::vector<int>::at(unsigned long) const+0x19 (inlined)
\t            11a9 parse+0x19 (/opt/shop (deleted))
\t            2000 [unknown] (/lib/libc.so.6)

pool 2 worker 10/12 [000] 100.500000:    2000000 cpu-clock:pppH:
\t            7f10 LazyCompile:*total cart.js:3+0x0 (/tmp/perf-10.map)
  cart.js:3

    swapper     0 [001] 101.000000:    1000 cycles:u:  ffffffff81000020 idle+0x2 ([kernel.kallsyms])
"""


def file_of(folder, content, name="profile"):
    (path := folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Profile(path)


def self_by_function(profile, *flags):
    totals = Counter()
    for row in profile.json("top", *flags)["rows"]:
        totals[row["function"]] += row["self"]
    return +totals


def test_folded_stacks_have_counts_and_kinds_and_no_times(tmp_path):
    python = "run (a/b.py:3);run (a/b.py:4) 5\n"
    report = file_of(tmp_path, FOLDED + python).json("top")
    assert (report["event"], report["samples"], report["total"]) == ("samples", 105, 105)
    assert {
        (row["function"], row["kind"], row["self"], row["total"]) for row in report["rows"]
    } == {
        ("main", "native", 0, 100),
        ("parse", "native", 30, 90),
        ("read", "kernel", 60, 60),
        ("shop.Cart.total", "java-compiled", 10, 10),
        ("run (a/b.py)", "python", 5, 5),
    }
    (warning,) = report["warnings"]
    assert "has no times" in warning


def test_perfs_text_has_threads_times_and_events(tmp_path):
    profile = file_of(tmp_path, PERF)
    first, second = profile.samples()
    assert first["stack"] == [
        "[libc.so.6]",
        "parse",
        "std::vector<int>::at(unsigned long) const",
        "do_read",
    ]
    assert [frame["kind"] for frame in first["frames"]] == ["native"] * 3 + ["kernel"]
    assert first["frames"][1]["module"] == "shop (deleted)" and first["frames"][2]["inlined"]
    keys = ["time", "value", "process", "pid", "thread", "tid", "cpu"]
    expected = ["1970-01-01T00:01:40.500Z", 2_000_000, "shop", 10, "pool 2 worker", 12, 0]
    assert [second[key] for key in keys] == expected
    assert self_by_function(profile, "-e", "cycles") == {"idle": 1000}
    assert "times in 1970" in profile.query("top").stderr


@pytest.mark.parametrize("text", [FOLDED, PERF], ids=["folded", "perf"])
def test_files_as_people_save_them_read_alike(tmp_path, text):
    clean = self_by_function(file_of(tmp_path, text))
    variants = [
        "\ufeff" + text.replace("\n", "\r\n"),
        "\n\n# from the night of 24\n" + text.replace("\n", "  \r") + "\n\n",
        text.replace("\t", "        ").rstrip(),
        gzip.compress(text.encode()),
    ]
    assert clean and all(self_by_function(file_of(tmp_path, each)) == clean for each in variants)


@pytest.mark.parametrize("seed", range(3))
def test_random_folded_stacks_come_back(tmp_path, seed):
    chance = random.Random(seed)
    names = ["main", "a b", "op<(x) 3", "#<Class>.new", "{main}", "é", "1", "</script>"]
    stacks = Counter()
    for _ in range(300):
        stacks[("app", *chance.choices(names, k=chance.randint(1, 30)))] += chance.randint(1, 10**9)
    text = "".join(f"{';'.join(stack)} {count}\n" for stack, count in stacks.items())
    found = file_of(tmp_path, text).folded("--exact")
    assert {stack[1:]: count for stack, count in found.items()} == stacks


def test_a_stack_beyond_the_limit_keeps_its_leaf_and_is_counted(tmp_path):
    profile = file_of(tmp_path, "long_name_of_a_function;" * 5000 + "leaf 7\nmain 1\n")
    stack = max(profile.stacks(), key=len)
    assert (len(stack), stack[0], stack[-1]) == (4096, "[incomplete]", "leaf")
    assert "7 samples are from stacks of over 4,096" in profile.query("top").stderr


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (FOLDED + "main;parse\n", "line 4: expected frames, a space and a count"),
        (FOLDED + f"main {2**63}\n", "line 4: the values of the 'samples' samples add up"),
        (FOLDED + "main 0.2\n", "line 4: the count 0.2 would be rounded to 0"),
        (PERF.replace("11a9 parse", "oops parse"), "line 8: expected an address and a function"),
        (gzip.compress(random.Random(1).randbytes(9999))[:-9], "gzip data is cut short"),
        (gzip.compress(FOLDED.encode() * 9999)[:-9], "gzip data is cut short"),
        (FOLDED.replace("\n", " 5\n"), "each line has two counts"),
        ("heap profile: 13: 1595680 [47: 258] @ heap/1048576\n", "pprof -proto"),
        (FOLDED.encode("utf-16"), "save it as UTF-8"),
        ("Dear diary,\n", "reads folded stacks, pprof, perf.data"),
        (b"\x7fELF\x02\x01\x01\0" * 9999, "reads folded stacks, pprof, perf.data"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_and_nothing_is_imported(tmp_path, content, reason):
    profile, store = file_of(tmp_path, content), Profile(tmp_path / "store")
    assert reason in profile.query("top", status=1).stderr
    assert reason in store.query("import", profile.path, status=1).stderr
    assert store.json("status")["store"]["samples"] == 0


def test_every_report_opens_a_file_under_its_own_name(tmp_path):
    profile = file_of(tmp_path, PERF)
    for verb in ["top", "tree", "calls parse", "export -f speedscope"]:
        assert "parse" in profile.query(*verb.split()).stdout
    for verb in ["timeline", "ps", "explain", "events", "verify", "waits"]:
        profile.query(verb)
    assert str(profile.path) in profile.query("status").stdout
    profile.query("flame", "-o", tmp_path / "flame.html")
    assert "do_read" in (tmp_path / "flame.html").read_text()
    profile.query("snapshot", "-o", tmp_path / "copy.rprof")
    assert Profile(tmp_path / "copy.rprof").samples("-e", "*") == profile.samples("-e", "*")


def test_an_import_takes_a_pipe_and_keeps_the_warning(tmp_path):
    store = Profile(tmp_path / "store")
    assert "imported 100 samples" in store.query("import", "-", input=FOLDED).stderr
    assert "has no times" in store.query("top", "-e", "samples").stderr


def test_either_side_of_a_diff_can_be_foreign(shop, tmp_path):
    """The shop spends as long in parse() as in render()."""
    folded = file_of(tmp_path, "main;handle;parse 75\nmain;handle;render 25\n")
    shop.query("snapshot", "--unit", "shop", "-e", "cpu", "-o", tmp_path / "shop.rprof")
    recorded = Profile(tmp_path / "shop.rprof")
    for present, base, change in [(folded, recorded, 25), (recorded, folded, -5 * 10**9)]:
        report = present.json("diff", "--base-store", base.path)
        assert {row["function"]: row["change"] for row in report["rows"]}["parse"] == change
        assert report["normalize"] == "share" and "different units" in json.dumps(report)


def test_a_file_and_its_snapshot_lead_with_the_same_event(tmp_path):
    text = "".join(
        f"#1 7 1.{n}: 5 {event}:\n\t10 main (/shop)\n\n"
        for n, event in enumerate(["branches", "cpu_core/cycles/P", "cpu_core/cycles/P"])
    )
    profile, copy = file_of(tmp_path, text), Profile(tmp_path / "copy.rprof")
    profile.query("snapshot", "-o", copy.path)
    timed = Profile(tmp_path / "timed.rprof")
    file_of(tmp_path, PERF, "timed").query("snapshot", "-o", timed.path)
    for each in [profile, copy]:
        assert each.json("top")["event"] == "cpu_core/cycles/P"
        assert [row["pid"] for row in each.json("ps")["rows"]] == [7]
        events = [row["event"] for row in each.json("events")["rows"]]
        assert events == ["branches", "cpu_core/cycles/P"]
        assert each.json("diff", "--base-store", timed.path)["normalize"] == "share"
    with serve("--store", profile.path) as server:
        assert "#event=cpu_core%2Fcycles%2FP" in server.url


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("ps", "do not say which process"),
        ("waits", "no samples match: the .*'off-cpu'"),
        ("top -e alloc", "'retroprof events --store .*' lists those that the file has"),
        ("diff", "give that as --base-store"),
        ("explain", "too little was recorded to find"),
        ("top --by pod", "no selected sample has a pod"),
        ("top --frames java", "90% has no row"),
        ("source parse", "no line: the other profiler's file gives none"),
        ("status --app shop", "no samples match"),
        ("events --since 2020-01-01 --until +1h", "nothing was recorded in the window"),
        ("export -f perfetto -o /dev/null", "shows only the events cpu"),
    ],
)
def test_an_answer_that_a_file_cannot_give_says_why(tmp_path, arguments, reason):
    assert re.search(reason, file_of(tmp_path, FOLDED).query(*arguments.split()).stderr)


def test_files_without_times_add_up_though_they_were_written_together(tmp_path):
    first, second = tmp_path / "first.folded", tmp_path / "second.folded"
    for path, own in [(first, "b"), (second, "c")]:
        path.write_text(f"main;a 60\nmain;{own} 40\n")
        os.utime(path, (1_800_000_000, 1_800_000_000))
    report = Profile(first).json("top", "--store", second)
    found = {row["function"]: row["self"] for row in report["rows"]}
    assert found == {"a": 120, "b": 40, "c": 40, "main": 0}
    [warning] = report["warnings"]
    assert warning.startswith("the samples are from a file that has no times")
    assert Profile(first).json("top", "--store", first)["total"] == 100


def test_an_event_that_jfr_cannot_hold_is_named(tmp_path):
    refusal = file_of(tmp_path, FOLDED).query("export", "-o", tmp_path / "out.jfr", status=1)
    assert "and not 'samples'" in refusal.stderr


def test_a_function_needs_no_file_to_be_found(tmp_path):
    text = "total (cart.py:3) 5\ntotal (tax.py:9) 2\ntotals (cart.py:7) 1\nmain 1\nmain (a.py) 4\n"
    profile = file_of(tmp_path, text)
    for name, expected in [("total", 7), ("total (tax.py)", 2), ("main", 1)]:
        rows = profile.json("calls", name)["rows"]
        assert max(row["total"] for row in rows) == expected
    lines = {row["line"]: row["total"] for row in profile.json("source", "total")["rows"]}
    assert lines == {3: 5, 9: 2}


def test_a_file_as_an_argument_or_without_content_says_what_is_wrong(tmp_path):
    empty = file_of(tmp_path, "")
    assert "it is empty" in empty.query("top", status=1).stderr
    assert "put --store before it" in retroprof("top", empty.path, status=2).stderr
    assert "--base-store BEFORE" in retroprof("diff", empty.path, empty.path, status=2).stderr


def test_javas_names_need_no_annotation(tmp_path):
    others = ["net/http.Serve", "github.com/Shop/Cart.Total", "lib/Cart.rb", "a/B.c (x)", "Cart.f"]
    profile = file_of(tmp_path, ";".join(["shop/v2/Cart$Line.<init>", *others]) + " 1\n")
    assert list(profile.samples()[0]["stack"]) == ["shop.v2.Cart$Line.<init>", *others]


def test_a_snapshot_of_one_event_needs_no_flag_for_it(shop, tmp_path):
    shop.query("snapshot", "-e", "disk", "-o", tmp_path / "disk.rprof")
    assert self_by_function(Profile(tmp_path / "disk.rprof")) == {"save": 4096}


@pytest.mark.parametrize("call_graph", [["-g"], []], ids=["stacks", "leaves"])
def test_perfs_own_files_have_the_totals_of_perf_report(tmp_path, call_graph):
    require_root()
    perf, data = require_tool("perf"), tmp_path / "perf.data"
    command = [compile_c("chain.c", "-fno-omit-frame-pointer"), 200]
    flags = ["--quiet", "--no-buildid-cache", "--no-bpf-event", "-e", "cpu-clock", "-F", 999]
    run([perf, "record", *flags, *call_graph, "-o", data, "--", *command])
    table = ["--stdio", "--no-children", "--no-inline", "-g", "none", "-F", "period,sym"]
    report = run([perf, "report", "-i", data, *table]).stdout
    total = int(re.search(r"Event count \(approx.\): (\d+)", report)[1])
    periods = {name: int(period) for period, name in re.findall(r"(\d+) +\[[.k]\] (\S+)", report)}
    text = file_of(tmp_path, run([perf, "script", "--header", "-i", data]).stdout)
    for profile in [Profile(data), text]:
        found = self_by_function(profile, "--frames", "native,kernel,marker")
        assert sum(found.values()) == total
        assert profile.json("top", "--match", "^chain_leaf$")["total"] >= periods["chain_leaf"] > 0
    remedy = retroprof("top", "--store", data, env={"PATH": str(tmp_path)}, status=1).stderr
    assert f"perf script -F +pid -i {data} > perf.txt" in remedy
