"""The page while its store grows or stands still, and while its server fails, in Chromium."""

import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from support.page import load, url_of, visit
from support.shop import START, import_samples, sample
from support.web import serve, settle

pytest_plugins = ["support.page_fixtures"]

API = re.compile("/api/v1/")


@pytest.fixture(scope="module")
def server(shop):
    with serve("--store", shop.path) as running:
        yield running


def set_clock(page, offset):
    page.clock.set_fixed_time(datetime.fromtimestamp((START + offset) / 1000, UTC))


def test_a_link_keeps_its_figures_as_the_store_grows(page, tmp_path):
    store = import_samples(tmp_path / "store", [sample(0, ["old"])])
    with serve("--store", store.path) as server:
        load(page, server.url)
        settle(page)
        import_samples(store.path, [sample(60_000, ["new"])])
        load(page, url_of(page))
        settle(page)
        expect(page.get_by_label("Selected")).to_have_text("20 ms in 1 sample")
        page.get_by_role("button", name="All").click()
        expect(page.get_by_label("Selected")).to_have_text("40 ms in 2 samples")


def test_a_refresh_does_not_swallow_a_click(page, server):
    load(page, f"{server.url}#live=60000&group=unit")
    settle(page)
    page.get_by_role("row", name="odd.service").hover()
    with page.expect_request_finished(lambda request: "/store" in request.url):
        page.mouse.down()
    page.wait_for_timeout(200)  # Time for the page to replace the row, if it would.
    page.mouse.up()
    assert "odd.service" in url_of(page)


def test_live_says_when_the_daemon_or_the_server_has_stopped(page, tmp_path):
    store = import_samples(tmp_path / "store", [sample(0, ["main"])])
    stalled = page.get_by_label("Stalled")
    with serve("--store", store.path) as server:
        set_clock(page, 3_600_000)
        load(page, f"{server.url}#live=60000")
        expect(stalled).to_contain_text("nothing was recorded since 2026-12-24 14:00:00")
        import_samples(store.path, [sample(5000, ["main"])])
        expect(stalled).to_be_hidden()
        set_clock(page, 3_620_000)
        expect(stalled).to_contain_text("since 2026-12-24 14:00:05. Is retroprofd running?")
    expect(stalled).to_contain_text("the server has sent nothing new since 2026-12-24 15:00:20")


def test_try_again_mends_every_panel(page, server):
    visit(page, server)
    page.route(API, lambda route: route.abort())
    page.keyboard.press("+")
    settle(page)
    assert page.locator(".error").count() > 3
    page.unroute(API)
    page.get_by_label("Stacks").get_by_role("button", name="Try again").click()
    settle(page)
    assert page.locator(".error").count() == 0


def test_a_failed_download_says_why_on_the_page(page, server):
    visit(page, server, view="filter=pid%3Dten")
    page.get_by_role("button", name="Download").click()
    page.get_by_role("link", name="pprof").click()
    expect(page.get_by_text("The download failed")).to_contain_text("'ten' is not a number")


def test_an_old_token_gets_a_sentence_in_a_browser_and_json_elsewhere(page, server):
    page.goto(f"{server.url}0")
    expect(page.locator("body")).to_have_text(re.compile("^the token is missing or wrong: open"))
    assert "token" in server.request("/", headers={"Accept": "text/html, */*"}).json()["error"]
