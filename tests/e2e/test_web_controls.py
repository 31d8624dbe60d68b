"""Searching, sorting, zooming and the keys, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from support.page import ROW_HEIGHT, frame_at, lane, names_in, open_saved, url_of, visit
from support.shop import PERIOD, START, import_samples, sample
from support.web import serve, settle

pytest_plugins = ["support.page_fixtures"]

HALVES = f"select={START + 10_000}-{START + 20_000}"
WIDE = "注文⟹⟹" * 60  # The arrows are wide even where no font has Chinese.
PINCH = """canvas => {
  const { x, y } = canvas.getBoundingClientRect();
  const wheel = { ctrlKey: true, deltaY: -5, clientX: x + 99, clientY: y, bubbles: true };
  for (let step = 0; step < 30; step++) canvas.dispatchEvent(new WheelEvent("wheel", wheel));
}"""
# Notes how far each text that is drawn on a canvas reaches.
NOTE_TEXTS = """
window.drawn = [];
const { fillText } = CanvasRenderingContext2D.prototype;
CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
  drawn.push([text, (x + this.measureText(text).width) / this.canvas.clientWidth]);
  fillText.call(this, text, x, y);
};"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """parse() gives way to render(), which takes less. Many small functions stay as they are."""
    samples = [
        sample(0, ["main", "handle", "parse"], value=3000 * PERIOD),
        sample(10_000, ["main", "handle", "render"], value=950 * PERIOD),
        sample(10_000, ["main", "tidy", "needle"], value=PERIOD // 100),
        *(sample(at, ["main", "tidy", f"small{n}"]) for n in range(50) for at in (0, 19_999)),
    ]
    store = import_samples(tmp_path_factory.mktemp("controls") / "store", samples)
    with serve("--store", store.path) as running:
        yield running


def details(page):
    return page.get_by_label("Frame", exact=True)


def search(page, text):
    page.get_by_label("Search functions").fill(text)
    page.keyboard.press("Enter")


@pytest.mark.parametrize("view", ["", "inverted=1"])
def test_enter_goes_to_a_match_that_is_narrow_or_outside_the_zoom(page, server, view):
    visit(page, server, view=view)
    for name in "needle", "parse":
        search(page, name)
        expect(details(page).locator("code")).to_have_text(name)
        expect(page.get_by_role("application")).to_be_focused()
    search(page, "absent")
    expect(details(page)).to_have_text("No frame of this graph matches.")


def test_a_search_counts_vanished_code_in_the_baseline(page, server):
    visit(page, server, view=f"{HALVES}&compare=1&search=parse")
    expect(page.locator(".matched")).to_have_text("0.0% matched, 98.4% of the baseline")


def test_a_class_of_characters_is_no_capital(page, tmp_path):
    store = import_samples(tmp_path / "store", [sample(0, ["Parse"]), sample(1, ["App\\Shop"])])
    with serve("--store", store.path) as server:
        visit(page, server)
        for text, count in [(r"par\S+", 1), (r"PAR\S+", 0), (r"p\Shop", 1)]:
            page.get_by_label("Search functions").fill(text)
            expect(page.locator(".matched")).to_have_text(f"{50 * count}.0% matched")
            assert server.ask("search", search=text)["matched"] == count * PERIOD


def test_a_sort_puts_growth_first_and_scrolls_to_it(page, server):
    visit(page, server, view=f"{HALVES}&compare=1&tab=functions")
    table, names = page.locator(".functions > .pane .table"), names_in(page, "Stacks")
    for first_two in (["render", "needle"], ["parse"], ["parse", "render"]):
        table.evaluate("table => table.scrollTop = 500")
        page.get_by_role("button", name="Self change").click()
        assert names.all_text_contents()[: len(first_two)] == first_two
        assert table.evaluate("table => table.scrollTop") == 0


def test_compare_keeps_the_zoom(page, server):
    """The comparison has no level for the one app, so its rows are one higher."""
    visit(page, server, view=HALVES)
    frame_at(page, 3, click=True)
    for _ in range(2):
        page.get_by_role("button", name="Compare").click()
        settle(page)
        expect(details(page).locator("code")).to_have_text("handle")

    visit(page, server, view=f"{HALVES}&compare=1")
    frame_at(page, 2, click=True)
    page.get_by_role("button", name="Compare").click()
    settle(page)
    expect(details(page).locator("code")).to_have_text("handle")


@pytest.mark.parametrize("focus", ["[role=application]", "select", "header button"])
def test_escape_steps_back_wherever_the_focus_is(page, server, focus):
    visit(page, server, view=f"{HALVES}&search=render")
    frame_at(page, 3, click=True)
    for left in (["select", "zoom"], ["select"], []):
        page.locator(focus).first.press("Escape")
        assert re.findall(r"(select|zoom|search)=", url_of(page)) == left


def test_escape_leaves_a_field(page, server):
    visit(page, server, view=HALVES)
    for label in "Search functions", "Filter value", "Since":
        field = page.get_by_label(label, exact=True)
        before = field.input_value()
        field.fill("typed")
        page.keyboard.press("Escape")
        expect(field).not_to_be_focused()
        expect(field).to_have_value(before)
    assert HALVES in url_of(page)


def test_a_double_click_counts_once(page, server, tmp_path):
    visit(page, server)
    page.get_by_label("Breakdown").locator("tbody tr").dblclick()
    settle(page)
    assert "filter=pid" in url_of(page)

    deep = import_samples(tmp_path / "store", [sample(0, [f"level{n}" for n in range(99)])])
    deep.query("flame", "--by", "none", "-o", tmp_path / "graph.html")
    open_saved(page, tmp_path / "graph.html")
    # The zoom scrolls, which puts a deeper frame under the pointer.
    page.get_by_role("application").dblclick(position={"x": 99, "y": 9.5 * ROW_HEIGHT})
    page.mouse.move(0, 0)
    expect(details(page).locator("code")).to_have_text("level8")


def test_a_pinch_is_one_step_of_the_history(page, server):
    visit(page, server)
    before = url_of(page)
    lane(page).evaluate(PINCH)
    assert url_of(page) != before
    page.go_back()
    assert url_of(page) == before


def test_long_times_and_single_threads_read_naturally(page, tmp_path):
    waits = [sample(0, ["main"], event="off-cpu", value=20 * 10**9, duration=20 * 10**9)]
    store = import_samples(tmp_path / "store", [sample(0, ["main"], value=79 * 10**9), *waits])
    with serve("--store", store.path) as server:
        visit(page, server)
        expect(page.get_by_label("Selected")).to_have_text("1 min 19 s in 1 sample")
        expect(page.locator('[data-event="off-cpu"] .peak')).to_have_text(re.compile("^1 thread$"))


def test_wide_characters_stay_in_their_frame(page, tmp_path):
    store = import_samples(tmp_path / "store", [sample(0, ["😀" + WIDE])])
    store.query("flame", "-o", tmp_path / "graph.html")
    page.add_init_script(NOTE_TEXTS)
    open_saved(page, tmp_path / "graph.html")
    text, reach = page.wait_for_function("drawn.find(([text]) => /😀/.test(text))").json_value()
    assert text.endswith("…") and 0.97 < reach < 1


def test_a_row_without_a_name_filters_or_says_why_not(page, tmp_path):
    loose = sample(20, ["main"], cgroup="/", cpu=None)
    store = import_samples(tmp_path / "store", [sample(0, ["main"]), loose, loose])
    with serve("--store", store.path) as server:
        visit(page, server, view="group=unit")
        page.get_by_role("row", name="[none]").click()
        expect(page.get_by_label("Selected")).to_have_text("40 ms in 2 samples")
        expect(page.locator(".chip")).to_have_text("unit: [none]")
        page.get_by_role("tab", name="CPU").click()
        expect(page.get_by_role("row", name="[none]")).to_have_attribute(
            "title", "No filter selects just the samples without a cpu."
        )
