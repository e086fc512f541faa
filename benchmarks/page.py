"""The page in headless Chromium: how soon its screens open, and whether it keeps up.

python -m benchmarks.page [fleet] [history] [maps] [memory] [pictures], from the project's root.
Needs the `dev` extra and Chromium. `pictures` renews those in the docs.
"""

import statistics
import sys
import time
from functools import partial
from typing import Any

from playwright.sync_api import sync_playwright

from benchmarks.harness import clustered_rows, heading, row, seconds
from benchmarks.monitors import readings, send_a_year, times
from benchmarks.operations import running
from drcore.synthetic import pump
from tests.support.browser import launch
from tests.support.data import ROOT

VIEWPORT = {"width": 1366, "height": 768}
SPARKS_DRAWN = """() => [...document.querySelectorAll(".spark")].every(
  (spark) => spark.getBoundingClientRect().top > innerHeight || spark.firstChild
)"""


def opened(browser: Any, address: str) -> Any:
    """In a new tab with an empty cache, until all that is in view is on the screen."""
    page = browser.new_page(viewport=VIEWPORT)
    page.set_default_timeout(120_000)
    page.goto(address)
    page.wait_for_function("() => document.querySelector('[data-state=drawn]')")
    page.wait_for_function(SPARKS_DRAWN)
    page.screenshot(clip={"x": 400, "y": 300, "width": 1, "height": 1})
    return page


def compare(browser: Any, addresses: dict[str, str]) -> None:
    def open_and_close(address: str) -> None:
        opened(browser, address).close()

    first, second = seconds(*(partial(open_and_close, one) for one in addresses.values()))
    heading(*(f"{title}, s" for title in addresses), "Ratio")
    row(f"{first:.2f}", f"{second:.2f}", f"{second / first:.1f}×")


def fleet(browser: Any) -> None:
    """Each monitor has a day of rows."""
    with running(1) as (small, few, _), running(1) as (large, many, _):
        for client, count in (few, 5), (many, 200):
            basemap_id = client.fit_basemap(readings(2000), method="pca").id
            for number in range(count):
                client.put_monitor(name := f"pump {number}", basemap_id, interval="1d", on_delay=5)
                client.send(name, readings(1440, 1 + number), timestamps=times(0, 1440))
                client.trend(name)
        compare(browser, {"5 monitors": small.url, "200 monitors": large.url})
        heading("From sending a fault until it shows on", "Median, s", "Worst of 7, s")
        for title, first in ("The fleet", 100), ("Its monitor", 150):
            delays = [
                delay_of_fault(browser, large.url, many, f"pump {number}", title == "The fleet")
                for number in range(first, first + 7)
            ]
            row(title, f"{statistics.median(delays):.2f}", f"{max(delays):.2f}")


def delay_of_fault(browser: Any, url: str, client: Any, name: str, on_fleet: bool) -> float:
    page = opened(browser, url if on_fleet else f"{url}/#/monitor/{name}")
    time.sleep(1)
    selector = ".fleet .open a" if on_fleet else ".incidents a"
    before = page.locator(selector).count()
    start = time.perf_counter()
    client.send(name, readings(6) + 30, timestamps=times(1440, 6))
    page.wait_for_function(f"() => document.querySelectorAll('{selector}').length > {before}")
    delay = time.perf_counter() - start
    page.close()
    return delay


def history(browser: Any) -> None:
    with running() as (service, client, _):
        send_a_year(client, "pump")
        address = f"{service.url}/#/monitor/pump?last="
        compare(browser, {"An hour": f"{address}hour", "A year": f"{address}year"})


def maps(browser: Any) -> None:
    with running() as (service, client, _):
        fitted = {f"{n:,} rows": client.fit_basemap(clustered_rows(n, 20)) for n in (1000, 100_000)}
        compare(browser, {title: service.url + basemap.url for title, basemap in fitted.items()})


def memory(browser: Any) -> None:
    """One point in 20 is an anomaly, and every thousandth begins a fault."""
    points = clustered_rows(100_000, 20, seed=1)
    points[::20, 9] += 8
    points.reshape(-1, 1000, 20)[:, :20, 9] += 20
    marks = range(20_000, len(points) + 1, 20_000)
    heading("Script memory in MB, and elements, after", *(f"{mark:,}" for mark in marks))
    with running() as (service, client, _):
        basemap = client.fit_basemap(clustered_rows(10_000, 20))
        client.put_monitor("pump", basemap.id, interval="1d", on_delay=5)
        screens = {
            "A basemap": (basemap.url, partial(client.addplot, basemap.id, stream="s")),
            "A monitor": ("/#/monitor/pump", partial(client.send, "pump")),
        }
        for title, (address, send) in screens.items():
            page = opened(browser, service.url + address)
            tools = page.context.new_cdp_session(page)
            sizes = []
            for stop in range(100, len(points) + 1, 100):
                send(points[stop - 100 : stop], timestamps=times(stop - 100, 100))
                if stop in marks:
                    page.wait_for_timeout(6000)
                    tools.send("HeapProfiler.collectGarbage")
                    heap = tools.send("Runtime.getHeapUsage")["usedSize"]
                    sizes.append(f"{heap / 1e6:.1f} ({page.locator('*').count():,})")
            assert title != "A basemap" or page.get_by_text("100,000 seen here").is_visible()
            row(title, *sizes)
            page.close()


def pictures(browser: Any) -> None:
    normal, points = pump.pump()
    with running() as (service, client, _):
        basemap = client.fit_basemap(normal, labels="mode", name="Example pump")
        client.addplot(basemap.id, points, stream="example")
        for number, rows in enumerate([points, *pump.fleet().values(), points[:240]], 1):
            client.put_monitor(f"pump {number}", basemap.id, interval="1d")
            client.send(f"pump {number}", rows)
        leak = next(one for one in client.incidents("pump 1") if 85 < one.start < 100)
        client.review(leak.id, label="leak", note="seal replaced")
        newest = next(client.incidents("pump 3"))
        addresses = {
            "fleet": "/",
            "monitor": f"/#/monitor/pump 3?incident={newest.id}",
            "inspector": basemap.url,
        }
        for name, address in addresses.items():
            page = opened(browser, service.url + address)
            page.wait_for_timeout(2000)
            clip = VIEWPORT | {"x": 0, "y": 0, "height": 460 if name == "fleet" else 768}
            page.screenshot(path=ROOT / f"docs/{name}.png", clip=clip)


if __name__ == "__main__":
    with sync_playwright() as playwright:
        chromium = launch(playwright, "chromium")
        for step in (fleet, history, maps, memory, pictures):
            if not sys.argv[1:] or step.__name__ in sys.argv[1:]:
                step(chromium)
