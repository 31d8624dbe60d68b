"""The page's fields Since and Until, in Chromium. The command line is the reference."""

import os
import re
from datetime import datetime

import pytest
from playwright.sync_api import expect

from support.page import load, url_of, visit
from support.shop import START, import_samples, sample
from support.web import serve, settle

pytest_plugins = ["support.page_fixtures"]

MINUTE = 60_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR
BERLIN = "Europe/Berlin"
# For the command line, which then needs no zone files.
BERLIN_RULES = "CET-1CEST,M3.5.0,M10.5.0/3"
# Berlin's clocks went from 03:00 back to 02:00.
FALL_BACK = int(datetime.fromisoformat("2025-10-26T01:00Z").timestamp() * 1000) - START


def each_minute(since, until):
    return [sample(at, ["main"]) for at in range(since, until, MINUTE)]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """A sample a minute, in UTC from 14:00 on December 24 to 05:00, then on the 26th from 10:00 to
    11:00, and around the end of daylight saving a year before."""
    path = tmp_path_factory.mktemp("times") / "store"
    import_samples(path, each_minute(FALL_BACK - 70 * MINUTE, FALL_BACK + 70 * MINUTE))
    import_samples(path, each_minute(0, 15 * HOUR))
    return import_samples(path, each_minute(44 * HOUR, 45 * HOUR))


@pytest.fixture(scope="module")
def server(store):
    """In a zone that no browser here is in."""
    with serve("--store", store.path, env=os.environ | {"TZ": "NPT-5:45"}) as running:
        yield running


def enter(page, **texts):
    for name, text in texts.items():
        page.get_by_label(name.title(), exact=True).fill(text)
    page.keyboard.press("Enter")
    settle(page)


def assert_shows(page, since, until, samples):
    expect(page.get_by_label("Since", exact=True)).to_have_value(since)
    expect(page.get_by_label("Until", exact=True)).to_have_value(until)
    expect(page.get_by_label("Selected")).to_contain_text(f" in {samples} samples")
    expect(page.get_by_role("alert")).to_be_hidden()


def refusal_in_berlin(store, since, until):
    flags = ["--since", since, "--until", until]
    stderr = store.query("top", *flags, status=2, env=os.environ | {"TZ": BERLIN_RULES}).stderr
    return re.search(r"(invalid )?--(since|until) '.*", stderr)[0]


@pytest.mark.parametrize(
    ("since", "until"),
    [
        ("2026-12-24 16:00", "2026-12-24 15:30"),
        ("2025-10-26 02:30", "2025-10-26 04:00"),
        ("2025-03-30 02:30", "+1h"),
        ("2026-12-24 16:00", "teatime"),
    ],
)
def test_a_refusal_is_the_command_lines(page_in, store, server, since, until):
    page = page_in(BERLIN)
    visit(page, server, START, START + HOUR)
    url = page.url
    enter(page, since=since, until=until)
    expect(page.get_by_role("alert")).to_contain_text(refusal_in_berlin(store, since, until))
    assert page.url == url
    page.keyboard.press("Escape")
    assert_shows(page, "2026-12-24 15:00:00.000", "2026-12-24 16:00:00.000", 60)


def test_an_until_at_since_is_refused(page, server):
    visit(page, server, START, START + HOUR)
    enter(page, until="2026-12-24 14:00")
    expect(page.get_by_role("alert")).to_contain_text("The window is empty")
    enter(page, until="+10min")
    assert_shows(page, "2026-12-24 14:00:00.000", "2026-12-24 14:10:00.000", 10)


def test_an_until_after_midnight_is_on_the_next_day(page, server):
    visit(page, server, START, START + 15 * HOUR)
    enter(page, since="23:50", until="00:10")
    assert_shows(page, "2026-12-24 23:50:00.000", "2026-12-25 00:10:00.000", 20)


@pytest.mark.parametrize("confirms_each", [False, True])
def test_until_can_be_typed_first(page, tmp_path, confirms_each):
    """Until Since is typed, 15:30 is on the next day, which is recorded too."""
    store = import_samples(tmp_path / "store", each_minute(0, 2 * DAY))
    with serve("--store", store.path) as server:
        visit(page, server, START + 3 * HOUR, START + 4 * HOUR)
        if confirms_each:
            enter(page, until="15:30")
            enter(page, since="15:00")
        else:
            enter(page, until="15:30", since="15:00")
        assert_shows(page, "2026-12-24 15:00:00.000", "2026-12-24 15:30:00.000", 30)


def test_a_time_of_day_is_on_the_day_that_was_recorded(page, server):
    """03:10 is neither on the first day of the range nor, as that is a gap, on the last."""
    visit(page, server, START, START + 45 * HOUR)
    enter(page, since="03:10", until="03:15")
    assert_shows(page, "2026-12-25 03:10:00.000", "2026-12-25 03:15:00.000", 5)

    # Of two recorded days, it is the one nearer to what is in view.
    visit(page, server, START + FALL_BACK, START + FALL_BACK + MINUTE)
    enter(page, since="00:10", until="00:15")
    assert_shows(page, "2025-10-26 00:10:00.000", "2025-10-26 00:15:00.000", 5)
    load(page, server.url)
    settle(page)
    enter(page, since="00:10", until="00:15")
    assert_shows(page, "2026-12-25 00:10:00.000", "2026-12-25 00:15:00.000", 5)


def test_since_stays_in_the_repeated_hour(page_in, server):
    page = page_in(BERLIN)
    since = START + FALL_BACK + 10 * MINUTE
    visit(page, server, since, since + 10 * MINUTE)
    enter(page, until="02:40")
    assert f"select={since}-{since + 30 * MINUTE}" in page.url
    assert_shows(page, "2025-10-26 02:10:00.000 +0100", "2025-10-26 02:40:00.000 +0100", 30)
    enter(page, since="2025-10-26 02:10 CEST")
    assert_shows(page, "2025-10-26 02:10:00.000 +0200", "2025-10-26 02:40:00.000 +0100", 90)


def test_warnings_name_times_as_the_axis_does(page_in, tmp_path):
    kill = sample(12_000, [], event="mark", value=1, labels={"kind": "oom-kill"})
    store = import_samples(tmp_path / "store", [sample(0, ["main"]), kill])
    page = page_in("America/New_York")
    with serve("--store", store.path, env=os.environ | {"TZ": "UTC"}) as server:
        visit(page, server)
        expect(page.locator(".warnings")).to_contain_text(re.compile(r"OOM.* 09:00:1.* EST"))


def test_the_fields_take_now_a_span_and_rfc_3339(page, server):
    visit(page, server, START, START + HOUR)
    enter(page, since="2026-12-24T15:10:00+01:00", until="2026-12-24T14:20:00Z")
    assert_shows(page, "2026-12-24 14:10:00.000", "2026-12-24 14:20:00.000", 10)
    enter(page, since="10min", until="now")
    since, until = map(int, re.search(r"select=(\d+)-(\d+)", url_of(page)).groups())
    assert until - since == 10 * MINUTE
