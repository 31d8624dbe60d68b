"""Thinned history, sums and estimates, as the command and the page show them."""

import json
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support import ROOT, Daemon, Profile, wait_for
from support.page import frame_at, open_saved, visit
from support.shop import PERIOD, START, import_samples, sample, stamp
from support.web import serve, settle

pytest_plugins = ["support.page_fixtures"]

FIXTURE = ROOT / "tests/fixtures/format-1-subsets"
SECONDS = 10
UNKNOWN_TID = 2**32 - 1


def busy(offset, chance):
    lines = [{"kind": "native", "file": "a.c", "line": chance.randint(1, 99)} for _ in range(8)]
    stack = ["main", *(f"f{chance.randrange(9)}" for _ in range(7))]
    tid = 10 + offset % 3
    return sample(offset, stack, frames=lines, tid=tid, thread=f"web-{tid}")


def identity(one):
    return json.dumps([one["time"], one["thread"], one["stack"], one.get("frames")])


def test_thinned_history_has_whole_samples_and_exact_seconds(tmp_path, cgroup):
    chance = random.Random(3)
    for minute in range(3):  # one segment alone would leave no room for its rewrite
        samples = [busy(minute * 60_000 + i, chance) for i in range(0, SECONDS * 1000, 4)]
        blip = sample(minute * 60_000 + 4321, ["backup"], pid=11, tid=11, process="cron")
        store = import_samples(tmp_path / "store", [*samples, blip])
    first = ["--until", stamp(SECONDS * 1000)]
    part = ["--since", stamp(2000), "--until", stamp(5000)]
    recorded = set(map(identity, store.samples(*first)))
    exact = [store.json("top", *first), store.json("top", "--by", "app", *part)]
    cap = store.json("status")["store"]["size"] * 7 // 4
    with Daemon(store.path, cgroup, "--max-size", cap, "--max-age", "9999d"):
        wait_for(lambda: store.json("status")["store"]["thinned_segments"], "thinning")

    thinned = [store.json("top", *first), store.json("top", "--by", "app", *part)]
    assert [report["rows"] for report in thinned] == [report["rows"] for report in exact]
    assert thinned[1]["window"]["since"] == stamp(2000) and "margin" not in thinned[1]
    kept = store.samples(*first)
    assert set(map(identity, kept)) < recorded and len(kept) < len(recorded) / 12
    assert sum(one.get("merged", 1) for one in kept) == len(recorded)
    assert ["backup"] in [one["stack"] for one in kept]

    threads = store.json("top", "--by", "thread", "--app", "shop", *first)
    assert any("estimate" in warning for warning in threads["warnings"])
    assert all(abs(row["self_share"] - 1 / 3) < 2 * threads["margin"] for row in threads["rows"])
    trace = store.query("export", "-o", tmp_path / "a.pftrace", *first)
    assert "samples are left out, as thinning has merged them" in trace.stderr


def test_the_fixture_of_subsets_reads_alike_with_and_without_its_sum(tmp_path):
    store = Profile(Path(shutil.copytree(FIXTURE / "store", tmp_path / "store")))
    expected = [json.loads(line) for line in (FIXTURE / "store.jsonl").read_text().splitlines()]
    known = {key for one in expected for key in one}  # later releases may export more
    found = [{key: s[key] for key in known & s.keys()} for s in store.samples("--event", "*")]
    assert found == expected

    def reports():
        return [store.json(*flags) for flags in (["top"], ["top", "--by", "app", "-e", "disk"])]

    summed = reports()
    [sum_file] = store.path.glob("*.sum")
    sum_file.write_bytes(sum_file.read_bytes()[:-1])
    for report, before in zip(reports(), summed, strict=True):
        [warning] = set(report["warnings"]) - set(before["warnings"])
        assert warning.startswith(f"{sum_file} is damaged") and report["rows"] == before["rows"]
    sum_file.unlink()
    assert reports() == summed


def test_the_daemon_sums_old_and_new_segments_and_makes_a_deleted_sum_again(tmp_path, cgroup):
    store = Profile(Path(shutil.copytree(ROOT / "tests/fixtures/format-1/store", tmp_path / "s")))
    max(store.path.iterdir()).unlink()  # a journal, which the daemon would seal
    for minute in range(8):
        heavy = {"merged": 200_000, "value": 200_000 * PERIOD}
        import_samples(store.path, [sample(minute * 60_000, ["main", f"step{minute}"], **heavy)])
    window = ["--until", stamp(600_000)]
    before = [store.json(verb, *window)["rows"] for verb in ["top", "tree"]]
    with Daemon(store.path, cgroup, "--max-age", "9999d"):
        for _ in range(2):
            wait_for(lambda: list(store.path.glob("*.sum")), "a sum")
            assert [store.json(verb, *window)["rows"] for verb in ["top", "tree"]] == before
            next(store.path.glob("*.sum")).unlink()


