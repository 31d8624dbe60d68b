"""Reports of waits and the page's thread view, on made-up samples."""

import pytest
from playwright.sync_api import expect

from support.page import drag, point_at, visit
from support.shop import MARKUP, START, import_samples, sample
from support.web import serve, settle

pytest_plugins = ["support.page_fixtures"]

SECOND = 10**9
KINDS = {"k": {"kind": "kernel"}, "c": {"kind": "native", "module": "libc.so.6"}}
KINDS |= {"j": {"kind": "java"}, "p": {"kind": "python"}, "m": {"kind": "marker"}}
FUTEX = "c:futex_wait k:__futex_wait"
CONDITION = f"c:pthread_cond_wait {FUTEX}"
LOCK = f"main checkout c:pthread_mutex_lock {FUTEX}"

IDLE = {
    "pool": f"worker {CONDITION}",
    "loop": "main c:epoll_wait k:do_epoll_wait",
    "executor": f"j:shop.Main.run j:java.util.concurrent.ThreadPoolExecutor.getTask {CONDITION}",
    "collector": f"c:start_thread c:sem_wait {FUTEX}",
}
BUSY = {
    "future": f"j:shop.Cart.fetch j:java.util.concurrent.FutureTask.get {CONDITION}",
    "answer": "main query c:poll k:do_sys_poll",
    "backend": "main ProcSleep WaitLatch c:epoll_wait k:do_epoll_wait",
    "pooled": f"p:shop~(shop.py) p:QueuePool._do_get~(impl.py) p:Queue.get~(queue.py) {FUTEX}",
    "unknown": f"m:[incomplete] {FUTEX}",
}


def wait(offset, duration, stack, event="off-cpu", state="sleeping", **fields):
    """`stack` has a word for each frame, with a letter for its kind."""
    frames = [word.partition(":")[::2] if word[1] == ":" else ("", word) for word in stack.split()]
    names = [name.replace("~", " ") for _, name in frames]
    details = [KINDS.get(kind, {"kind": "native", "module": "shop"}) for kind, _ in frames]
    fields = {"labels": {"state": state}, "value": duration} | fields
    return sample(offset, names, event=event, duration=duration, frames=details, **fields)


def samples():
    for tid, (thread, stack) in enumerate((IDLE | BUSY).items(), 20):
        yield wait(0, (10 if thread in IDLE else 1) * SECOND, stack, tid=tid, thread=thread)
    yield wait(10_000, SECOND, IDLE["pool"], state="runnable", tid=20, thread="pool")
    # A wait of 5 s in two pieces, as the end of a segment leaves it.
    yield wait(2_000, 3 * SECOND, LOCK, cpu=None)
    yield wait(5_000, 2 * SECOND, LOCK, cpu=None)
    waker = {"waker_app": "shop", "waker_thread": MARKUP}
    woken = f"{LOCK} m:[woken~by~holder] main refund c:pthread_mutex_unlock k:futex_wake"
    yield wait(2_000, 5 * SECOND, woken, event="wakeup", labels=waker)
    yield wait(7_000, 250_000, "", event="run", labels={}, count=1, time_fraction=500_000)
    yield wait(8_000, SECOND, LOCK, value=9 * SECOND, period=SECOND, tid=11)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return import_samples(tmp_path_factory.mktemp("waits") / "store", samples())


def test_top_leads_with_the_programs_own_function(store):
    lines = store.query("top", "-e", "off-cpu").stdout.splitlines()
    assert "Set apart: 40s of threads that only waited for work (--idle show)" in lines
    first = lines[lines.index("") + 2].split()
    assert first[1] == "14s" and first[-1] == "checkout"
    assert "__futex_wait" in store.query("top", "-e", "off-cpu", "--leaf", "any", "-n", 1).stdout


def test_json_keeps_its_rows(store):
    report = store.json("top", "-e", "off-cpu")
    assert report["total"] == 60 * SECOND and "idle" not in report
    assert report["rows"][0]["function"] == "__futex_wait"


def test_only_waits_for_work_are_set_apart(store):
    report = store.json("top", "-e", "off-cpu", "--idle", "hide", "--by", "thread,state")
    kept = {(row["thread"], row["state"]) for row in report["rows"]}
    assert kept == {(thread, "sleeping") for thread in [*BUSY, "web"]} | {("pool", "runnable")}
    assert (report["total"], report["idle"]) == (20 * SECOND, 40 * SECOND)


def test_a_selection_that_is_all_idle_says_so(store):
    result = store.query("tree", "-e", "off-cpu", "--thread", "loop")
    assert "Set apart: 10s" in result.stderr and "no samples match" not in result.stderr


def test_wakeup_is_charged_to_the_waker(store):
    assert store.json("top", "-e", "wakeup")["rows"][0]["function"] == "refund"


def test_waits_joins_pieces_and_leaves_out_estimates(store):
    report = store.json("waits", "--limit", 2)
    longest, second = report["rows"]
    assert (longest["duration"], longest["function"]) == (5 * SECOND, "checkout")
    assert (longest["waker_thread"], longest["waker_function"]) == (MARKUP, "refund")
    assert second["duration"] == SECOND and second["tid"] != 11
    assert any("waits were sampled" in warning for warning in report["warnings"])
    assert store.json("waits", "--idle", "show")["rows"][0]["duration"] == 10 * SECOND


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-e", "disk"], "only one of off-cpu, lock and wakeup"),
        (["--limit", "0"], "1 to 10000"),
        (["--idle", "maybe"], "neither hide nor show"),
    ],
)
def test_waits_refuses(store, flags, message):
    assert message in store.query("waits", *flags, status=2).stderr


def test_the_thread_view_gives_stack_and_waker(page, store):
    with serve("--store", store.path) as server:
        assert len(server.ask("threads", limit=3)["rows"]) == 3
        visit(page, server, until=START + 10_000, view="tab=threads&filter=tid=10")
        canvas, detail = (
            page.get_by_label("States of threads"),
            page.get_by_label("Span", exact=True),
        )
        point_at(canvas, 0.3, click=True)
        expect(detail).to_contain_text("Blocked for 3 s, from 14:00:02.000000")
        expect(detail).to_contain_text(f"Woken by {MARKUP} of shop")
        expect(detail.get_by_label("Stack", exact=True)).to_contain_text("checkout")
        expect(detail.get_by_label("Waker's stack")).to_contain_text("refund")

        visit(page, server, START + 7_000, START + 7_001, "tab=threads&filter=tid=10")
        drag(page, canvas, (0.4, 0.5), (0.8, 0.5))
        expect(page.get_by_label("Shown")).to_contain_text("µs")
        point_at(canvas, 0.5, click=True)
        expect(detail).to_contain_text("Running on CPU 0 for 250 µs, from 14:00:07.000500")


def test_the_page_sets_idle_threads_apart(page, store):
    with serve("--store", store.path) as server:
        visit(page, server, view="event=off-cpu&tab=functions")
        expect(page.get_by_label("Selected")).to_contain_text("besides 40 s of idle threads")
        expect(page.locator(".functions td.name:visible > span").first).to_contain_text("checkout")
        page.get_by_role("button", name="Idle", exact=True).click()
        settle(page)
        expect(page.get_by_label("Selected")).to_contain_text("1 min")
