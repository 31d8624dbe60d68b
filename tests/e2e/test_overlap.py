"""Stores that hold the same samples count them once. tests/unit/query has the many cases."""

import shutil
from pathlib import Path

from support import ROOT, Daemon, Profile, compile_c, cpu_at
from support.shop import import_samples, sample, shop_samples, stamp

FIXTURE_STORE = ROOT / "tests/fixtures/format-1/store"


def figures(store, *more):
    return [
        store.json(*command.split(), *more)["rows"]
        for command in ("top", "top --by app", "tree", "timeline", "ps", "events")
    ]


def test_two_snapshots_that_overlap_and_a_store_with_its_own(shop, tmp_path):
    early, late = Profile(tmp_path / "early.rprof"), Profile(tmp_path / "late.rprof")
    shop.query("snapshot", "--until", stamp(14_000), "-o", early.path)
    shop.query("snapshot", "--since", stamp(4_000), "-o", late.path)
    assert figures(early, "--store", late.path) == figures(shop)
    assert figures(late, "--store", shop.path) == figures(shop)
    assert len(late.samples("--store", early.path)) == len(shop.samples())


def test_a_copied_store_counts_once(tmp_path):
    store = Profile(FIXTURE_STORE)
    copy = Path(shutil.copytree(FIXTURE_STORE, tmp_path / "copy"))
    assert figures(store, "--store", copy) == figures(store)
    assert store.json("status", "--store", copy)["tallies"] == store.json("status")["tallies"]


def test_two_imports_add_up(shop, tmp_path):
    again = import_samples(tmp_path / "again", shop_samples())
    assert shop.json("top", "--store", again.path)["total"] == 2 * shop.json("top")["total"]


def test_a_copy_of_imports_counts_once(shop, tmp_path):
    copy = shutil.copytree(shop.path, tmp_path / "copy")
    assert figures(shop, "--store", copy) == figures(shop)


def test_samples_that_differ_only_in_their_stacks_stay_apart(tmp_path):
    def saved(store, name, *selection):
        store.query("snapshot", "-o", tmp_path / name, *selection)
        return Profile(tmp_path / name)

    aaa, bbb = ([sample(i, ["main", leaf]) for i in range(0, 900, 20)] for leaf in ("aaa", "bbb"))
    both = import_samples(tmp_path / "both", aaa + bbb)
    only_aaa, only_bbb = saved(both, "a", "--match", "aaa"), saved(both, "b", "--match", "bbb")
    for one, other in [
        (only_aaa, only_bbb),
        (only_bbb, saved(both, "all")),
        (only_aaa, saved(import_samples(tmp_path / "other", bbb), "o")),
    ]:
        merged = one.json("top", "--store", other.path)
        assert (merged["rows"], merged["warnings"]) == (both.json("top")["rows"], [])

    merged = only_aaa.json("top", "--store", saved(both, "k", "--frames", "kernel").path)
    assert merged["total"] == both.json("top")["total"]
    assert any("without their stacks" in warning for warning in merged["warnings"])


def test_two_recordings_of_one_process_are_warned_of(tmp_path, cgroup):
    with (
        Daemon(tmp_path / "slow", cgroup, *cpu_at(499)) as slow,
        Daemon(tmp_path / "fast", cgroup, *cpu_at(999)) as fast,
    ):
        cgroup.run([compile_c("chain.c"), 200])
    warnings = slow.json("top", "--store", fast.path)["warnings"]
    assert any("two recordings sampled the same process" in warning for warning in warnings)
