"""`explain` on made-up histories, in which what happened is known, and on a real recording."""

import shlex
from collections.abc import Callable
from pathlib import Path

import pytest

from support import Cgroup, Daemon, Profile, retroprof
from support.histories import (
    DAY,
    HOUR,
    MINUTE,
    START,
    History,
    seconds_of,
    wandering,
    wandering_day,
)

LENGTH = 30 * MINUTE
BEGIN, END = 14 * MINUTE + 2, 14 * MINUTE + 42
USUAL = ["main", "serve", "render"]
SIGNUP = ["main", "serve", "signup", "validate_email"]


def host(seconds: int = LENGTH, **fields: object) -> History:
    history = History()
    history.work("api", USUAL, 0, seconds, 0.2, **fields)
    history.work("db", ["main", "query"], 0, seconds, 0.3, **fields)
    return history


def findings(store: Profile, *flags: object) -> list[dict]:
    return [row for row in store.json("explain", *flags)["rows"] if not row["routine"]]


def only_finding(store: Profile, *flags: object) -> dict:
    [finding] = findings(store, *flags)
    return finding


def pick(row: dict, *keys: str) -> tuple:
    return tuple(row[key] for key in keys)


def span_of(row: dict) -> tuple[float, float]:
    return seconds_of(row["since"]) - START, seconds_of(row["until"]) - START


def follow(row: dict) -> str:
    """What the finding's command prints."""
    return retroprof(*shlex.split(row["command"])[1:]).stdout


@pytest.fixture(scope="module")
def burst(tmp_path_factory: pytest.TempPathFactory) -> Profile:
    history = host()
    history.work("api", SIGNUP, BEGIN, END, 1.5)
    return history.store(tmp_path_factory.mktemp("burst") / "a store")


@pytest.mark.parametrize("offset", [None, -300, 300])
def test_a_burst_is_traced_to_its_function(burst: Profile, offset: int | None) -> None:
    flags = [] if offset is None else ["--around", f"@{START + BEGIN + offset}"]
    finding = only_finding(burst, *flags)
    assert pick(finding, "kind", "event", "unit", "app") == ("rise", "cpu", "api.service", "api")
    assert finding["function"] == "validate_email"
    assert span_of(finding) == pytest.approx((BEGIN, END), abs=2)
    assert pick(finding, "base", "value") == pytest.approx((0.2e9, 1.7e9), rel=0.2)


def test_the_note_reads_the_same_each_time_and_its_command_works(burst: Profile) -> None:
    note = burst.query("explain").stdout
    assert "api.service used 1." in note and "is in validate_email, called from signup." in note
    assert all(len(line) <= 80 for line in note.splitlines() if "retroprof diff" not in line)
    assert burst.query("explain").stdout == note
    evidence = follow(only_finding(burst)).splitlines()
    assert "validate_email" in next(line for line in evidence if "%" in line or "new" in line)


def test_selectors_choose_findings(burst: Profile) -> None:
    assert len(findings(burst, "--unit", "api")) == 1
    assert findings(burst, "--unit", "db") == findings(burst, "--until", f"@{START + 60}") == []
    assert (
        "nothing that the selectors name" in burst.query("explain", "--app", "x", status=2).stderr
    )
    assert "whole programs" in burst.query("explain", "--thread", "api", status=2).stderr
    assert "expected 1 to 100" in burst.query("explain", "--limit", 0, status=2).stderr


def step(history: History) -> None:
    history.work("api", SIGNUP, BEGIN, LENGTH, 0.5)


def new_program(history: History) -> None:
    history.work("miner", ["main", "hash"], BEGIN, END, 2)


def stopped_work(history: History) -> None:
    history.work("mailer", ["main", "send"], 0, BEGIN, 1)


def convoy(history: History) -> None:
    history.wait("api", "lock", (BEGIN, END), 8, stack=["main", "serve", "post"])
    sleeping = {"stack": ["main", "serve", "post"], "labels": {"state": "sleeping"}}
    history.wait("api", "off-cpu", (BEGIN, END), 8, **sleeping)


def leak(history: History) -> None:
    history.gauge("api", "process.memory.resident", 0, LENGTH, lambda at: 1e8 + at * 2e5)
    history.emit("api", "growth", (0, LENGTH), 2e5, 1e6, stack=["main", "serve", "remember"])


def kill(history: History) -> None:
    history.add("db", BEGIN, "mark", 1, labels={"kind": "oom-kill"})


def counter(service: str, event: str, rate: float) -> Callable[[History], None]:
    def count(history: History) -> None:
        for second in range(BEGIN, END, 5):
            history.add(service, second, event, 5e9 * rate, duration=5 * 10**9)

    return count


