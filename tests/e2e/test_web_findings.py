"""What `explain` finds, on the page."""

from playwright.sync_api import expect

from support.histories import MINUTE, START, History
from support.page import load, names_in
from support.web import serve, settle

pytest_plugins = ["support.page_fixtures"]


def test_a_finding_leads_to_its_comparison(page, tmp_path):
    history = History()
    history.work("api", ["main", "render"], 0, 20 * MINUTE, 0.3)
    history.work("api", ["main", "<b>validate</b>"], 15 * MINUTE, 16 * MINUTE, 1.5)
    with serve("--store", history.store(tmp_path / "store").path) as server:
        load(page, server.url)
        findings = page.get_by_label("Findings")
        expect(findings).to_contain_text("is in <b>validate</b>")
        flag = page.get_by_label("Finding 1").bounding_box()
        lane = page.locator('.lane[data-event="cpu"] canvas').bounding_box()
        assert 0.72 < (flag["x"] + flag["width"] / 2 - lane["x"]) / lane["width"] < 0.78

        findings.get_by_role("button", name="api.service used").click()
        settle(page)
        selected = int(page.url.partition("select=")[2].partition("-")[0]) / 1000
        assert abs(selected - START - 15 * MINUTE) <= 2
        page.get_by_role("tab", name="Functions").click()
        expect(names_in(page, "Stacks").first).to_have_text("<b>validate</b>")
        expect(page.get_by_role("columnheader", name="Noise")).to_be_visible()
        expect(findings).to_contain_text("api.service used")
