"""What a person does on the page, and where to look."""

from pathlib import Path

from playwright.sync_api import Locator, Page

from support.shop import START
from support.web import Server, settle

ROW_HEIGHT = 19
SCREENS = [(390, 844), (1024, 768), (1280, 720)]
# The names and figures that are cut short, or reach beyond the window, card or table that has them.
CUT_TEXTS = """[...document.querySelectorAll(`body, output, button, hgroup > *, .details span,
    .number, .name > span > span:not(.qualifier), .peak, .mark span, .flame .legend > *`)]
  .filter((one) => {
    if (one === document.body) return document.documentElement.scrollWidth > innerWidth;
    const range = document.createRange();
    range.selectNodeContents(one);
    const { left, right, width } = range.getBoundingClientRect();
    const holders = [one, one.closest(".table"), one.closest(".card"), document.body];
    return width > 0 && holders.some((holder) => {
      const box = holder?.getBoundingClientRect();
      return box && (left < box.left - 1 || right > box.right + 1);
    });
  }).map((one) => one.textContent)"""


def load(page: Page, url: str) -> None:
    """Afresh: for a new fragment alone, goto() would not wait for the page to notice."""
    if page.url.partition("#")[0] == url.partition("#")[0]:
        page.goto("about:blank")
    page.goto(url)


def visit(
    page: Page, server: Server, since: int = START, until: int = START + 20_000, view: str = ""
) -> None:
    load(page, f"{server.url}#range={since}-{until}&{view}")
    settle(page)


def url_of(page: Page) -> str:
    """Playwright's own `page.url` follows a change of the fragment only a moment later."""
    return str(page.evaluate("location.href"))


def open_saved(page: Page, path: Path, view: str = "") -> None:
    load(page, f"{path.as_uri()}#{view}")


def drag(page: Page, canvas: Locator, start: tuple[float, float], end: tuple[float, float]) -> None:
    """Each point is a pair of fractions of the canvas."""
    box = canvas.bounding_box()
    assert box
    for (x, y), press in [(start, page.mouse.down), (end, page.mouse.up)]:
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=2)
        press()
    settle(page)


def lane(page: Page, event: str = "cpu") -> Locator:
    return page.locator(f'.lane[data-event="{event}"] canvas')


def point_at(canvas: Locator, fraction: float, y: float = 5, click: bool = False) -> None:
    box = canvas.bounding_box()
    assert box
    (canvas.click if click else canvas.hover)(position={"x": fraction * box["width"], "y": y})


def frame_at(page: Page, depth: int, fraction: float = 0.5, click: bool = False) -> Locator:
    """Points at the flame graph, and returns what says which frame that is.

    It points only once, so wait for the graph that is meant before calling it.
    """
    point_at(page.get_by_role("application"), fraction, (depth + 0.5) * ROW_HEIGHT, click)
    return page.get_by_label("Frame", exact=True)


def names_in(page: Page, label: str) -> Locator:
    return page.get_by_label(label, exact=True).locator("td.name:visible > span")
