"""What stays in sight on a phone, a tablet and a small laptop, in Chromium."""

import pytest
from playwright.sync_api import expect

from support.page import CUT_TEXTS, SCREENS, frame_at, lane, open_saved, visit
from support.shop import START, import_samples, sample, stamp
from support.web import serve, settle

pytest_plugins = ["support.page_fixtures"]

HANDLE = "com.example.shop.OrderController.handle"
INVOKE = "org.apache.catalina.core.StandardWrapperValve.invoke"
HALVES = f"compare=1&select={START + 10_000}-{START + 20_000}"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Its figures are long ones, of minutes, and it has lanes enough to scroll."""
    busy = {"value": 3_970_000_000, "thread": "http-nio-exec-1"}
    samples = [
        sample(at, [INVOKE, HANDLE, "parse" if at < 10_000 else "render"], **busy)
        for at in range(0, 20_000, 20)
    ]
    samples += [sample(0, ["main"], event=name) for name in ("alloc", "disk", "lock", "off-cpu")]
    samples.append(sample(17_800, [], event="mark", value=1, labels={"kind": "oom-kill"}))
    return import_samples(tmp_path_factory.mktemp("layout") / "store", samples)


@pytest.fixture(scope="module")
def server(store):
    with serve("--store", store.path) as running:
        yield running


@pytest.fixture(params=SCREENS, ids=lambda size: str(size[0]))
def screen(page, request):
    width, height = request.param
    page.set_viewport_size({"width": width, "height": height})
    return page


def assert_nothing_is_cut(page):
    assert page.evaluate(CUT_TEXTS) == []


def test_the_page_keeps_its_names_and_figures(screen, server):
    for view in (
        "search=render",
        f"search=render&{HALVES}",
        f"tab=functions&function={HANDLE}",
        f"tab=functions&function={HANDLE}&{HALVES}",
        "tab=threads",
    ):
        visit(screen, server, view=view)
        assert_nothing_is_cut(screen)
        if "function=" in view:
            expect(screen.locator(".functions td.name:visible")).to_have_count(7)
    assert lane(screen).bounding_box()["width"] > 300
    for field in screen.locator(".time").all():
        assert field.evaluate("field => field.scrollWidth <= field.clientWidth")


def test_the_heat_map_opens_in_sight(screen, server):
    visit(screen, server, view=f"event=off-cpu&{HALVES}")
    screen.get_by_role("button", name="Heat map").click()
    settle(screen)
    heat_map = screen.get_by_role("img", name="Heat map")
    expect(heat_map).to_be_in_viewport(ratio=0.99)
    box = heat_map.bounding_box()
    assert box["y"] + box["height"] <= screen.locator(".axis").bounding_box()["y"] + 1
    assert box["y"] + box["height"] < screen.get_by_label("Breakdown").bounding_box()["y"]


def test_a_saved_page_shows_its_graph(screen, store, tmp_path):
    store.query("diff", "--since", stamp(10_000), "--until", "+5s", "-o", tmp_path / "diff.html")
    open_saved(screen, tmp_path / "diff.html")
    graph = screen.get_by_role("application")
    expect(graph).to_be_in_viewport(ratio=0.8)
    assert graph.bounding_box()["height"] > 400
    expect(frame_at(screen, 2)).to_contain_text(HANDLE)
    screen.mouse.move(0, 0)
    assert_nothing_is_cut(screen)
