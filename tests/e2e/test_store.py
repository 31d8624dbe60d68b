"""What a store still tells after kill -9, or in an earlier format."""

import json
import random
import shutil
import time
from collections import Counter
from pathlib import Path

import pytest

from support import ROOT, Daemon, Profile, compile_c, cpu_at, wait_for
from support.shop import import_samples, sample

FIXTURES = ROOT / "tests/fixtures/format-1"


def canonical(samples):
    return sorted(json.dumps(one, sort_keys=True) for one in samples)


def test_what_a_query_saw_survives_kill_9_at_random_moments(tmp_path, cgroup):
    moments = random.Random(5)
    store = Profile(tmp_path / "store")
    seen = []
    with cgroup.background([compile_c("chain.c"), 600000]):
        for life in range(6):
            # A daemon starts by sealing the last journal, so early kills fall into that.
            with Daemon(store.path, cgroup, *cpu_at(199)) as daemon:
                if life % 3 == 0:
                    known = len(seen)
                    wait_for(lambda known=known: len(store.samples()) > known, "a flush")
                time.sleep(moments.uniform(0, 0.3) ** 2)
                seen = store.samples()
                daemon.kill()
            assert set(canonical(seen)) <= set(canonical(store.samples()))
            store.query("verify")

    survivors = canonical(store.samples())
    with Daemon(store.path, cgroup):
        pass
    store.query("verify")
    assert canonical(store.samples()) == survivors
    assert any("chain_leaf" in one["stack"] for one in seen)


@pytest.mark.parametrize("name", ["store", "snapshot.rprof"])
def test_format_1_reads_as_it_was_written(name):
    fixture = Profile(FIXTURES / name)
    lines = (FIXTURES / f"{fixture.path.stem}.jsonl").read_text().splitlines()
    expected = [json.loads(line) for line in lines]
    fixture.query("verify")
    known = {key for one in expected for key in one}  # later releases may export more
    found = [{key: s[key] for key in known & s.keys()} for s in fixture.samples("--event", "*")]
    assert canonical(found) == canonical(expected)


def test_totals_of_format_1_give_what_its_samples_give():
    store = Profile(FIXTURES / "store")
    requests = store.samples("--event", "disk")
    [row] = store.json("top", "--event", "disk", "--by", "event")["rows"]
    assert row["total"] == sum(one["value"] for one in requests)
    assert row["count"] == sum(one.get("count", 0) for one in requests)


def dense_samples():
    """What dense.rprof was imported from: enough for the format's rarer codes and all totals."""
    for i in range(6000):
        mixed = i * i * 2654435761 >> 7
        callee = f"callee{mixed % 40}" if i % 8 == 0 else "hot"
        caller = f"caller{mixed % 5}" if i % 1000 else "rare"
        stack = ["main", caller, "dispatch", callee][: 4 - (i % 31 == 0)]
        who = {"pid": 10 + i % 2, "tid": 100 + i % 300, "cpu": i % 3, "pod": "shop-0"}
        took = {"value": mixed % 90 * 10**9 + 1, "duration": mixed % 90 * 10**9 + 1}
        kind = {
            1: {"event": "off-cpu", "labels": {"state": "sleeping"}} | took,
            2: {"event": "disk", "value": 4096 * (i % 7), "count": 1 + i % 3, "duration": 1000 + i},
        }
        yield sample(i * 30, stack, **who, **kind.get(i % 25, {}))


@pytest.mark.parametrize("event", ["cpu", "off-cpu", "disk"])
def test_a_dense_segment_of_format_1_gives_its_samples_and_their_totals(event):
    fixture = Profile(FIXTURES / "dense.rprof")
    expected = [one for one in dense_samples() if one["event"] == event]
    found = [{key: one[key] for key in expected[0]} for one in fixture.samples("--event", event)]
    assert canonical(found) == canonical(expected)

    by_stack, by_leaf = Counter(), Counter()
    for one in expected:
        by_stack["shop", *one["stack"]] += 1 if event == "cpu" else one["value"]
        by_leaf[one["stack"][-1]] += one["value"]
    assert fixture.folded("--event", event) == by_stack
    functions = fixture.json("top", "--event", event)["rows"]
    assert Counter({row["function"]: row["self"] for row in functions}) == by_leaf

    # Selecting by thread makes a query read the samples in place of the totals by minute.
    for verb, *flags in [["top", "--by", "pid"], ["timeline", "--step", "1min"]]:
        rows = fixture.json(verb, *flags, "--event", event)["rows"]
        assert rows == fixture.json(verb, *flags, "--event", event, "--thread", "*")["rows"]


