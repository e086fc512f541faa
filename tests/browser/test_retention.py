"""What the page leaves in the service, and what it says when the service has dropped records."""

import gzip

import numpy as np
import pytest
from playwright.sync_api import expect

from drmap import Client
from tests.support.data import blobs
from tests.support.jobs import start_long_fit, wait_until_running
from tests.support.pages import choose, press, reload, visit
from tests.support.processes import Service, wait_for

ROWS = blobs(120, 4)[0]
HISTORY_LIMIT = 10


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """A service of its own, so that whatever it holds was left by the page."""
    folder = tmp_path_factory.mktemp("retention")
    with Service(folder, workers=1, DRMAP_HISTORY_LIMIT=str(HISTORY_LIMIT)) as running:
        yield running


@pytest.fixture
def client(service):
    with Client(service.url) as session:
        yield session


@pytest.fixture
def stored(service):
    """Gives the keys of some kinds that are new since the test began. Rows are kept in chunks."""
    with service.connect() as redis:
        earlier = set(redis.keys())
        yield (
            lambda *kinds: (
                {key for kind in kinds for key in redis.keys(f"drmap:{kind}:*")} - earlier
            )
        )


@pytest.fixture
def file(tmp_path):
    np.savetxt(tmp_path / "plant.csv", ROWS, delimiter=",", header="a,b,c,d", comments="")
    return tmp_path / "plant.csv"


def wait_until_no_copies(stored):
    wait_for(lambda: not stored("dataset", "job", "chunk"))


def drop(page, service, file):
    visit(page, service.url)
    page.set_input_files("input[type=file]", file)
    expect(page.get_by_text("Fit the basemap")).to_be_visible()


def test_a_fit_outlasts_a_reload_and_neither_cancel_nor_delete_leaves_a_copy(
    page, service, client, stored, file
):
    blocker = start_long_fit(service.url, n_rows=20_000)
    wait_until_running(client, blocker)
    blockers = stored("job", "chunk")
    drop(page, service, file)
    press(page, "Fit the basemap")
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    assert stored("dataset")
    press(page, "Cancel")
    wait_for(lambda: stored("dataset", "job", "chunk") == blockers)

    press(page, "Fit the basemap")
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    reload(page)
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    client.cancel(blocker, forget=True)
    page.wait_for_selector(".inspector[data-state=drawn]")
    wait_for(lambda: not stored("dataset", "job"))
    page.go_back()
    listed = page.get_by_role("row").filter(has_text="plant")
    press(listed, "Delete")
    expect(listed).to_have_count(0)
    wait_until_no_copies(stored)


def test_reading_again_replaces_the_copy_and_discard_removes_it(page, service, stored, file):
    drop(page, service, file)
    first = stored("dataset")
    page.click("text=How the file is read")
    press(page, "Read again")
    wait_for(lambda: len(now := stored("dataset")) == 1 and now != first)
    press(page, "Discard")
    wait_until_no_copies(stored)


def test_what_is_left_behind_is_listed_until_it_is_removed(page, service, stored, file, tmp_path):
    packed = tmp_path / "long.csv.gz"
    packed.write_bytes(gzip.compress(b"a,b\n" + b"1.00000000000000,2.00000000000000\n" * 500_000))
    statuses = []
    page.on("response", lambda response: statuses.append(response.status))
    drop(page, service, packed)
    expect(page.get_by_text("500,000 rows and 2 columns")).to_be_visible()
    assert 202 in statuses
    page.click("nav >> text=Score and compare")
    expect(page.locator("h1")).to_have_text("Can I trust this picture?")
    choose(page, file)
    for method in "bandmap", "tsne":
        page.get_by_label(method).uncheck()
    press(page, "Compare methods")
    expect(page.locator(".maps h2")).to_have_count(1)
    page.click("nav >> text=Basemaps")
    expect(page.locator(".work a")).to_have_text(["Score of plant.csv", "long.csv.gz"])
    for left in 1, 0:
        press(page.locator(".work tr").first, "Remove")
        expect(page.locator(".work a")).to_have_count(left)
    wait_until_no_copies(stored)


def test_a_gap_in_the_feed_is_told_and_the_feed_goes_on(page, service, client):
    basemap = client.fit_basemap(ROWS, method="pca")
    page.goto(service.url + basemap.url)
    expect(page.get_by_text("live", exact=True)).to_be_visible()
    client.addplot(basemap.id, ROWS[: 3 * HISTORY_LIMIT])
    expect(page.get_by_role("alert")).to_contain_text("Some points are missing here")
    expect(page.locator(".totals")).to_contain_text(f"{HISTORY_LIMIT} seen here")
    client.addplot(basemap.id, ROWS[:1])
    expect(page.locator(".totals")).to_contain_text(f"{HISTORY_LIMIT + 1} seen here")
