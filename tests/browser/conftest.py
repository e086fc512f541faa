import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browser import PROGRAMS, launch, path_of


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request, downloads):
    if not path_of(request.param):
        pytest.skip(f"{request.param} is not on PATH")
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        yield launch(playwright, request.param, downloads_path=downloads)


@pytest.fixture
def page(browser):
    """Fails the test for an error in the console, or a request to another host."""
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    errors = []
    hosts = set()
    page.set_default_timeout(90_000)
    page.refusals = []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("request", lambda r: r.url.startswith("http") and hosts.add(r.url.split("/")[2]))
    yield page
    page.close()
    # Chromium logs every 4xx, and a test lists those that it provokes.
    assert [
        e for e in errors if not any(f"status of {status}" in e for status in page.refusals)
    ] == []
    assert len(hosts) == 1
