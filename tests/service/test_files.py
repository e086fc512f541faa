"""The calls that take a whole file for the page: its report, its overview, and its sheets."""

import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from tests.support.fleet import NORMAL, local_basemap, with_fault
from tests.support.forms import workbook
from tests.support.streams import COLUMNS, follow, minutes

ROWS = with_fault(stop=200)
CSV = pd.DataFrame(ROWS, columns=COLUMNS).to_csv(index=False).encode()


def add(http, content, **target):
    return http.post("/addplot/file", files={"points": content}, data=target).json()


def test_a_files_report_has_the_librarys_verdicts_by_line(http, pump_id):
    report = add(http, b"# exported today\n" + CSV, basemap_id=pump_id, name="a.csv")
    results = local_basemap().addplot(ROWS)
    rows = report["rows"]
    assert [row["place"] for row in rows] == [f"line {n}" for n in range(3, 203)]
    assert [row["score"] for row in rows] == pytest.approx([result.score for result in results])
    assert [row["alarm"] for row in rows] == follow(local_basemap(), ROWS)[0].tolist()
    assert report["verdicts"]["anomaly"] == sum(result.anomaly for result in results)
    assert (next(iter(report["columns"])), report["drifted"]) == ("heat", True)


def test_the_same_rows_are_recorded_once_however_they_are_packed(http, client, pump_id):
    first = add(http, CSV, basemap_id=pump_id, name="a.csv")
    again = add(http, gzip.compress(CSV), basemap_id=pump_id, name="a (1).csv.gz")
    assert (first["repeated"], again["repeated"]) == (0, 200)
    assert again["rows"] == first["rows"]
    assert len(list(client.history(pump_id))) == 200


def test_a_monitor_takes_a_file_once_too(http, client, new_monitor):
    name = new_monitor()
    assert [add(http, CSV, monitor=name)["repeated"] for _ in range(2)] == [0, 200]
    assert client.monitor(name).last_point.position == 199
    assert add(http, CSV, monitor="nobody")["status"] == 404


def test_a_basemaps_streams_are_listed_with_their_drift(http, client, pump_id):
    client.addplot(pump_id, ROWS, stream="hot")
    (last,) = client.addplot(pump_id, NORMAL[:1], stream="cold")
    cold, hot = http.get(f"/basemap/{pump_id}/streams").json()
    assert (cold["name"], cold["points"], cold["drift"]["score"]) == ("cold", 1, last.drift.score)
    assert (hot["points"], hot["alarm"]["on"], hot["drift"]["alarm"]) == (200, True, True)


def test_an_overview_keeps_the_peaks_and_counts_from_the_oldest_row(http, client):
    frame = pd.DataFrame({"time": minutes(5000), "a": np.sin(np.arange(5000)), "b": np.nan})
    frame.loc[1234, "a"] = 9
    body = {"data": client.upload(frame[::-1]).id, "columns": ["a", "b"]}
    overview = http.post("/backtest/overview", json=body).json()
    a, b = overview["series"]
    peak = a["high"].index(9)
    assert len(overview["rows"]) == 1000
    assert (overview["rows"][peak], overview["times"][peak]) == (1230, "2026-03-02T20:30:00")
    assert set(b["mean"]) == {None}


def test_sheets_are_listed_without_being_read(http):
    def listed(content):
        return http.post("/datasets/sheets", files={"file": content}).json()

    assert listed(workbook(cover=[["words"]], data=[[1, 2]])) == ["cover", "data"]
    assert "not a whole xlsx file" in listed(CSV)["detail"]
    with zipfile.ZipFile(bomb := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", 5_000_000 * "<a>")
    assert listed(bomb.getvalue())["status"] == 413


def test_exports_that_overlap_are_recorded_once(http, client, new_monitor):
    name = new_monitor()
    frame = pd.DataFrame(ROWS, columns=COLUMNS).assign(time=minutes(200))
    basemap = client.fit_basemap(frame[:50], method="pca")
    client.put_monitor(name, basemap.id)
    frame.iloc[1] = frame.iloc[0]
    exports = (frame[part].to_csv(index=False) for part in np.s_[:100, :150, 50:])
    assert [add(http, text, monitor=name)["repeated"] for text in exports] == [0, 100, 100]
    assert [record.values["heat"] for record in client.monitor_history(name)] == pytest.approx(
        frame["heat"].tolist()
    )


def test_a_monitors_download_has_its_values(http, client, new_monitor):
    client.send(name := new_monitor(), ROWS)
    saved = pd.read_csv(io.StringIO(http.get(f"/monitors/{name}/addplots.csv").text))
    assert saved["position"].tolist() == list(range(200))
    assert saved[[f"value:{column}" for column in COLUMNS]].to_numpy() == pytest.approx(ROWS)


def test_ambiguous_dates_are_settled_before_anything_is_recorded(http, client):
    frame = pd.DataFrame(ROWS, columns=COLUMNS).assign(time=minutes(200))
    basemap_id = client.fit_basemap(frame, method="pca").id
    text = frame.to_csv(index=False, date_format="%d/%m/%Y %H:%M")
    assert "is ambiguous" in add(http, text, basemap_id=basemap_id)["detail"]
    report = add(http, text, basemap_id=basemap_id, day_first="true")
    assert report["rows"][0]["time"] == "2026-03-02T00:00:00"
    assert len(list(client.history(basemap_id))) == 200
