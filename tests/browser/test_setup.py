import re
import secrets

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.data import blobs
from tests.support.fleet import with_fault
from tests.support.pages import (
    NO_ANSWER,
    check_on_a_phone,
    choose,
    drag_over,
    expect_alert,
    press,
    reload,
    type_enter_on,
    visit,
)
from tests.support.streams import COLUMNS, minutes

FRAME = pd.DataFrame(blobs(90, 3)[0], columns=["a", "b", "c"]).assign(kind=30 * ["x", "y", "z"])


def start(page, service, path, goal="basemap"):
    visit(page, f"{service.url}/#/new?goal={goal}")
    choose(page, path)


def fitted(page, client):
    press(page, "Fit the basemap")
    page.wait_for_selector(".inspector[data-state=drawn]")
    return client.basemap(page.url.rpartition("/")[2])


@pytest.mark.main_path
def test_from_a_history_to_a_live_monitor(page, service, client, tmp_path, request):
    page.refusals = [404, 422]
    rows = with_fault(2000, 1500, 1560)
    rows[300:340, 0] = 0
    name = secrets.token_hex(4)
    history = pd.DataFrame(rows, columns=COLUMNS).assign(time=minutes(len(rows)))
    history[::-1].to_csv(tmp_path / f"{name}.csv", index=False)
    start(page, service, tmp_path / f"{name}.csv", "monitor")
    drag_over(page, page.locator(".trend").first, 0.01, 0.5)
    expect(page.get_by_label("Training period, to")).to_have_value(re.compile("2026-03-02T16"))
    page.check("text=a stretch to leave out")
    drag_over(page, page.locator(".trend").first, 0.14, 0.18)
    page.get_by_label("Left out 1, from").fill("2026-03-02T05:00")
    page.get_by_label("Left out 1, to").fill("2026-03-02T05:40")
    page.get_by_label("Training period, from").fill("2026-03-02T00:00")
    page.get_by_label("Training period, to").fill("2026-03-02T16:40")
    page.get_by_label("Method").select_option("pca")
    page.get_by_label("Rows before an alarm").fill("4")
    press(page, "Run the backtest")
    result = page.locator(".backtest")
    expect(result).to_contain_text("in 1,000 rows")
    reload(page)
    expect(result.get_by_role("row").filter(has_text="2026-03-03 01:0")).to_contain_text("heat")
    check_on_a_phone(page)

    page.get_by_label("Points are due every").fill("often")
    press(page, "Go live")
    expect_alert(page, "Points are due every: expected")
    page.get_by_label("Points are due every").fill("1d")
    type_enter_on(page, page.get_by_role("button", name="Go live"))
    expect(page.get_by_text("waits for its first point")).to_be_visible()
    request.addfinalizer(lambda: client.delete_monitor(name))
    monitor = client.monitor(name)
    assert (client.basemap(monitor.basemap_id).n_rows, monitor.options.on_delay) == (960, 4)
    assert [basemap.name for basemap in client.basemaps()].count(name) == 1


def test_a_backtest_goes_when_its_periods_change(page, service, tmp_path):
    np.save(tmp_path / "rows.npy", with_fault(900, 700, 750))
    start(page, service, tmp_path / "rows.npy", "monitor")
    expect(page.get_by_label("Training period, to")).to_have_value("300")
    press(page, "Run the backtest")
    expect(page.locator(".backtest")).to_contain_text("row 700")
    press(page, "Leave a stretch out")
    expect(page.get_by_role("button", name="Go live")).to_be_hidden()

    frame = pd.DataFrame(with_fault(900), columns=COLUMNS).assign(time=minutes(900))
    frame.loc[40, "time"] = None
    frame.to_csv(tmp_path / "timed.csv", index=False)
    choose(page, tmp_path / "timed.csv")
    expect(page.get_by_label("Training period, to")).to_have_value("2026-03-02T05:00")
    expect(page.get_by_label("Left out 1, from")).to_have_count(0)


