"""A flame graph in SVG, in Chromium."""

from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from support.page import open_saved
from support.shop import MARKUP, PERIOD, import_samples, sample, stamp

pytest_plugins = ["support.page_fixtures"]

SVG = "{http://www.w3.org/2000/svg}"
FULL_WIDTH = 1179.5
WIDE = "注文を処理する" * 30


@pytest.fixture(scope="module")
def picture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("svg")
    samples = [
        sample(0, ["main", "handle", "parse (fast)"], value=3000 * PERIOD),
        sample(1, ["main", "handle", MARKUP], value=1000 * PERIOD),
        sample(2, ["main", WIDE], value=996 * PERIOD),
        sample(3, ["main", "tidy", "hay"], value=3 * PERIOD),
        sample(4, ["main", "tidy", "needle"]),
    ]
    import_samples(folder / "store", samples).query("flame", "-o", folder / "graph.svg")
    return folder / "graph.svg"


def frame(page, name):
    return page.locator("g").filter(has=page.locator("title", has_text=name))


def width_of(page, name):
    return float(frame(page, name).locator("rect").get_attribute("width"))


def test_a_click_zooms_and_escape_zooms_out(page, picture):
    open_saved(page, picture)
    before = width_of(page, "parse")
    frame(page, "onerror").dblclick()
    assert width_of(page, "onerror") == width_of(page, "handle") == pytest.approx(FULL_WIDTH)
    expect(frame(page, "onerror").locator("text")).to_have_text(MARKUP)
    expect(frame(page, "parse")).to_be_hidden()
    page.keyboard.press("Escape")
    expect(frame(page, "parse").locator("text")).to_have_text("parse (fast)")
    assert width_of(page, "parse") == pytest.approx(before, abs=0.01)
    expect(page.locator("button")).to_be_disabled()


def test_a_search_counts_each_stack_once_and_goes_to_a_narrow_match(page, picture):
    open_saved(page, picture)
    for text, share in [
        ("handle|parse", 80),
        ("e (f", 60),
        (r"han\S", 80),
        ("Hand", 0),
        ("all", 0),
    ]:
        page.locator("input").fill(text)
        expect(page.locator("output")).to_contain_text(f"{share}.0% matched")
    page.locator("input").fill("needle")
    page.keyboard.press("Enter")
    expect(page.locator("g.match text")).to_have_text("needle")
    assert width_of(page, "needle") == pytest.approx(1180 / 4 - 0.5)


def test_wide_characters_take_two_columns_and_native_code_is_not_red(picture):
    groups = ElementTree.parse(picture).iter(f"{SVG}g")
    _, box, label = next(group for group in groups if group[0].text.startswith(WIDE))
    assert label.text.endswith("…")
    assert 0.9 < (2 * len(label.text) - 1) * 6.65 / float(box.get("width")) < 1
    red, green, blue = bytes.fromhex(box.get("fill")[1:])
    assert red < min(green, blue)


def test_a_saved_diff_names_all_its_selectors(page, shop, tmp_path):
    selectors = ["--unit", "shop", "--exclude", "x" * 100, "--base-thread", "web"]
    for name, heading in ("diff.html", "h1"), ("diff.svg", ".title"):
        shop.query("diff", "--since", stamp(10_000), *selectors, "-o", tmp_path / name)
        open_saved(page, tmp_path / name)
        lines = page.locator(heading).all_text_contents()
        assert " ".join(lines) == " ".join(["retroprof diff", *selectors])
    reaches = page.locator(".title").evaluate_all("all => all.map((one) => one.getBBox().width)")
    assert len(reaches) > 1 and max(reaches) <= FULL_WIDTH


def test_a_diff_of_two_stores_names_both(shop, picture):
    base = picture.with_name("store")
    drawn = shop.query("diff", "--base-store", base, "-o", "-").stdout
    lines = ElementTree.fromstring(drawn).iterfind(f"{SVG}text[@class='title']")
    title = "".join(line.text for line in lines).replace(" ", "")
    assert f"--store{shop.path}" in title and f"--base-store{base}" in title