@pytest.fixture(scope="module")
def vast(tmp_path_factory):
    """One line stands for ten million samples, beside which the others are light."""
    chance = random.Random(1)
    light = [sample(at, ["main", "work", f"f{chance.randrange(500)}"]) for at in range(1000)]
    bulk = sample(0, ["main", "bulk"], merged=10**7, value=10**7 * PERIOD, tid=UNKNOWN_TID)
    folder = tmp_path_factory.mktemp("vast")
    return import_samples(folder / "store", [bulk, *light, sample(1000, ["main"])]), light


def test_an_estimate_says_so_and_exact_reads_everything(vast):
    store, light = vast
    truth = Counter(("shop", *one["stack"]) for one in light)
    estimate, exact = store.folded(), store.folded("--exact")
    assert {stack: count for stack, count in exact.items() if "work" in stack} == truth
    assert estimate.keys() < exact.keys() and estimate.total() == exact.total()
    assert store.folded("--through", "work", "--through", "main") == truth
    for verb in [["tree"], ["calls", "work"]]:
        report = store.json(*verb)
        assert 0 < report["margin"] < 0.002 and "--exact reads them all" in report["warnings"][0]
        assert store.json(*verb, "--exact")["warnings"] == []
    assert store.json("top")["warnings"] == []


def test_a_diff_says_which_side_is_an_estimate(vast):
    many, few = stamp(0), stamp(1000)
    with serve("--store", vast[0].path) as server:

        def estimates(present, base, **more):
            flame = server.ask(
                "flame", since=present, until="+1s", base_since=base, base_until="+1s", **more
            )
            return ["margin" in flame, "margin" in flame["base"]]

        assert estimates(many, few) == [True, False]
        assert estimates(few, many) == [False, True]
        assert estimates(many, many, exact="true") == [False, False]


def test_a_query_past_its_time_says_how_to_narrow_it(vast):
    result = vast[0].query("tree", "--timeout", "1ns", status=1)
    assert "select less with --since, --until or --unit, or raise --timeout" in result.stderr


@pytest.fixture(scope="module")
def bushy(tmp_path_factory):
    """Half of the time is in so many stacks that a graph lacks their ends: needle() in a fifth."""
    choose = random.Random(1).choices
    stacks = [
        ["main", "bush", f"twig{at % 10}", *map(str, choose(range(99), k=110))]
        for at in range(2000)
    ]
    samples = [sample(at, [*s, "hay" if at % 5 else "needle"]) for at, s in enumerate(stacks)]
    trunk = sample(0, ["main", "trunk"], value=2000 * PERIOD)
    return import_samples(tmp_path_factory.mktemp("bushy") / "store", [*samples, trunk])


def test_the_page_asks_again_for_a_search_and_a_zoom(page, bushy):
    with serve("--store", bushy.path) as server:
        visit(page, server, START, START + 2000, "search=needle")
        expect(page.locator(".flame footer")).to_contain_text("is [pruned]")
        expect(page.locator(".matched")).to_have_text("10.0% matched")

        expect(frame_at(page, 4, 0.02, click=True)).to_contain_text("twig0")
        settle(page)
        expect(page.locator(".flame footer")).to_contain_text("zoom: every sample")
        expect(page.locator(".flame footer")).not_to_contain_text("[pruned]")
        expect(frame_at(page, 4)).to_contain_text("twig0Total 4 s (5.0%)")
        expect(frame_at(page, 3)).to_contain_text("bushTotal 40 s (50.0%)")


def test_a_search_counts_the_levels_too(bushy):
    with serve("--store", bushy.path) as server:
        answer = server.ask("search", search="^sho", by="app")
    assert answer["regex"] and answer["matched"] == answer["total"]


def test_a_saved_page_that_lacks_frames_inverts_rightly(page, bushy, tmp_path):
    bushy.query("flame", "--by", "none", "-o", tmp_path / "graph.html")
    open_saved(page, tmp_path / "graph.html", "search=needle")
    expect(page.locator(".matched")).to_have_text("at least 0.0% matched")
    open_saved(page, tmp_path / "graph.html", "inverted=1")
    expect(frame_at(page, 1, 0.95)).to_contain_text("needleTotal at least 8 s (10.0%)")
