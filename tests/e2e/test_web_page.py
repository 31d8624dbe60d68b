"""The page and saved flame graphs, in Chromium."""

import os
import re
from contextlib import ExitStack
from datetime import datetime
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from support import Profile, compile_c, record, retroprof
from support.environment import require_root
from support.page import drag, frame_at, lane, load, names_in, visit
from support.shop import MARKUP, ODD_APP, START, import_samples, sample, stamp
from support.web import serve, settle

pytest_plugins = ["support.page_fixtures"]

# The fractions of a canvas's width between which anything is painted.
PAINTED = """canvas => {
  const { width, height } = canvas;
  const { data } = canvas.getContext("2d").getImageData(0, height - 1, width, 1);
  const painted = [...Array(width).keys()].filter((x) => data[4 * x + 3] > 0);
  return [painted[0] / width, (painted.at(-1) + 1) / width];
}"""


@pytest.fixture(scope="module")
def server(shop):
    with serve("--store", shop.path) as running:
        yield running


def descend_to(page, name):
    """Follows the widest frames down with the keyboard, and returns the named one's details."""
    details = page.get_by_label("Frame", exact=True)
    for _ in range(12):
        page.get_by_role("application").press("ArrowDown")
        if details.locator("code").text_content() == name:
            return details.text_content()
    pytest.fail(f"the widest stack ends in {details.text_content()}, without {name}")


def test_a_recorded_spike_is_found_explained_and_shared(page, tmp_path):
    require_root()
    recording = Profile(tmp_path / "spike.rprof")
    output = retroprof("record", "-o", recording.path, "--", compile_c("spike.c")).stdout
    began, ended = map(int, output.split()[:2])
    since, until = began - 1000, ended + 1000
    # A busy machine can hold the thread up before its work and after it.
    times = [
        datetime.fromisoformat(one["time"]).timestamp() * 1000
        for one in recording.samples("--thread", "indexer")
    ]
    assert any(began <= time <= ended for time in times)
    left, right = ((time - since) / (until - since) for time in (min(times), max(times)))

    with serve("--store", recording.path) as server:
        visit(page, server, since, until)
        drag(page, lane(page), (left - 0.01, 0.5), (right + 0.01, 0.5))
        page.get_by_role("tab", name="Thread", exact=True).click()
        page.get_by_role("row", name="indexer").click()
        settle(page)
        expect(names_in(page, "Breakdown")).to_have_text([re.compile("^indexer")])
        first, last = lane(page).evaluate(PAINTED)
        assert left - 0.01 < first < last < right + 0.01
        assert float(re.search(r"Total .*?\((.*?)%", descend_to(page, "rebuild_index"))[1]) > 80

        page.get_by_role("button", name="Compare").click()
        settle(page)
        assert re.search(r"Baseline 0 .*Change \+.*\(new\)", descend_to(page, "rebuild_index"))
        page.get_by_role("application").press("Enter")
        expect(page.get_by_role("button", name="Reset zoom")).to_be_enabled()

        def view():
            fields = [page.get_by_label(name).input_value() for name in ("Since", "Until")]
            return page.url, fields, page.locator("main").inner_text()

        page.mouse.move(0, 0)
        before = view()
        assert "rebuild_index" in before[2] and "tid: " in before[2]
        load(page, before[0])
        settle(page)
        assert view() == before


def test_the_flame_graph_zooms_searches_inverts_and_goes_back(page, server):
    visit(page, server, view="filter=unit%3Dshop")
    expect(frame_at(page, 4, 0.25)).to_contain_text("parseTotal 10 s (50.0%)Self 10 s")
    frame_at(page, 4, 0.75, click=True)
    expect(frame_at(page, 4, 0.25)).to_contain_text("render")
    page.go_back()
    expect(page.get_by_role("button", name="Reset zoom")).to_be_disabled()
    expect(frame_at(page, 4, 0.2)).to_contain_text("parse")

    page.keyboard.press("/")
    # "all" is the root's name, and no frame's.
    shares = {"PARSE": "0.0%", "pars": "50.0%", "all": "0.0%", "handle|render": "100.0%"}
    for search, share in shares.items():
        page.get_by_label("Search functions").fill(search)
        expect(page.locator(".matched")).to_have_text(f"{share} matched")

    page.keyboard.press("Enter")
    expect(page.get_by_label("Frame", exact=True)).to_contain_text("handle")

    page.get_by_role("button", name="Inverted").click()
    settle(page)
    for depth, name in enumerate(["render", "handle", "main"], 1):
        expect(frame_at(page, depth, 0.75)).to_contain_text(f"{name}Total 10 s")


