"""The web page: loading a store of 100 million samples, and zooming a flame graph of 100,000 nodes.

Times are taken in headless Chromium, which draws without a GPU here, up to the frame after the last
change to the page. CPU is the mean that the page's main thread and the server used for one run,
with Playwright's own work in the page. Run this with the tests' Python, which has Playwright.
"""

import argparse
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Browser, Page

from bench.recordings import record_mix, replay
from support.cost import process_cpu_seconds
from support.shop import import_samples, sample
from support.table import print_header, print_row
from support.web import chromium, serve, settle

LOAD_TARGET_MS = 2000
ZOOM_TARGET_MS = 50
ROUNDS = 5
LARGE_STORE_SAMPLES = 100_000_000

NEXT_FRAME = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"

# Clicks a point of the flame graph. Gives the milliseconds until that is drawn, or null if the
# click changed nothing.
ZOOM = f"""async (canvas, [fraction, y]) => {{
  const {{ left, top, width }} = canvas.getBoundingClientRect();
  const [before, start] = [location.hash, performance.now()];
  const point = {{ clientX: left + fraction * width, clientY: top + y }};
  canvas.dispatchEvent(new MouseEvent("click", point));
  await ({NEXT_FRAME})();
  return location.hash === before ? null : performance.now() - start;
}}"""


def page_clock(page: Page) -> Callable[[], float]:
    """Reads the milliseconds of CPU that the page's main thread has used from now on."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def read() -> float:
        metrics = session.send("Performance.getMetrics")["metrics"]
        return 1000 * float(next(one["value"] for one in metrics if one["name"] == "TaskDuration"))

    return read


def report(title: str, times: list[float], cpu: float, target: int) -> None:
    cells = [
        f"{value:,.0f} ms" for value in (statistics.median(times), max(times), cpu / len(times))
    ]
    print_row(title, *cells, len(times), f"{target:,} ms")


def measure_loading(browser: Browser, store: Path) -> None:
    times = []
    with serve("--store", store) as server:
        samples = server.ask("groups", by="event")["samples"]
        cpu = -1000 * process_cpu_seconds(server.pid)
        for _ in range(ROUNDS):
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            clock = page_clock(page)
            start = time.monotonic()
            page.goto(f"{server.url}#tab=functions")
            settle(page)
            page.evaluate(NEXT_FRAME)
            times.append(1000 * (time.monotonic() - start))
            cpu += clock()
            assert page.locator(".error").count() == 0
            assert page.locator(".functions tbody tr").count() > 0
            page.close()
        cpu += 1000 * process_cpu_seconds(server.pid)
    report(f"Timeline and function table of {samples:,} samples", times, cpu, LOAD_TARGET_MS)


def bushy_store(folder: Path) -> Path:
    """Each stack leaves an earlier one at a random depth, as real ones do."""
    generator = random.Random(1)
    stacks = [["main"]]
    while len(stacks) < 13_000:
        trunk = generator.choice(stacks)
        kept = trunk[: generator.randint(len(trunk) // 2 + 1, len(trunk))]
        stacks.append(kept + [f"shop.Part{generator.randrange(5000)}.run" for _ in range(8)])
    return import_samples(folder / "store", map(sample, range(len(stacks)), stacks)).path


def measure_zooming(browser: Browser, store: Path) -> None:
    generator = random.Random(1)
    times: list[float] = []
    with serve("--store", store) as server:
        nodes = len(server.ask("flame")["parent"])
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(server.url)
        settle(page)
        graph = page.get_by_role("application")
        clock = page_clock(page)
        while len(times) < 100:
            inward = graph.evaluate(ZOOM, [generator.random(), generator.uniform(60, 300)])
            page.locator(".flame-scroll").evaluate("scroller => scroller.scrollTop = 0")
            page.evaluate(NEXT_FRAME)
            if inward:
                times += [inward, graph.evaluate(ZOOM, [0.5, 5])]
        cpu = clock()
    report(f"Zooming a flame graph of {nodes:,} nodes, in or out", times, cpu, ZOOM_TARGET_MS)


def large_store(folder: Path) -> Path:
    """The same as bench_query.py's."""
    return replay(record_mix(folder / "mix", 60), folder / "large", LARGE_STORE_SAMPLES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", type=Path, help="one that `query --keep` made, to save minutes")
    options = parser.parse_args()
    with chromium() as browser, tempfile.TemporaryDirectory() as folder:
        print_header("In the browser", "Median", "Slowest", "CPU", "Runs", "Target")
        measure_zooming(browser, bushy_store(Path(folder)))
        measure_loading(browser, options.store or large_store(Path(folder)))


if __name__ == "__main__":
    main()
