"""A report says what its figures lack: damaged data, lost samples, and events that were off."""

import gzip
import json
import shutil
from datetime import datetime
from pathlib import Path

import pytest

from support import ROOT, Daemon, Profile, compile_c, record
from support.overflow import FREQUENCY, overflow_ring
from support.programs import window
from support.shop import import_samples, sample, stamp

SECOND = 10**9
FIXTURE_STORE = ROOT / "tests/fixtures/format-1/store"


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def warning_about(words, report):
    (warning,) = (warning for warning in report["warnings"] if words in warning)
    return warning


def snapshot_of(store, path, *selection):
    store.query("snapshot", "-o", path, *selection)
    return Profile(path)


def busy(since, until, **fields):
    return [sample(offset, ["main"], **fields) for offset in range(since, until, 20)]


def wait(since, until, **fields):
    length = (until - since) * 10**6
    return sample(since, ["main"], event="off-cpu", value=length, duration=length, **fields)


def test_ps_and_snapshot_tell_of_damaged_lives(tmp_path):
    store = Profile(Path(shutil.copytree(FIXTURE_STORE, tmp_path / "store")))
    whole = store.json("ps")["rows"]
    changed = 0
    for path in sorted(store.path.iterdir()):
        # Lives are a sealed segment's last part.
        intact = path.read_bytes()
        path.write_bytes(intact[:-1] + bytes([intact[-1] ^ 1]))
        report = store.json("ps")
        if report["rows"] != whole:
            changed += 1
            assert str(path) in warning_about("is damaged", report)
            saved = snapshot_of(store, tmp_path / "saved.rprof")
            assert warning_about("made from a damaged store", saved.json("ps"))
        path.write_bytes(intact)
    assert changed > 0


@pytest.mark.parametrize("verb", ["top", "tree", "timeline", "ps", "diff"])
def test_wall_without_off_cpu_says_so(shop, verb):
    warning = shop.json(verb, "--event", "wall")["warnings"][0]
    assert "'off-cpu' was not recorded in this window, so wall is only cpu" in warning
    assert "retroprof.conf" in warning and "record -e wall" in warning


def test_files_and_exports_say_so_too(shop, tmp_path):
    for verb, name in ("flame", "wall.svg"), ("export", "wall.folded"), ("snapshot", "wall.rprof"):
        result = shop.query(verb, "--event", "wall", "-o", tmp_path / name)
        assert "'off-cpu' was not recorded" in result.stderr
    assert "was not recorded" in (tmp_path / "wall.svg").read_text()
    shop.query("export", "--event", "wall", "-o", tmp_path / "wall.pprof")
    assert b"was not recorded" in gzip.decompress((tmp_path / "wall.pprof").read_bytes())


def test_an_event_that_the_store_never_had(shop):
    assert "record -e alloc" in warning_about("'alloc'", shop.json("top", "--event", "alloc"))
    assert "retroprof heap" in warning_about("'heap'", shop.json("top", "--event", "heap"))
    assert shop.json("top", "--event", "disk", "--since", stamp(9_000))["events_off"] == []


def test_an_event_that_was_off_for_part_of_the_window(tmp_path):
    import_samples(tmp_path / "store", busy(0, 10_000))
    store = import_samples(tmp_path / "store", [*busy(10_000, 20_000), wait(10_000, 20_000)])
    for source in store, snapshot_of(store, tmp_path / "saved.rprof"):
        report = source.json("top", "--event", "wall")
        assert report["events_off"] == [
            {"event": "off-cpu", "since": stamp(0), "until": stamp(9_981)}
        ]
        assert "in this window" not in warning_about("'off-cpu' was not recorded", report)
        assert source.json("top", "--event", "wall", "--since", stamp(10_000))["warnings"] == []

        # One thread waited all the time that waits were recorded.
        assert "(1.00 threads)" in source.query("top", "--event", "off-cpu").stdout
        steps = source.json("timeline", "--event", "off-cpu", "--step", "10s")["rows"]
        assert [step["value"] for step in steps] == [None, 10 * SECOND]


