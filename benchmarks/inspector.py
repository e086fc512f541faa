"""The inspector in headless Chromium: how fast a basemap opens, and whether it keeps up.

python -m benchmarks.inspector, from the project's root. Needs the `dev` extra and Chromium. It
also takes the picture in the docs.
"""

import time
from functools import partial
from typing import Any

from playwright.sync_api import sync_playwright

from benchmarks.harness import clustered_rows, heading, row, seconds, service
from drmap import Client
from tests.support.browser import launch
from tests.support.data import ROOT

VIEWPORT = {"width": 1366, "height": 768}


def opened(browser: Any, address: str) -> Any:
    """In a new tab with an empty cache, until the map is on the screen."""
    page = browser.new_page(viewport=VIEWPORT)
    page.goto(address)
    page.wait_for_selector("[data-state=drawn]", timeout=120_000)
    page.screenshot(clip={"x": 400, "y": 300, "width": 1, "height": 1})
    return page


def keep_up(page: Any, client: Client, basemap_id: str) -> None:
    points, tools = clustered_rows(9000, 20, seed=1), page.context.new_cdp_session(page)
    points[::20, 9] += 20
    heading(
        "Points sent, at 100 a second",
        "Rate reached",
        "Shown after, s",
        "Script memory, MB",
        "Elements",
    )
    for stop in (3000, 6000, 9000):
        start = time.monotonic()
        for number in range(3000):
            time.sleep(max(start + number / 100 - time.monotonic(), 0))
            client.addplot(basemap_id, points[[stop - 3000 + number]], stream="s")
        sent = time.monotonic()
        page.wait_for_function(
            f"() => document.querySelector('.totals').innerText.startsWith('{stop:,}')"
        )
        lag = time.monotonic() - sent
        tools.send("HeapProfiler.collectGarbage")
        heap, elements = tools.send("Runtime.getHeapUsage")["usedSize"], page.locator("*").count()
        row(
            f"{stop:,}", f"{3000 / (sent - start):.0f}", f"{lag:.2f}", f"{heap / 1e6:.1f}", elements
        )


def main() -> None:
    with service() as url, Client(url) as client, sync_playwright() as playwright:
        browser = launch(playwright, "chromium")
        small, large = (client.fit_basemap(clustered_rows(n, 20)) for n in (1000, 100_000))

        def open_and_close(address: str) -> None:
            opened(browser, address).close()

        times = seconds(*(partial(open_and_close, url + b.url) for b in (small, large)), repeats=3)
        heading("1,000 rows open in, s", "100,000 rows, s", "Ratio")
        row(*(f"{time:.2f}" for time in times), f"{times[1] / times[0]:.1f}×")
        keep_up(page := opened(browser, url + large.url), client, large.id)
        page.goto(url)
        page.click("text=Try the example")
        page.wait_for_selector("text=400 seen", timeout=120_000)
        page.locator(".alarms button").nth(3).click()
        page.screenshot(path=ROOT / "docs/inspector.png")


if __name__ == "__main__":
    main()
