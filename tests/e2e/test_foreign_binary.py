"""pprof and JFR files, from the tools that write them and judged by the tools that read them."""

import gzip
import json
import random
import re
from collections import Counter

import pytest

from support import Profile, compile_java, require_tool
from support.java import jdk_home
from support.process import run
from support.shop import MARKUP, import_samples, sample, stamp
from support.workloads import compile_go


def amounts(profile, *flags):
    """Self and total by function."""
    rows = profile.json("top", *flags)["rows"]
    found = {}
    for row in rows:
        before = found.get(row["function"], (0, 0))
        found[row["function"]] = (before[0] + row["self"], before[1] + row["total"])
    return found


@pytest.fixture(scope="module")
def go_profiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    run([compile_go("self_profile.go"), folder / "cpu", folder / "heap"])
    return folder


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Two chunks: that is what joining two files makes."""
    path = tmp_path_factory.mktemp("jfr") / "split.jfr"
    classes = compile_java("java/InlinedSplit.java", "java/Work.java")
    flag = f"-XX:StartFlightRecording=filename={path},settings=profile"
    run([jdk_home() / "bin/java", flag, "-cp", classes, "InlinedSplit", 500])
    path.write_bytes(path.read_bytes() * 2)
    return path


@pytest.mark.parametrize(
    ("name", "event", "unit"),
    [("cpu", None, "ns"), ("heap", None, "B"), ("heap", "alloc_space", "B")],
)
def test_gos_profiles_have_the_amounts_of_go_tool_pprof(go_profiles, name, event, unit):
    path = go_profiles / name
    flags = ["-top", "-nodefraction=0", "-symbolize=none", f"-unit={unit}"]
    flags += [f"-sample_index={event}"] if event else []
    table = run([require_tool("go"), "tool", "pprof", *flags, path]).stdout
    row = rf"(?m)^ *(\d+)(?:{unit})? +\S+% +\S+% +(\d+){unit} +\S+% +(\S+)"
    truth = {name: (int(flat), int(cum)) for flat, cum, name in re.findall(row, table)}
    found = amounts(Profile(path), *(["-e", event] if event else []))
    assert "main.main" in truth
    assert sum(own for own, _ in found.values()) == sum(own for own, _ in truth.values())
    assert {name: found[name] for name in truth if name.startswith("main.")} == {
        name: truth[name] for name in truth if name.startswith("main.")
    }


def test_a_pprof_file_has_its_lines_its_length_and_no_times(go_profiles):
    report = Profile(go_profiles / "cpu").json("top", "--by", "line")
    assert report["samples"] * 10_000_000 == report["total"]
    assert report["window"]["rate_time"] >= 400_000_000
    assert any(row["file"].endswith("self_profile.go") and row["line"] for row in report["rows"])
    assert "no times for single samples" in report["warnings"][0]


def test_the_start_of_a_pprof_file_has_no_rate(shop, tmp_path):
    profile = Profile(tmp_path / "shop.pprof")
    shop.query("export", "-e", "cpu", "-o", profile.path)
    assert "CPUs)" in profile.query("top").stdout
    part = profile.query("top", "--until", stamp(2000)).stdout
    assert "1,050 samples" in part and "CPUs" not in part


@pytest.mark.parametrize("extension", ["pprof", "jfr", "jsonl"])
def test_an_export_opens_again(shop, tmp_path, extension):
    path = tmp_path / f"shop.{extension}"
    shop.query("export", "-e", "cpu", "-o", path)
    assert amounts(Profile(path)) == amounts(shop) and MARKUP in amounts(shop)
    if extension != "jfr":
        assert Profile(path).json("top", "--unit", "odd")["samples"] == 50


def test_a_jdks_recording_has_the_stacks_of_its_jfr_tool(recording):
    command = [jdk_home() / "bin/jfr", "print", "--json", "--stack-depth", 99, "--events"]
    printed = run([*command, "jdk.ExecutionSample,jdk.ObjectAllocationSample", recording]).stdout
    truth, allocated = Counter(), 0
    for event in json.loads(printed)["recording"]["events"]:
        values = event["values"]
        allocated += values.get("weight", 0)
        if "weight" not in values:
            frames = reversed(values["stackTrace"]["frames"])
            place = tuple(
                (frame["method"]["name"], max(frame["lineNumber"], 0)) for frame in frames
            )
            truth[values["sampledThread"]["osThreadId"], values["startTime"][17:19], place] += 1
    found = Counter()
    for row in Profile(recording).samples():
        frames = zip(row["stack"], row["frames"], strict=True)
        place = tuple(
            (name.rpartition(".")[2], frame.get("line", 0))
            for name, frame in frames
            if name != "[incomplete]"
        )
        found[row["tid"], row["time"][17:19], place] += row["value"]
    assert found == truth and "InlinedSplit.main" in amounts(Profile(recording))
    assert Profile(recording).json("top", "-e", "alloc")["total"] == allocated


def test_samples_after_a_chunks_stated_end_count_as_recorded(shop, tmp_path):
    """A JVM's ticks can run faster than the clock by which it states a chunk's length."""
    profile, duration = Profile(tmp_path / "shop.jfr"), slice(40, 48)
    shop.query("export", "-e", "cpu", "-o", profile.path)
    whole = profile.json("top")["window"]
    content = bytearray(profile.path.read_bytes())
    content[duration] = (10**9).to_bytes(8, "big")
    profile.path.write_bytes(content)
    assert profile.json("top")["window"] == whole


def test_a_sum_of_too_many_samples_is_not_written_out_as_jfr(tmp_path):
    store = import_samples(tmp_path / "store", [sample(0, ["f"], merged=2**40)])
    result = store.query("export", "-o", tmp_path / "all.jfr", status=1)
    assert "an event for each sample" in result.stderr


def test_a_file_that_is_cut_short_names_the_place(go_profiles, recording, tmp_path):
    cut = Profile(tmp_path / "cut")
    cut.path.write_bytes(recording.read_bytes()[:-100])
    assert f"cut short at byte {cut.path.stat().st_size}" in cut.query("top", status=1).stderr
    cut.path.write_bytes(gzip.decompress((go_profiles / "cpu").read_bytes())[:-3])
    assert re.search(r"at byte \d+, .*cut short", cut.query("top", status=1).stderr)


@pytest.mark.parametrize("name", ["pprof", "jfr"])
def test_a_damaged_file_is_read_or_refused(shop, tmp_path, name):
    """The run fails on any report of a sanitizer."""
    damaged, chance = Profile(tmp_path / f"shop.{name}"), random.Random(1)
    shop.query("export", "-e", "cpu", "--until", "@1798120800.1", "-o", damaged.path)
    whole = damaged.path.read_bytes()
    whole = gzip.decompress(whole) if name == "pprof" else whole
    for _ in range(15):
        content = bytearray(whole)
        content[chance.randrange(len(content))] = chance.randrange(256)
        damaged.path.write_bytes(content)
        result = damaged.query("top", status=None)
        assert result.returncode == 0 or (result.returncode, result.stdout) == (1, "")