def test_functions_sort_and_lead_to_callers_and_callees(page, server):
    visit(page, server, until=START + 15_000, view="filter=pid%3D10&tab=functions")
    expect(names_in(page, "Stacks")).to_have_text(["parse", "render", "handle", "main"])
    page.get_by_role("button", name="Function", exact=True).click()
    expect(names_in(page, "Stacks")).to_have_text(["handle", "main", "parse", "render"])
    page.get_by_role("row", name="handle").press("Enter")
    expect(names_in(page, "Callers and callees")).to_have_text(["main", "parse", "render"])


def test_a_dragged_baseline_shows_the_largest_change_first(page, server):
    visit(page, server, view="tab=functions")
    drag(page, lane(page), (0.6, 0.5), (0.9, 0.5))
    page.keyboard.down("Shift")
    drag(page, lane(page), (0.05, 0.5), (0.2, 0.5))
    expect(page.get_by_role("row", name="render")).to_contain_text(re.compile(r"\+[56]"))
    expect(page.get_by_role("row", name="parse")).to_contain_text(re.compile("\u2212[56]"))
    assert set(names_in(page, "Stacks").all_text_contents()[:2]) == {"parse", "render"}


def test_the_heat_map_and_typed_times_select_milliseconds(page, server):
    visit(page, server, view="heat=1")
    drag(page, page.get_by_role("img", name="Heat map"), (0.275, 0.21), (0.275, 0.49))
    expect(page.get_by_label("Since")).to_have_value("2026-12-24 14:00:05.200")
    expect(page.get_by_label("Until")).to_have_value("2026-12-24 14:00:05.500")
    expect(page.get_by_label("Selected")).to_have_text("600 ms in 30 samples")

    page.get_by_label("Until").fill("14:00:05,201")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Selected")).to_have_text("40 ms in 2 samples")


def test_keys_move_through_time(page, server):
    visit(page, server, view=f"select={START + 4000}-{START + 6000}")
    for key, since, until in [("]", 6, 8), ("z", 6, 8), ("[", 5, 7), ("-", 4, 8), ("+", 5, 7)]:
        page.keyboard.press(key)
        expect(page.get_by_label("Since")).to_have_value(f"2026-12-24 14:00:0{since}.000")
        expect(page.get_by_label("Until")).to_have_value(f"2026-12-24 14:00:0{until}.000")
    page.get_by_role("button", name="All").click()
    expect(page.get_by_label("Selected")).to_have_text("21 s in 1,050 samples")


def test_lanes_show_events_counters_and_marks(page, server):
    visit(page, server, view="filter=thread%3Dweb")
    expect(page.locator(".lane .peak")).to_have_text(["1 CPU", re.compile("/s"), "1 GiB"])
    expect(page.locator(".mark")).to_have_text("oom-kill")
    page.get_by_role("button", name="disk").click()
    expect(page.get_by_label("Selected")).to_have_text("4 KiB in 1 sample")
    page.get_by_role("button", name="Download").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Snapshot").click()
    assert len(Profile(download.value.path()).samples("--event", "disk")) == 1


def test_wall_time_is_two_lanes_and_no_counter(page, tmp_path):
    samples = [
        sample(0, ["main"]),
        sample(100, ["main"], event="off-cpu"),
        sample(200, [], event="host.cpu.user", value_unit="nanoseconds", shape="point"),
    ]
    with serve("--store", import_samples(tmp_path / "store", samples).path) as server:
        visit(page, server, view="event=wall")
        expect(page.locator(".lane.counter")).to_have_count(1)
        expect(page.locator(".lane.current .label > :first-child")).to_have_text(["cpu", "off-cpu"])


def test_marks_beyond_the_limit_are_counted(page, tmp_path):
    kills = [sample(at, [], event="mark", labels={"kind": "oom-kill"}) for at in range(203)]
    with serve("--store", import_samples(tmp_path / "store", kills).path) as server:
        page.goto(server.url)
        expect(page.get_by_label("Timeline")).to_contain_text("3 more marks")


