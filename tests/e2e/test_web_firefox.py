"""One walk through the page and the saved files in Firefox. The other tests use Chromium."""

from support import Profile
from support.environment import wait_for
from support.firefox import ENTER, ESCAPE, firefox
from support.page import CUT_TEXTS, ROW_HEIGHT, SCREENS
from support.shop import START
from support.web import serve

GRAPH = "[role=application]"


def test_the_page_and_saved_graphs_work(shop, tmp_path):
    with firefox(tmp_path) as browser, serve("--store", shop.path) as server:
        browser.resize(1024, 900)
        browser.visit(f"{server.url}#range={START}-{START + 20_000}")
        browser.expect("[aria-label=Selected]", "21 s in 1,050 samples")
        browser.drag(".lane canvas", 0.6, 0.9)
        browser.expect("[aria-label=Breakdown] tbody", "100.0%")
        browser.click("[aria-label=Breakdown] tbody tr")
        browser.expect(".chip", "pid: 10")
        browser.click(GRAPH, y=4.5 * ROW_HEIGHT)
        browser.press("c")
        browser.expect(".details", "renderSelection")
        browser.press(f"/pars{ENTER}")
        browser.expect(".details", "parseSelection")
        browser.press(f"{ESCAPE}f")
        browser.expect(".functions tbody", "render")
        browser.click(".functions tbody tr")
        browser.expect(".calls", "handle")
        for width, height in SCREENS:
            browser.resize(width, height)
            assert browser.evaluate(CUT_TEXTS) == []

        browser.click("header button:has(+ .menu)")
        browser.click(".menu a")
        saved = wait_for(
            lambda: [f for f in tmp_path.glob("*.rprof") if f.stat().st_size], "a file"
        )
        assert Profile(saved[0]).json("top")["rows"][0]["function"] == "render"

        for name, share in ("graph.html", ".matched"), ("graph.svg", "output"):
            shop.query("flame", "-o", tmp_path / name)
            browser.visit((tmp_path / name).as_uri())
            browser.press("/pars")
            browser.expect(share, "47.6% matched")
        browser.click("g.match rect")
        assert browser.evaluate("document.querySelector('g.match rect').getBBox().width") > 1170
