from functools import cache, partial

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browser import PROGRAMS, launch, path_of

PATIENCE_MILLISECONDS = 90_000


def pytest_generate_tests(metafunc):
    """Every test runs in Chromium, and those of the main paths in Firefox too."""
    if "browser" in metafunc.fixturenames:
        is_main = metafunc.definition.get_closest_marker("main_path")
        metafunc.parametrize("browser", PROGRAMS if is_main else ["chromium"], indirect=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A page that is still open would ask for the monitors that other fixtures go on to delete."""
    try:
        return (yield)
    finally:
        if page := item.funcargs.get("page"):
            page.close()


@pytest.fixture(scope="package")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="package")
def launched(downloads):
    """Playwright runs an event loop in this thread, so it must not outlast these tests."""
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with sync_playwright() as playwright:
        yield cache(partial(launch, playwright, downloads_path=downloads))


@pytest.fixture
def browser(request, launched):
    if not path_of(request.param):
        pytest.skip(f"{request.param} is not on PATH")
    return launched(request.param)


@pytest.fixture
def page(browser):
    """Fails the test for an error in the console, or a request to another host."""
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    errors = []
    hosts = set()
    page.set_default_timeout(PATIENCE_MILLISECONDS)
    # Chromium logs every request that fails, so a test lists the statuses that it provokes.
    page.refusals = []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("request", lambda r: r.url.startswith("http") and hosts.add(r.url.split("/")[2]))
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    assert [e for e in errors if not any(str(status) in e for status in page.refusals)] == []
    assert len(hosts) == 1