def test_live_follows_the_store_and_shows_its_gap(page, tmp_path):
    store = import_samples(tmp_path / "store", [sample(at, ["old"]) for at in range(0, 2000, 20)])
    with serve("--store", store.path) as server:
        page.goto(f"{server.url}#tab=functions&live=200000")
        expect(names_in(page, "Stacks")).to_have_text(["old"])
        import_samples(store.path, [sample(180_000, ["new"])])
        expect(names_in(page, "Stacks")).to_have_text(["old", "new"])
        settle(page)
        lane(page).hover()
        expect(page.get_by_role("tooltip")).to_contain_text("Nothing was recording")


def test_empty_and_failed_states_say_why(page, shop, tmp_path):
    (tmp_path / "empty").mkdir()
    with serve("--store", tmp_path / "empty") as server:
        page.goto(server.url)
        expect(page.get_by_text("Nothing has been recorded")).to_be_visible()

    stacks = page.get_by_label("Stacks")
    with ExitStack() as running:
        server = running.enter_context(serve("--store", shop.path))
        visit(page, server, view="filter=app%3Dnobody")
        expect(stacks).to_contain_text("No cpu samples")
        page.get_by_label("Filter by").select_option("pid")
        page.get_by_label("Filter value").fill("ten")
        page.keyboard.press("Enter")
        expect(stacks.locator(".error")).to_contain_text("ten")
    stacks.get_by_role("button", name="Try again").click()
    expect(stacks).to_contain_text("The server does not answer")


def test_markup_in_names_stays_text(page, server):
    visit(page, server, view="group=app")
    page.get_by_role("row", name=ODD_APP).click()
    settle(page)
    expect(page.get_by_label("Selected")).to_have_text("1 s in 50 samples")
    expect(frame_at(page, 3).locator("code")).to_have_text(MARKUP)
    page.keyboard.press("f")
    page.get_by_role("row", name="onerror").click()
    expect(names_in(page, "Callers and callees")).to_have_text(["main"])
    assert page.locator("main img, main b:text('odd')").count() == 0


def test_bytes_that_are_not_utf8_stay_text(page, tmp_path):
    program = tmp_path / os.fsdecode(b"caf\xe9<i>")
    program.symlink_to("/bin/sh")
    loop = "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done"
    recording = record(tmp_path, [program, "-c", loop])
    shown = "caf\\xe9<i>"
    with serve("--store", recording.path) as server:
        page.goto(f"{server.url}#group=process")
        page.get_by_role("row", name=shown).click()
        settle(page)
        expect(page.get_by_label("Selected")).to_contain_text(re.compile(r"in [1-9]"))

    for suffix in ("html", "svg"):
        recording.query("flame", "--by", "process", "-o", tmp_path / f"graph.{suffix}")
    page.goto((tmp_path / "graph.html").as_uri())
    expect(frame_at(page, 1).locator("code")).to_have_text(shown)
    assert shown in "".join(ElementTree.parse(tmp_path / "graph.svg").getroot().itertext())


def test_a_saved_flame_graph_works_by_itself(page, shop, tmp_path):
    shop.query("flame", "-o", tmp_path / "graph.html")
    page.goto((tmp_path / "graph.html").as_uri())
    expect(page.locator("hgroup")).to_contain_text("1,050 samples")
    expect(frame_at(page, 3, 0.02).locator("code")).to_have_text(MARKUP)
    assert page.locator("img").count() == 0

    page.keyboard.press("i")
    page.wait_for_url(re.compile("inverted=1"))
    page.reload()
    for depth, name in enumerate(["render", "handle", "main", "shop"], 1):
        expect(frame_at(page, depth, 0.9)).to_contain_text(f"{name}Total 10 s (47.6%)")


def test_a_saved_diff_shows_what_came_and_went(page, shop, tmp_path):
    selection = ["--since", stamp(10_000), "--until", "+2s"]
    shop.query("diff", *selection, "-o", tmp_path / "diff.html")
    page.goto((tmp_path / "diff.html").as_uri())
    expect(frame_at(page, 3, 0.25)).to_contain_text(re.compile("parse.*Change \u22122 s"))
    expect(frame_at(page, 3, 0.75)).to_contain_text(re.compile(r"render.*Change \+2 s \(new\)"))


def test_the_theme_follows_the_system_until_it_is_chosen(page, server):
    page.emulate_media(color_scheme="dark")
    visit(page, server)
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.get_by_role("button", name="light and dark").click()
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "light")