def test_a_query_says_what_thinning_cost_it():
    store = Profile(FIXTURES / "store")
    instant = ["--since", "@1700000001", "--until", "+1ms"]
    report = store.json("top", *instant)
    window = report["window"]
    assert window["since"] < "2023-11-14T22:13:21.000Z" < window["until"]
    assert window["resolution"] > 10**9 and report["samples"] > 1
    assert "thinned data, whose resolution is 1.84s" in store.query("top", *instant).stderr
    assert "thinned data up to" in store.query("top", "--by", "thread").stderr
    assert "thinned" not in store.query("top", "--by", "thread", "--since", "@1700003600").stderr


def test_a_snapshot_passes_on_that_its_store_was_thinned_or_damaged(tmp_path):
    store = Profile(Path(shutil.copytree(FIXTURES / "store", tmp_path / "store")))
    snapshot = Profile(tmp_path / "snapshot.rprof")
    store.query("snapshot", "-o", snapshot.path)
    warnings = snapshot.query("top", "--since", "@1700000001", "--until", "+1ms").stderr
    assert "made from thinned data" in warnings and "damaged" not in warnings

    sealed = sorted(store.path.iterdir())[1]
    sealed.write_bytes(sealed.read_bytes()[:-100])
    store.query("snapshot", "--since", "@1700003600", "-o", snapshot.path)
    warnings = snapshot.query("top").stderr
    assert "made from a damaged store" in warnings and "thinned" not in warnings


def test_status_projects_the_days_that_fit_in_half_the_cap(tmp_path):
    fixture = Profile(FIXTURES / "store")
    assert fixture.json("status")["store"]["days_that_fit"] is None
    assert "too early to tell" in fixture.query("status").stdout

    # Two hours with a gap between them, and the recorder's cap from its latest journal.
    for hour in [0, 5]:
        ends = [sample((hour + end) * 3_600_000, ["main"]) for end in [0, 1]]
        store = import_samples(tmp_path / "store", ends)
    shutil.copy(max(fixture.path.iterdir()), store.path)
    status = store.json("status")["store"]
    days = status["max_size"] / 2 / status["size"] * 2 / 24
    assert status["days_that_fit"] == pytest.approx(days, rel=0.01)
    text = store.query("status").stdout
    assert f"{status['days_that_fit']:.1f} days in full" in text
    assert days * 86400 * 10**9 > status["max_age"] and "but max-age keeps only the last" in text


def test_tables_stay_exact_where_a_tree_is_too_large_to_hold_at_once(tmp_path):
    stacks = [[f"root{i}", *["step"] * 4000, f"leaf{i % 3}"] for i in range(420)]
    stacks[-1][0] = "root?"  # a glob until it is met
    samples = [sample(i, stack, pid=10 + i % 2) for i, stack in enumerate(stacks)]
    store = import_samples(tmp_path / "store", samples)

    tree = store.json("tree", "--depth", 2, "--by", "none", "--min", "0.2")
    assert tree["warnings"] == [] and [row["self"] for row in tree["rows"]] == [0] * 2 * 420
    assert store.json("tree", "--by", "none", "--min", "0.3")["rows"] == []

    report = store.json("top", "--by", "pid,function")
    found = {(row["pid"], row["function"]): (row["self"], row["total"]) for row in report["rows"]}
    sixth = report["total"] // 6
    assert report["warnings"] == [] and len(found) == 420 + 2 * 4
    for pid in {pid for pid, _ in found}:
        assert found[pid, "step"] == (0, 3 * sixth)
        assert [found[pid, f"leaf{i}"] for i in range(3)] == [(sixth, sixth)] * 3

    def calls(function):
        rows = store.json("calls", function)["rows"]
        return {(row["relation"], row["function"]): row["total"] for row in rows if row["total"]}

    assert calls("leaf0") == dict.fromkeys(
        [("caller", "step"), ("total", "leaf0"), ("self", "leaf0")], 2 * sixth
    )
    assert calls("root?") == dict.fromkeys([("total", "root?"), ("callee", "step")], sixth // 70)