def test_an_event_that_one_host_lacks(tmp_path):
    import_samples(tmp_path / "store", [*busy(0, 5_000, host="a"), wait(0, 5_000, host="a")])
    store = import_samples(tmp_path / "store", busy(0, 5_000, host="b"))
    assert "on b " in warning_about("'off-cpu'", store.json("top", "--event", "wall"))
    assert store.json("top", "--event", "wall", "--host", "a")["warnings"] == []


def test_a_snapshot_of_one_event_lacks_the_others(tmp_path):
    store = import_samples(tmp_path / "store", [*busy(0, 5_000), wait(0, 5_000)])
    saved = snapshot_of(store, tmp_path / "cpu.rprof", "--event", "cpu")
    assert warning_about("'off-cpu' was not recorded", saved.json("top", "--event", "wall"))


def test_a_snapshot_says_that_it_left_out_thinned_data(tmp_path):
    saved = snapshot_of(Profile(FIXTURE_STORE), tmp_path / "saved.rprof", "--thread", "*")
    assert warning_about("leaves out thinned data", saved.json("top"))


def test_thinned_time_that_is_left_out_is_not_idle():
    span = ["--since", "@1700000000", "--until", "@1700007200", "--step", "1s", "--thread", "*"]
    assert Profile(FIXTURE_STORE).json("timeline", *span)["rows"][1]["value"] is None


def test_match_says_that_it_cannot_see_pruned_frames(tmp_path):
    pruned = sample(0, ["main", "[pruned]"], frames=[{}, {"kind": "marker"}])
    store = import_samples(tmp_path / "store", [sample(0, ["main", "parse"]), pruned])
    for flag in "--match", "--exclude":
        assert "up to 20" in warning_about("cannot see", store.json("top", flag, "parse"))
    assert not any(
        "cannot see" in text for text in store.json("top", "--match", "main")["warnings"]
    )


def test_a_recording_tells_a_quiet_event_from_one_that_was_off(tmp_path):
    recording = record(tmp_path, [compile_c("chain.c"), 20], "-e", "cpu,lock")
    quiet = recording.json("top", "--event", "lock", "--app", "nobody")
    assert quiet["events_off"] == [] and quiet["window"]["rate_time"] > 0
    off = recording.json("top", "--event", "disk")
    assert "'disk' was not recorded in this window" in warning_about("'disk'", off)


def test_seconds_in_which_the_ring_overflowed_are_lost_and_not_idle(tmp_path, cgroup):
    with Daemon(tmp_path / "store", cgroup, "--frequency", FREQUENCY) as daemon:
        calm_until, since, until = overflow_ring(daemon, cgroup)
        journal = Profile(Path(shutil.copytree(daemon.path, tmp_path / "journal")))

    lost = daemon.json("status")["quality"]["lost_samples"]
    full = [*window(since, until), "--step", "100ms"]
    saved = snapshot_of(daemon, tmp_path / "saved.rprof", *window(calm_until - 1, until))
    for store in journal, daemon, saved:
        steps = store.json("timeline", *window(calm_until - 1, until), "--step", "100ms")["rows"]
        late = [step for step in steps if seconds(step["time"]) >= since]
        assert late and all(step["value"] != 0 and step["lost"] for step in late)
        assert not any(step["lost"] for step in steps if seconds(step["until"]) < calm_until - 0.01)
        report = store.json("timeline", *full)
        assert 0 < sum(loss["samples"] for loss in report["losses"]) <= lost
        assert warning_about("samples were lost", report)
        assert store.json("top", "--until", f"@{calm_until - 0.01:.3f}")["losses"] == []
    assert " lost" in daemon.query("timeline").stdout

    both = json.loads(daemon.query("status", "--json", "--store", saved.path).stdout)
    assert both["tallies"] == daemon.json("status")["tallies"]