def test_choices_outlast_reading_again_and_a_reload(page, service, client, tmp_path):
    frame = FRAME.astype({"b": object})
    frame.loc[[3, 4, 5], "b"] = "Bad thing", "I/O Timeout", -999.5
    frame.to_csv(tmp_path / "a.csv", index=False, sep=";")
    start(page, service, tmp_path / "a.csv")
    page.get_by_label("c", exact=True).select_option("ignored")
    page.get_by_label("Name", exact=True).fill("mine")
    page.get_by_label("Clusters", exact=True).select_option("column:kind")
    page.click("text=How the file is read")
    page.get_by_label("Words for empty cells").fill("Bad thing, I/O Timeout,-999.5")
    page.get_by_label("Delimiter").select_option(";")
    with page.expect_response("**/datasets"):
        press(page, "Read again")
    page.wait_for_function("() => location.hash.includes('data=')")
    reload(page)
    basemap = fitted(page, client)
    assert (basemap.name, basemap.roles["c"]) == ("mine", "ignored")
    assert basemap.labels == ["x", "y", "z"]
    assert [row.values[1] for row in client.rows(basemap.id)][3:6] == 3 * [None]


def test_the_sheet_that_is_picked_is_fitted(page, service, client, tmp_path):
    page.refusals = [422]
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for size in 40, 60:
            FRAME[:size].to_excel(book, sheet_name=f"{size} rows", index=False)
    start(page, service, tmp_path / "book.xlsx")
    expect_alert(page, "name one with “Sheet”")
    page.get_by_role("combobox", name="Sheet").select_option("40 rows")
    expect(page.get_by_text("40 rows and 4 columns")).to_be_visible()
    page.get_by_role("combobox", name="Sheet").select_option("60 rows")
    assert fitted(page, client).n_rows == 60


def test_an_encoding_and_a_decimal_mark_are_picked_in_the_pages_own_words(page, service, tmp_path):
    page.refusals = [422]
    (tmp_path / "a.csv").write_text("温度;b\n1.234;2\n5.678;3\n", "cp932")
    start(page, service, tmp_path / "a.csv")
    expect_alert(page, "name its “Encoding”")
    page.get_by_label("Encoding").select_option("cp932")
    expect_alert(page, "name the decimal mark under “Decimal mark”")
    page.get_by_label("Decimal mark").select_option(",")
    expect(page.get_by_label("温度")).to_have_value("number")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_hundreds_of_long_tags_are_read_whole_and_searched(page, service, client, tmp_path):
    tags = [f"PLANT1.AREA12.P{100 + n // 8}A.BEARING_TEMP_{n % 8}.PV" for n in range(400)]
    pd.DataFrame(blobs(60, 400)[0], columns=tags).to_csv(tmp_path / "wide.csv", index=False)
    start(page, service, tmp_path / "wide.csv")
    page.get_by_label("Search the columns", exact=True).fill("p149a temp")
    expect(page.locator(".roles .tag")).to_have_text(tags[-8:])
    page.get_by_label("Set all columns that match").select_option("ignored")
    page.get_by_label(tags[-1]).select_option("number")
    page.get_by_label("Method").select_option("pca")
    check_on_a_phone(page)
    roles = fitted(page, client).roles
    assert [tag for tag in tags if roles[tag] == "ignored"] == tags[-8:-1]
    page.get_by_label("Search the columns for").fill("p149a temp_7")
    offered = page.get_by_label("Colour by", exact=True).locator("option")
    expect(offered.last).to_have_text(f"…{tags[-1][-30:]} ({tags[-1]})")
    expect(offered).to_have_count(4)


def test_a_fit_whose_reply_is_lost_is_done_once(page, service, client, tmp_path):
    page.refusals = [NO_ANSWER]
    name = secrets.token_hex(4)
    FRAME.to_csv(tmp_path / f"{name}.csv", index=False)
    start(page, service, tmp_path / f"{name}.csv")
    page.route("**/basemap", lambda route: (route.fetch(), route.abort()), times=1)
    fitted(page, client)
    assert [basemap.name for basemap in client.basemaps()].count(name) == 1