@pytest.mark.parametrize(
    ("happen", "expected"),
    [
        (step, ("rise", "cpu", "api", "validate_email", True)),
        (new_program, ("new", "cpu", "miner", "hash", False)),
        (stopped_work, ("fall", "cpu", "mailer", "send", True)),
        (convoy, ("rise", "lock", "api", "post", False)),
        (leak, ("growth", "process.memory.resident", "api", "remember", True)),
        (kill, ("oom-kill", "mark", "db", None, False)),
        (counter("db", "jvm.gc.pause", 0.4), ("rise", "jvm.gc.pause", "db", None, False)),
        (
            counter("db", "cgroup.cpu.throttled", 0.5),
            ("throttled", "cgroup.cpu.throttled", "db", None, False),
        ),
    ],
)
def test_each_kind_is_one_finding(
    tmp_path: Path, happen: Callable[[History], None], expected: tuple
) -> None:
    history = host()
    happen(history)
    finding = only_finding(history.store(tmp_path / "store"))
    assert pick(finding, "kind", "event", "app", "function", "ongoing") == expected
    assert follow(finding)


def test_a_victim_is_told_from_the_neighbour_that_starved_it(tmp_path: Path) -> None:
    history = host()
    history.work("batch", ["main", "crunch"], BEGIN, END, 2)
    history.wait("api", "off-cpu", (BEGIN, END), 20, stack=USUAL, labels={"state": "runnable"})
    finding = only_finding(history.store(tmp_path / "store"), "--unit", "api")
    assert finding["unit"] == "batch.service"
    assert any("held up a neighbour: api.service" in line for line in finding["details"])


def test_workers_that_wait_elsewhere_than_usual(tmp_path: Path) -> None:
    history, sleeping = host(), {"state": "sleeping"}
    for span, function in [((0, BEGIN), "next"), ((BEGIN, END), "pay"), ((END, LENGTH), "next")]:
        history.wait("api", "off-cpu", span, 2, stack=["main", function], labels=sleeping)
    assert only_finding(history.store(tmp_path / "store"))["function"] == "pay"


def test_a_full_heap_and_its_collections_are_one_finding(tmp_path: Path) -> None:
    history = host()
    history.gauge(
        "db", "jvm.heap.used", 0, LENGTH, lambda at: 1e6 * min(at, BEGIN) - at % 20 * 2e6 + 1e8
    )
    counter("db", "jvm.gc.pause", 0.4)(history)
    finding = only_finding(history.store(tmp_path / "store"))
    assert pick(finding, "kind", "event") == ("growth", "jvm.heap.used")
    assert "garbage collection" in finding["details"][-1]


def test_a_job_that_recurs_is_routine(tmp_path: Path) -> None:
    history = host()
    for start in range(100, LENGTH, 5 * MINUTE):
        history.work("cron", ["main", "rotate"], start, start + 30, 1.5)
    store = history.store(tmp_path / "store")
    assert [pick(row, "app", "routine") for row in store.json("explain")["rows"]] == [
        ("cron", True)
    ]
    assert (
        "Nothing stands out.\nRoutine, and shown with --all: cron" in store.query("explain").stdout
    )
    assert "is in rotate" in store.query("explain", "--all").stdout


def test_the_same_hour_of_earlier_days_tells_what_is_routine(tmp_path: Path) -> None:
    history = History()
    for day in (0, DAY, 2 * DAY):
        history.work("api", USUAL, day, day + LENGTH, 0.2)
        history.work("backup", ["main", "copy"], day + BEGIN, day + END, 2)
        store = history.store(tmp_path / "store")
    assert findings(store, "--around", f"@{START + 2 * DAY + BEGIN}") == []
    assert only_finding(store, "--around", f"@{START + BEGIN}")["app"] == "backup"


def test_a_gap_and_a_new_frequency_are_no_findings(tmp_path: Path) -> None:
    history = History()
    for since, until, frequency in [(0, 600, 5), (900, 1500, 5), (1500, 1800, 19)]:
        history.work("api", USUAL, since, until, 1, frequency)
        store = history.store(tmp_path / "store")
    assert findings(store) == []
    note = store.query("explain").stdout
    assert "Nothing stands out." in note and "Looked at" in note and "cpu" in note


def test_news_is_not_folded_into_what_is_routine(tmp_path: Path) -> None:
    history = host()
    for start in range(100, LENGTH, 5 * MINUTE):
        history.work("api", ["main", "flush"], start, start + 30, 0.8)
    history.work("api", SIGNUP, BEGIN, END, 1.5)
    history.wait("db", "off-cpu", (1005, 1200), 20, stack=["pay"], labels={"state": "sleeping"})
    for start in (1090, 1220, 1570):
        history.work("db", ["main", "scan"], start, start + 40, 2)
    found = [row["function"] for row in findings(history.store(tmp_path / "store"))]
    assert sorted(found) == ["pay", "scan", "scan", "scan", "validate_email"]


def test_bursts_beside_a_gap_keep_their_own_times(tmp_path: Path) -> None:
    history = History()
    for recorded, busy in [((0, 800), (740, 800)), ((1000, 1800), (1000, 1260))]:
        history.work("api", USUAL, *recorded, 0.2)
        history.work("api", SIGNUP, *busy, 2)
        store = history.store(tmp_path / "store")
    rows = sorted(findings(store), key=span_of)
    assert [row["kind"] for row in rows] == ["rise", "rise"]
    assert [*span_of(rows[0]), *span_of(rows[1])] == pytest.approx([740, 800, 1000, 1260], abs=6)


