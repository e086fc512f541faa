import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.fleet import NORMAL
from tests.support.pages import (
    NO_ANSWER,
    check_on_a_phone,
    choose,
    downloaded,
    expect_alert,
    press,
    reload,
    type_enter_on,
    visit,
)
from tests.support.streams import COLUMNS


def frame_of(rows):
    return pd.DataFrame(rows, columns=COLUMNS).assign(id=[f"=S{n}" for n in range(len(rows))])


@pytest.fixture
def basemap_id(client):
    return client.fit_basemap(frame_of(NORMAL), method="pca", false_alarm_rate=0.002).id


@pytest.fixture
def file(tmp_path):
    frame = frame_of(NORMAL[:250] * 0.5 + NORMAL.mean(axis=0) * 0.5).astype({"flow": object})
    frame.loc[[10, 200], "heat"] = 95, 120
    frame.loc[30, "flow"] = "oops"
    frame.to_csv(tmp_path / "monday.csv", index=False)
    return tmp_path / "monday.csv"


@pytest.mark.main_path
def test_each_row_is_listed_sorted_filtered_and_downloaded(
    page, service, basemap_id, file, downloads
):
    visit(page, f"{service.url}/#/basemap/{basemap_id}")
    page.get_by_role("link", name="Add a file").click()
    choose(page, file, "points")
    expect(page.locator(".summary")).to_contain_text("250 rows: 2 anomalous, 1 unreadable, 247 n")
    press(page, "Next")
    expect(page.locator("td.place").first).to_have_text("102")
    type_enter_on(page, page.get_by_role("button", name="Score"))
    expect(page.locator("td.id").first).to_have_text("=S200")
    expect(page.locator("td.reasons").first).to_contain_text("heat is 120, expected")
    page.get_by_label("Verdict").select_option("anomaly")
    reload(page)
    expect(page.locator("td.place")).to_have_text(["202", "12"])
    check_on_a_phone(page)
    saved = pd.read_csv(downloaded(page, "Download these rows", downloads))
    assert saved[["line", "id"]].to_numpy().tolist() == [[202, "'=S200"], [12, "'=S10"]]
    page.get_by_label("Verdict").select_option("")
    page.get_by_label("Search the rows").fill("oops")
    expect(page.locator("td.place")).to_have_text(["32"])


def test_a_file_is_recorded_once_and_leaves_no_drift_for_the_next(
    page, service, client, basemap_id, file, tmp_path
):
    page.refusals = [NO_ANSWER, 422]
    frame_of(NORMAL[:100] + np.array([0, 0, 20, 0])).to_csv(tmp_path / "hot.csv", index=False)
    (tmp_path / "other.csv").write_text("x,y\n1,2\n")
    visit(page, f"{service.url}/#/file?basemap={basemap_id}")
    page.route("**/addplot/file", lambda route: (route.fetch(), route.abort()), times=1)
    choose(page, tmp_path / "hot.csv", "points")
    expect(page.locator(".summary")).to_contain_text("have drifted")
    choose(page, tmp_path / "hot.csv", "points")
    expect(page.locator(".summary")).to_contain_text("100 rows had been added before")
    assert len(list(client.history(basemap_id))) == 100

    choose(page, file, "points")
    expect(page.locator(".summary")).to_contain_text("250 rows")
    expect(page.locator("td.verdict").first).to_have_text("normal")
    choose(page, tmp_path / "other.csv", "points")
    expect_alert(page, "flow")
    expect(page.locator(".summary")).to_have_count(0)
