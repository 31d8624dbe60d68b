"""The figures that the page and saved flame graphs show, against stores whose truth is known."""

import re
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from support import ROOT, Daemon, Profile
from support.overflow import FREQUENCY, overflow_ring
from support.page import drag, frame_at, lane, load, names_in, open_saved, point_at, visit
from support.shop import PERIOD, START, import_samples, sample
from support.web import serve, settle

pytest_plugins = ["support.page_fixtures"]

HOUR = 3_600_000
MINUS = "\u2212"
# How many pixels of a canvas's left and right halves are red.
RED_PIXELS = """canvas => [0, canvas.width / 2].map((left) => {
  const { data } = canvas.getContext("2d").getImageData(left, 0, canvas.width / 2, canvas.height);
  return data.filter((red, at) => at % 4 === 0 && red > 2 * data[at + 1] && data[at + 3]).length;
})"""
SWATCHES = """swatches => swatches.map(
  (swatch) => [swatch.title, getComputedStyle(swatch.firstChild).backgroundColor])"""


@pytest.fixture
def serving(tmp_path):
    @contextmanager
    def serve_samples(samples):
        with serve("--store", import_samples(tmp_path / "store", samples).path) as server:
            yield server

    return serve_samples


def seconds_of(stack, since, seconds, **fields):
    """One busy CPU, from so many milliseconds after START."""
    return [sample(at, stack, **fields) for at in range(since, since + seconds * 1000, 20)]


def counter(event, share, **fields):
    reading = {"value_unit": "nanoseconds", "shape": "interval", "duration": 5 * 10**9}
    value = int(share * 5e9)
    return [sample(at, [], event=event, value=value, **reading, **fields) for at in (0, 5000)]


def peak_of(page, event="cpu"):
    return page.locator(f'.lane[data-event="{event}"] .peak')


def calls_of(page):
    return page.get_by_label("Callers and callees", exact=True).locator("tbody tr")


def choose_function(page, name):
    page.locator(".functions > .pane").get_by_role("row", name=name).click()
    settle(page)