@pytest.mark.parametrize(
    ("memory", "kinds"),
    [
        (lambda at: 1e8 + 2e8 * (at > 100) + max(0, at - 1200) * 1e6, ["growth"]),
        (lambda at: 1e8 + at * 1e6 * (at < 1500), ["growth"]),
        (lambda at: 1e8 + 5e8 * (at > 600), []),
        (lambda at: 1e8 + at % 400 * 1e6, []),
    ],
    ids=["after a step", "then freed", "a step", "a sawtooth"],
)
def test_what_is_a_leak(tmp_path: Path, memory: Callable[[float], float], kinds: list[str]) -> None:
    history = host()
    history.gauge("api", "process.memory.resident", 0, LENGTH, memory)
    assert [row["kind"] for row in findings(history.store(tmp_path / "store"))] == kinds


def test_a_pod_stays_itself_through_a_restart(tmp_path: Path) -> None:
    history = host()
    for name, span in [("a", (0, 600)), ("b", (600, LENGTH))]:
        cgroup = f"/kubepods.slice/cri-containerd-{name * 64}.scope"
        pod = {"pod": "cart-0", "container_name": "cart", "cgroup": cgroup}
        history.work("cart", USUAL, *span, 0.5, **pod)
    history.work("cart", SIGNUP, BEGIN, END, 2, **pod)
    finding = only_finding(history.store(tmp_path / "store"), "--pod", "cart-0")
    assert pick(finding, "pod", "function") == ("cart-0", "validate_email")
    assert "validate_email" in follow(finding)


def test_a_short_store_says_so(tmp_path: Path) -> None:
    result = host(30).store(tmp_path / "store").query("explain")
    assert "Too little was recorded" in result.stdout and "a baseline takes" in result.stderr


def test_a_burst_in_a_recording_of_two_minutes(tmp_path: Path) -> None:
    history = host(2 * MINUTE)
    history.work("api", SIGNUP, 70, 95, 1.8)
    assert span_of(only_finding(history.store(tmp_path / "store"))) == pytest.approx(
        (70, 95), abs=5
    )


def test_wandering_load_is_no_finding(tmp_path: Path) -> None:
    assert findings(wandering_day(seed=1, seconds=4 * HOUR).store(tmp_path / "store")) == []


def test_one_host_is_told_from_all(tmp_path: Path) -> None:
    stores = []
    for name in ("a", "b", "c"):
        history = host(host=name)
        history.work("api", SIGNUP, BEGIN, END, 1.5, host=name)
        if name == "b":
            history.work("db", ["main", "scan"], 20 * MINUTE, 21 * MINUTE, 1.5, host=name)
        stores += ["--store", history.store(tmp_path / name).path]
    rows = {row["app"]: row for row in findings(Profile(stores[1]), *stores[2:])}
    assert pick(rows["api"], "host", "hosts") == (None, 3)
    assert pick(rows["db"], "host", "hosts") == ("b", 1)
    assert "only on b" in rows["db"]["details"][-1] and "scan" in follow(rows["db"])


def test_names_stay_text(tmp_path: Path) -> None:
    history = host()
    history.work("it's $(a) *\x1b[2J", ["main", "\x1b]0;x\x07"], BEGIN, END, 2)
    store = history.store(tmp_path / "store")
    assert "\x1b" not in store.query("explain").stdout
    assert "\\x1b]0;x" in follow(only_finding(store))


def test_diff_tells_a_change_from_chance(tmp_path: Path) -> None:
    history = host()
    history.work("api", SIGNUP, BEGIN, END, 0.7)
    for index in range(50):
        history.work("api", ["main", f"rare_{index}"], 0, LENGTH, 0.01)
    window = ["--since", f"@{START + BEGIN}", "--until", "+40s"]
    rows = history.store(tmp_path / "store").json("diff", *window, "--limit", 100)["rows"]
    assert [row["function"] for row in rows if row["significant"]] == ["validate_email"]
    assert any((row["growth"] or 0) > 1 and row["noise"] > row["change"] for row in rows)


def test_diff_does_not_take_wandering_load_for_a_change(tmp_path: Path) -> None:
    history = History(seed=3)
    history.work("api", USUAL, 0, 2 * HOUR, wandering(history.chance, 2, 2 * HOUR), frequency=2)
    store = history.store(tmp_path / "store")
    windows = [["--since", f"@{START + at}", "--until", "+5min"] for at in range(300, 7200, 300)]
    assert sum(store.json("diff", *window)["rows"][0]["significant"] for window in windows) <= 1


def test_a_real_crash_loop(daemon: Daemon, cgroup: Cgroup) -> None:
    unit = cgroup.child("broken.service")
    with cgroup.child("steady.service").background(["sh", "-c", "while :; do :; done"]):
        for _ in range(4):
            unit.run(["sh", "-c", "sleep 0.2; exit 3"], status=3)
        daemon.stop()
    finding = only_finding(daemon)
    assert pick(finding, "kind", "unit") == ("crash-loop", "broken.service")
    assert "4 times in a row, last with status 3" in finding["summary"]
    assert "exit 3" in follow(finding)
