"""JFR files, as the JDK, JDK Mission Control's parser and async-profiler's converter read them."""

import json
import os
from collections import Counter

import pytest

from support import compile_c, compile_java, retroprof
from support.amounts import printed_amounts
from support.environment import require_root
from support.java import JFR_CONVERTER, JMC_PARSER, jdk_home, maven_jar
from support.process import run
from support.shop import MARKUP, PERIOD, import_samples, sample

JAVA = ["shop.Main.main", "shop.Cart.total", "java.util.HashMap.get"]
KINDS = ["java-interpreted", "java-compiled", "java-inlined"]
FRAMES = [{"kind": kind, "file": "Cart.java", "line": 10 + i} for i, kind in enumerate(KINDS)]
NATIVE = [{"kind": "native", "module": "shop"}] * 2 + [{"kind": "kernel"}]


def samples():
    for offset in range(0, 2000, 20):
        yield sample(offset, JAVA, frames=FRAMES)
        other = {"pid": 20, "tid": 21, "thread": MARKUP, "process": "other"}
        yield sample(offset, ["main", "ns::work", "do_syscall_64"], frames=NATIVE, **other)
    for offset in range(0, 1000, 100):
        wait = {"frames": FRAMES, "value": 2_500_000, "duration": 2_500_000}
        yield sample(offset, JAVA, event="off-cpu", labels={"state": "sleeping"}, **wait)
        yield sample(offset, JAVA, event="lock", **wait)
        for name in ("int[][]", "shop.Cart[]", "shop.Cart"):
            made = {"value": 4096, "count": 64, "labels": {"class": name}}
            yield sample(offset, JAVA, event="alloc", frames=FRAMES, **made)
    yield sample(5, JAVA, event="disk", value=4096)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return import_samples(tmp_path_factory.mktemp("jfr") / "store", samples())


@pytest.fixture(scope="module")
def exported(store):
    store.query("export", "-o", store.path.with_suffix(".jfr"))
    return store.path.with_suffix(".jfr")


def jdk_events(path, kind, release=None):
    command = [
        jdk_home(release) / "bin/jfr",
        "print",
        "--json",
        "--stack-depth",
        99,
        "--events",
        kind,
    ]
    return [
        event["values"] for event in json.loads(run([*command, path]).stdout)["recording"]["events"]
    ]


def converted(path, *flags):
    output = path.with_name(f"{os.getpid()}.collapsed")
    run(
        [
            jdk_home() / "bin/java",
            "-jar",
            maven_jar(*JFR_CONVERTER),
            *flags,
            "-o",
            "collapsed",
            path,
            output,
        ]
    )
    lines = [line.rpartition(" ") for line in output.read_text().splitlines()]
    return {stack: int(value) for stack, _, value in lines}


@pytest.mark.parametrize("release", [8, 25])
def test_the_jdk_reads_threads_times_lines_and_types(exported, release):
    events = jdk_events(exported, "jdk.ExecutionSample", release)
    threads = Counter(
        (e["sampledThread"]["javaName"], e["sampledThread"]["osThreadId"]) for e in events
    )
    assert threads == {("web", 10): 100, (MARKUP, 21): 100}
    last = [event for event in events if event["sampledThread"]["osThreadId"] == 10][-1]
    assert last["startTime"].startswith("2026-12-24T14:00:01.98")
    frames = [
        (
            frame["method"]["type"]["name"],
            frame["method"]["name"],
            frame["lineNumber"],
            frame["type"],
        )
        for frame in last["stackTrace"]["frames"]
    ]
    assert frames == [
        ("java/util/HashMap", "get", 12, "Inlined"),
        ("shop/Cart", "total", 11, "JIT compiled"),
        ("shop/Main", "main", 10, "Interpreted"),
    ]
    text = run([jdk_home(release) / "bin/jfr", "print", exported]).stdout
    assert text.count("duration = 2.5") == 10 and text.count("objectClass = int[][]") == 10
    assert "shop.Cart.total() line: 11" in text


def test_mission_control_gives_our_totals(exported):
    jars = [compile_java("tools/JmcTotals.java"), *(maven_jar(*jar) for jar in JMC_PARSER)]
    result = run([jdk_home() / "bin/java", "-cp", ":".join(map(str, jars)), "JmcTotals", exported])
    assert result.stderr == "" and printed_amounts(result.stdout) == {
        "jdk.ExecutionSample:get": 100,
        "jdk.ExecutionSample:do_syscall_64": 100,
        "jdk.JavaMonitorEnter:get": 10,
        "jdk.ObjectAllocationInNewTLAB:get": 30,
        "profiler.WallClockSample:get": 110,
        "profiler.WallClockSample:do_syscall_64": 100,
    }


def test_the_converter_gives_our_totals(exported):
    java = "shop/Main.main_[0];shop/Cart.total_[j];java/util/HashMap.get_[i]"
    assert converted(exported, "--cpu") == {java: 100, "main;ns::work;do_syscall_64_[k]": 100}
    assert converted(exported, "--wall")[java] == 100 * PERIOD // 10**6 + 25
    assert converted(exported, "--lock", "--total") == {java: 25_000_000}
    classes = {
        stack.split(";")[-1]: size
        for stack, size in converted(exported, "--alloc", "--total").items()
    }
    assert classes == dict.fromkeys(["int[][]_[i]", "shop.Cart[]_[i]", "shop.Cart_[i]"], 40960)


def test_a_large_export_has_several_chunks(tmp_path):
    names = [f"shop.Work.{'x' * 900}{number}" for number in range(20_000)]
    store = import_samples(
        tmp_path / "store", (sample(i, [n], frames=FRAMES[:1]) for i, n in enumerate(names))
    )
    store.query("export", "-o", tmp_path / "large.jfr")
    assert "Chunks: 2" in run([jdk_home() / "bin/jfr", "summary", tmp_path / "large.jfr"]).stdout
    text = run([jdk_home() / "bin/jfr", "print", tmp_path / "large.jfr"]).stdout
    assert [line.split("(")[0].strip() for line in text.splitlines() if "line:" in line] == names


def test_other_events_are_refused(store, tmp_path):
    result = store.query("export", "-e", "disk", "-o", tmp_path / "disk.jfr", status=None)
    assert result.returncode and "JFR holds only" in result.stderr and not list(tmp_path.iterdir())


def test_record_writes_jfr(tmp_path):
    require_root()
    retroprof("record", "-o", tmp_path / "chain.jfr", "--", compile_c("chain.c"), 300)
    stacks = converted(tmp_path / "chain.jfr")
    assert max(stacks, key=stacks.get).endswith("main;chain_outer;chain_middle;chain_leaf")
    assert sum(stacks.values()) == len(jdk_events(tmp_path / "chain.jfr", "jdk.ExecutionSample"))