def test_no_zoom_shows_more_cpus_than_were_busy(page, serving):
    """Two CPUs at 49 Hz. The same store also holds a finer recording, which must not decide."""
    period = 10**9 // 49
    both = [
        sample(at * 1000 // 49, ["main"], value=period, cpu=cpu)
        for at in range(490)
        for cpu in range(2)
    ]
    with serving([*both, sample(15_000, ["main"], value=10**6)]) as server:
        for since, length in [(3000, 1000), (3033, 1000), (3055, 10), (0, 10_000), (9000, 4000)]:
            visit(page, server, START + since, START + since + length)
            peak = peak_of(page).text_content()
            # A step of 100 ms holds five samples of 20.4 ms, or now and then four.
            assert peak == "2.04 CPUs", (since, length)


def test_lost_seconds_are_marked_and_not_idle(page, tmp_path, cgroup):
    with Daemon(tmp_path / "store", cgroup, "--frequency", FREQUENCY) as daemon:
        calm_until, since, until = (int(1000 * time) for time in overflow_ring(daemon, cgroup))
    with serve("--store", daemon.path) as server:
        visit(page, server, since, until, "heat=1")
        for canvas in lane(page), page.get_by_role("img", name="Heat map"):
            assert min(canvas.evaluate(RED_PIXELS)) > 0
        point_at(lane(page), 0.5)
        expect(page.get_by_role("tooltip")).to_contain_text(re.compile(r"Lost [\d,]+ samples"))
        visit(page, server, calm_until - 1000, calm_until - 100)
        assert lane(page).evaluate(RED_PIXELS) == [0, 0]


def test_thinned_data_is_neither_idle_nor_passed_off_as_the_selection(page):
    """The first two seconds of this store are thinned."""
    store, first = Profile(ROOT / "tests/fixtures/format-1/store"), 1_700_000_000_000
    with serve("--store", store.path) as server:
        visit(page, server, first, first + 2000, "stack=thread")
        point_at(lane(page), 0.5)
        expect(page.get_by_role("tooltip")).to_contain_text("Thinned data lacks")
        expect(page.locator('.lane[data-event="cpu"] .caution')).to_have_attribute(
            "title", re.compile("thinned")
        )

        visit(page, server, first + 500, first + 600)
        window = store.json("top", "--since", first + 500, "--until", "+100ms")["window"]
        since, until = (window[end][11:23] for end in ("since", "until"))
        assert since < "22:13:20.500"
        expect(page.get_by_label("Selected")).to_contain_text(re.compile(f"{since} . {until}"))


def test_shares_are_not_added_up(page, serving):
    samples = [
        sample(0, ["main"], host="a"),
        *counter("host.pressure.cpu", 0.6, host="a"),
        *counter("host.pressure.io", 0.48, host="a"),
        *counter("host.pressure.cpu", 0.55, host="b"),
        *counter("jvm.gc.pause", 0.7, host="a", pid=1, app="orders.jar"),
        *counter("jvm.gc.pause", 0.5, host="a", pid=2, app="orders.jar"),
    ]
    with serving(samples) as server:
        visit(page, server, until=START + 10_000)
        expect(peak_of(page, "host.pressure")).to_have_text("60.0%")
        expect(peak_of(page, "jvm.gc.pause")).to_have_text("70.0%")
        point_at(lane(page, "host.pressure"), 0.25)
        expect(page.get_by_role("tooltip").locator(".row")).to_have_text(
            ["host.pressure.cpu a60.0%", "host.pressure.cpu b55.0%", "host.pressure.io a48.0%"]
        )


def test_a_cpu_that_waits_for_io_is_not_in_use(page, serving):
    parts = {"user": 0.25, "system": 0.25, "iowait": 1, "idle": 0.5}
    counters = [one for part, cpus in parts.items() for one in counter(f"host.cpu.{part}", cpus)]
    with serving([sample(0, ["main"]), *counters]) as server:
        visit(page, server, until=START + 10_000)
        expect(peak_of(page, "host.cpu")).to_have_text("0.5 CPUs")
        expect(peak_of(page, "host.cpu.iowait")).to_have_text("1 CPU")


def test_an_app_has_one_colour_of_its_own(page, serving):
    """Three groups of six apps: two use the CPU one after the other, and one the disk."""
    samples = [
        sample(since + n, ["main"], event=event, pid=100 * group + n + 1, app=f"app{group}-{n}")
        for group, (since, event) in enumerate([(0, "cpu"), (10_000, "cpu"), (0, "disk")])
        for n in range(6)
    ]
    seen = set()

    def look(expected):
        settle(page)
        swatches = page.locator(".legend-slot .swatch")
        expect(swatches.first).to_contain_text(expected)
        seen.update(map(tuple, swatches.evaluate_all(SWATCHES)))

    with serving(samples) as server:
        visit(page, server, until=START + 8000)
        look("app0")
        for event, expected in [("disk", "app2"), ("cpu", "app0")]:
            page.get_by_role("button", name=event, exact=True).click()
            look(expected)
        for key, expected in [("]", "app1"), ("[", "app0")]:
            page.keyboard.press(key)
            look(expected)
    assert len(seen) == len({name for name, _ in seen}) == len({shade for _, shade in seen}) == 18


@pytest.fixture(scope="module")
def nested(tmp_path_factory):
    """work() has 6 s of its own, a third of them interpreted, and 2 s in what it calls."""
    compiled, interpreted = (
        [{}, {}, {"kind": f"java-{how}"}] for how in ("compiled", "interpreted")
    )
    samples = [
        *seconds_of(["main", "often", "work"], 0, 4, frames=compiled),
        *seconds_of(["main", "seldom", "work"], 4000, 2, frames=interpreted),
        *seconds_of(["main", "often", "work", "help"], 6000, 2, frames=[*compiled, {}]),
    ]
    store = import_samples(tmp_path_factory.mktemp("nested") / "store", samples)
    hottest = store.json("top")["rows"][0]
    assert [hottest[key] for key in ("function", "self", "total")] == ["work", 6e9, 8e9]
    return store


@pytest.mark.parametrize("kind", ["served", "saved", "saved with callers"])
def test_an_inverted_graph_has_the_figures_of_top(page, nested, tmp_path, kind):
    depth = 2 if kind == "saved with callers" else 1
    if kind == "served":
        with serve("--store", nested.path) as server:
            visit(page, server, view="inverted=1")
    else:
        nested.query("flame", *["--callers"] * (depth - 1), "-o", tmp_path / "graph.html")
        open_saved(page, tmp_path / "graph.html", "inverted=1")
    expect(frame_at(page, depth, 0.1)).to_have_text("workTotal 8 s (100.0%)Self 6 s (75.0%)")
    expect(frame_at(page, depth + 2, 0.1)).to_have_text("mainTotal 4 s (50.0%)")


def test_a_file_of_callers_turns_over_into_the_plain_graph(page, nested, tmp_path):
    nested.query("flame", "--by", "unit,app", "--callers", "-o", tmp_path / "graph.html")
    open_saved(page, tmp_path / "graph.html")
    page.get_by_role("button", name="Inverted").click()
    path = [("shop.service", 8, 0), ("shop", 8, 0), ("main", 8, 0), ("often", 6, 0), ("work", 6, 4)]
    for depth, (name, total, own) in enumerate(path, 1):
        expect(frame_at(page, depth, 0.1)).to_have_text(
            re.compile(f"^{name}Total {total} s .*Self {own} ")
        )
    expect(page.locator("hgroup")).not_to_contain_text("callers below")


def test_callers_that_a_file_left_out_are_marked(page, tmp_path):
    """A stack of under 1/65,536 loses its callers, but not in the graph turned over."""
    heavy, light = sample(0, ["main", "heavy"], value=10**5 * PERIOD), sample(1, ["main", "light"])
    import_samples(tmp_path / "store", [heavy, light]).query(
        "flame", "--by", "none", "--callers", "-o", tmp_path / "graph.html"
    )
    open_saved(page, tmp_path / "graph.html")
    expect(page.locator("footer")).to_contain_text("is [pruned]")
    open_saved(page, tmp_path / "graph.html", "inverted=0")
    expect(frame_at(page, 1)).to_contain_text("mainTotal 33 min 20 s (100.0%)")
    expect(page.locator("footer")).not_to_contain_text("[pruned]")


@pytest.fixture(scope="module")
def shop_server(shop):
    with serve("--store", shop.path) as running:
        yield running


@pytest.mark.parametrize(("event", "missing"), [("lock", "lock"), ("wall", "off-cpu")])
def test_an_event_that_was_not_recorded_says_how_to_record_it(
    page, shop, shop_server, event, missing
):
    visit(page, shop_server, view=f"event={event}")
    expect(page.get_by_label("Event", exact=True)).to_have_value(event)
    (warning,) = (text for text in shop.json("top", "-e", event)["warnings"] if missing in text)
    assert "events" in warning
    expect(page.locator(".warnings")).to_contain_text(warning)
    if event == missing:
        expect(page.get_by_label("Selected")).to_have_text("no samples")
        expect(page.locator(".analysis .notice:visible")).to_contain_text("No lock samples")


def test_the_events_of_the_command_line_are_all_shown(page, tmp_path):
    samples = [sample(0, ["main"]), sample(100, ["main"], event="lock")]
    store = import_samples(tmp_path / "store", samples)
    with serve("--store", store.path, "-e", "cpu", "-e", "lock") as server:
        page.goto(server.url)
        expect(page.get_by_label("Selected")).to_have_text("40 ms in 2 samples")
        load(page, f"{server.url.partition('#')[0]}#event=lokc")
        expect(page.locator(".analysis .error")).to_contain_text("did you mean 'lock'?")


def test_an_unrecorded_or_longer_baseline_is_explained(page, shop_server):
    visit(page, shop_server, view="compare=1")
    expect(page.get_by_label("Baseline", exact=True)).to_contain_text("not recorded")
    expect(page.locator(".warnings")).to_contain_text(re.compile("base.*record"))

    spans = f"select={START + 10_000}-{START + 12_000}&base={START}-{START + 4000}"
    visit(page, shop_server, view=f"compare=1&{spans}")
    expect(page.get_by_label("Baseline", exact=True)).to_contain_text("scaled \u00d70.5")
    expect(page.locator(".warnings")).to_contain_text(re.compile("base.*scaled"))


def test_a_baseline_an_hour_earlier_follows_the_selection(page, serving):
    samples = [*seconds_of(["old"], 0, 6), *seconds_of(["new"], HOUR, 6)]
    with serving(samples) as server:
        since = START + HOUR
        visit(page, server, since, since + 6000, f"compare=1&select={since}-{since + 2000}")
        choice, baseline = (
            page.get_by_label(n, exact=True) for n in ("Baseline's time", "Baseline")
        )
        choice.select_option("an hour earlier")
        expect(baseline).to_contain_text(re.compile("14:00:00 . 14:00:02"))
        choice.blur()
        page.keyboard.press("]")
        expect(baseline).to_contain_text(re.compile("14:00:02 . 14:00:04"))
        expect(choice).to_have_value("an hour earlier")

        settle(page)
        page.keyboard.down("Shift")
        drag(page, lane(page), (0.1, 0.5), (0.2, 0.5))
        page.keyboard.up("Shift")
        expect(choice).to_have_value("")
        dragged = re.search(r"2026\S+ \S+ . \S+", baseline.text_content())[0]
        page.keyboard.press("]")
        settle(page)
        expect(baseline).to_contain_text(dragged)


def test_callers_are_compared_with_the_baselines(page, shop_server):
    """render() has taken parse()'s place, and the baseline is twice as long."""
    spans = f"select={START + 10_000}-{START + 12_000}&base={START}-{START + 4000}"
    visit(page, shop_server, view=f"tab=functions&compare=1&{spans}")
    choose_function(page, "handle")
    expect(calls_of(page)).to_have_text(["main2 s0", f"parse0{MINUS}2 s", "render2 s+2 s"])
    choose_function(page, "parse")
    expect(calls_of(page)).to_have_text([f"handle0{MINUS}2 s"])


def test_callers_are_those_of_the_chosen_module(page, serving):
    def calling(caller, since, seconds, **frame):
        return seconds_of([caller, "init", "step"], since, seconds, frames=[{}, frame, {}])

    samples = [
        *calling("start", 0, 1, module="liba.so"),
        *calling("plug", 1000, 2, module="libb.so"),
        *calling("boot", 3000, 3, module="ext4", kind="kernel"),
    ]
    with serving(samples) as server:
        visit(page, server, view="tab=functions")
        choose_function(page, "init liba.so")
        expect(calls_of(page)).to_have_text(["start1 s100.0%", "step1 s100.0%"])
        expect(page.locator(".functions [aria-current=true]")).to_have_count(1)

        calls_of(page).filter(has_text="step").click()
        expect(names_in(page, "Callers and callees")).to_have_text(
            ["init ext4", "init libb.so", "init liba.so"]
        )
        calls_of(page).filter(has_text="libb.so").click()
        expect(calls_of(page)).to_have_text(["plug2 s100.0%", "step2 s100.0%"])

        # A comparison has one row for both libraries, and one for the kernel.
        page.keyboard.press("c")
        expect(names_in(page, "Callers and callees")).to_have_text(["plug", "start", "step"])

        visit(page, server, view=urlencode({"tab": "functions", "function": "in*"}))
        expect(names_in(page, "Callers and callees")).to_have_text(
            ["boot", "plug", "start", "step"]
        )


def test_a_chosen_name_is_no_glob(page, serving):
    """As a glob, "[unknown]" would match "n" once the selection has no frame of that name."""
    samples = [*seconds_of(["lost", "[unknown]"], 0, 1), *seconds_of(["other", "n"], 1000, 1)]
    with serving(samples) as server:
        visit(page, server, view=f"tab=functions&select={START}-{START + 1000}")
        choose_function(page, "[unknown]")
        expect(names_in(page, "Callers and callees")).to_have_text(["lost"])
        page.keyboard.press("]")
        expect(page.get_by_label("Callers and callees", exact=True)).to_contain_text("no sample")


@pytest.mark.parametrize("group", ["process", "thread"])
def test_a_row_selects_itself_alone(page, serving, group):
    """All have the pid 10: on another host, and before an exec."""
    samples = [
        *seconds_of(["main"], 0, 1, host="a", process="sh", thread="sh"),
        *seconds_of(["main"], 1000, 2, host="a", process="shop"),
        *seconds_of(["main"], 0, 4, host="b", process="shop"),
    ]
    with serving(samples) as server:
        visit(page, server, view=f"group={group}")
        rows = page.get_by_label("Breakdown").locator("tbody tr")
        expect(rows).to_have_count(3)
        for index, seconds in enumerate([4, 2, 1]):
            rows.nth(index).click()
            settle(page)
            expect(page.get_by_label("Selected")).to_contain_text(f"{seconds} s in")
            rows.click()
            settle(page)
            expect(page.get_by_label("Selected")).to_contain_text("7 s in")


def test_a_row_narrows_a_glob_that_matches_it(page, shop_server):
    visit(page, shop_server, view=urlencode({"group": "unit", "filter": "unit=*.service"}))
    page.get_by_role("row", name="odd.service").click()
    expect(page.get_by_label("Selected")).to_have_text("1 s in 50 samples")


def test_a_file_without_times_shows_its_count_and_no_rate(page, tmp_path):
    (path := tmp_path / "stacks").write_text("main;parse 333\n")
    with serve("--store", path) as server:
        load(page, server.url)
        expect(page.locator(".peak")).to_have_text("333")
        expect(page.get_by_label("Selected")).to_have_text("333 samples")
