"""Using the page as a person would."""

import numpy as np
from playwright.sync_api import expect

from tests.support.processes import wait_for

HOSTILE = "<img src=x onerror=document.title='run'>"
PHONE = {"width": 390, "height": 800}
# What Chromium logs for a request that got no answer.
NO_ANSWER = "net::ERR_"
_TWO_FRAMES = (
    "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
)
_OUT_OF_REACH = """() => {
  const controls = document.querySelectorAll(":is(header, main) :is(a, button, input, select)");
  return [...controls].filter((control) => control.checkVisibility()).flatMap((control) => {
    control.scrollIntoView({ block: "center" });
    const { left, right, top, height } = control.getClientRects()[0];
    const hit = document.elementFromPoint((left + right) / 2, top + height / 2);
    return left >= 0 && right <= innerWidth && control.contains(hit) ? [] : [control.outerHTML];
  });
}"""


def visit(page, address):
    page.goto(address)
    page.wait_for_selector("[data-state=drawn]")


def reload(page):
    page.reload()
    page.wait_for_selector("[data-state=drawn]")


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def choose(page, path, field="data"):
    page.set_input_files(f"input[name={field}]", path)


def expect_alert(page, text):
    expect(page.get_by_role("alert").filter(has_text=text)).to_be_in_viewport()


def type_enter_on(page, control):
    """Reach it with the Tab key alone, and press Enter."""
    expect(control).to_be_visible()
    is_behind = """(control) =>
      control.compareDocumentPosition(document.activeElement) & Node.DOCUMENT_POSITION_FOLLOWING"""
    step = "Shift+Tab" if control.evaluate(is_behind) else "Tab"
    for _ in range(100):
        if control.evaluate("(control) => control === document.activeElement"):
            return page.keyboard.press("Enter")
        page.keyboard.press(step)
    raise AssertionError("Tab does not reach it")


def check_on_a_phone(page):
    """Nothing makes the page wider than the screen, or covers a control."""
    # While a trend is on its way, the controls that need it are out of reach on purpose.
    expect(page.locator("[inert]:visible")).to_have_count(0)
    wide = page.viewport_size
    page.set_viewport_size(PHONE)
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate(_OUT_OF_REACH) == []
    page.set_viewport_size(wide)
    # Firefox lays the page out later, and a click in between would land where the control was.
    page.wait_for_function(f"() => innerWidth === {wide['width']}")
    page.evaluate(_TWO_FRAMES)


def downloaded(place, button, folder):
    """The folder is watched, as Playwright misses a download that a script starts in Firefox."""
    earlier = set(folder.iterdir())
    press(place, button)

    def finished():
        new = set(folder.iterdir()) - earlier
        partial = any(path.suffix in (".crdownload", ".part") for path in new)
        return not partial and next((path for path in new if path.stat().st_size), None)

    return wait_for(finished)


def view_of(plot):
    """The ranges of its two axes."""
    return plot.evaluate("({ layout }) => [layout.xaxis.range, layout.yaxis.range]")


def on_map(page, xy):
    """Where places of the map are on the screen."""
    box = page.locator(".map").bounding_box()
    across, up = view_of(page.locator(".map .plot"))
    scales = np.array([box["width"] / np.ptp(across), -box["height"] / np.ptp(up)])
    assert abs(scales[0] / scales[1] + 1) < 0.02, "the aspect is not equal"
    return np.array([box["x"], box["y"]]) + (np.array(xy) - [across[0], up[1]]) * scales


def drag(page, *corners):
    page.mouse.move(*corners[0])
    page.mouse.down()
    for corner in corners[1:]:
        page.mouse.move(*corner, steps=3)
    page.mouse.up()


def drag_over(page, trend, start, stop):
    """From one share of a trend's width to another."""
    area = trend.locator(".nsewdrag")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    middle = box["y"] + box["height"] / 2
    drag(page, *((box["x"] + share * box["width"], middle) for share in (start, stop)))
