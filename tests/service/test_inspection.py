import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path

from drcore.monitor.inspection import inside
from tests.support.data import blobs

ROWS, LABELS = blobs(90, 3)
FRAME = pd.DataFrame(ROWS, columns=["=a", "b", "c"]).assign(
    kind=np.array(["@x", "y", "z"])[LABELS], time=pd.date_range("2026-01-01", periods=90)[::-1]
)
FIRST = [[6, -9], [30, -9], [30, 6], [6, 6]]
SECOND = [[-9, 6], [6, 6], [6, 30], [-9, 30]]


@pytest.fixture(scope="module")
def path(client):
    return "/basemap/" + client.fit_basemap(FRAME, embedding=ROWS[:, :2], weights={"c": 2}).id


@given(st.integers(0, 2**32 - 1))
def test_rows_inside_an_outline(seed):
    rng = np.random.default_rng(seed)
    points, polygon = rng.normal(size=(200, 2)), rng.normal(size=(rng.integers(3, 12), 2))
    assert np.array_equal(inside(points, polygon.tolist()), Path(polygon).contains_points(points))


def test_a_region_is_set_against_the_rest_or_another(http, path):
    rest = http.post(f"{path}/contrast", json={"region": FIRST}).json()
    assert rest["n_rows"] == [30, 60]
    assert [(c["column"], c["level"]) for c in rest["columns"][:2]] == [
        ("kind", "@x"),
        ("=a", None),
    ]
    assert rest["columns"][1]["first"] == pytest.approx(ROWS[LABELS == 0, 0].mean())
    other = http.post(f"{path}/contrast", json={"region": FIRST, "against": SECOND}).json()
    assert other["n_rows"] == [30, 30]
    assert other["columns"][-1]["column"] == "c"
    assert http.post(f"{path}/contrast", json={"region": 3 * [[0, 0]]}).status_code == 422


def test_a_regions_rows_download_with_text_as_text(http, path):
    rows = list(
        csv.DictReader(io.StringIO(http.post(f"{path}/rows.csv", json={"region": FIRST}).text))
    )
    assert [float(row["'=a"]) for row in rows] == ROWS[LABELS == 0, 0].tolist()
    assert {row["kind"] for row in rows} == {"'@x"}


def test_a_refit_keeps_the_settings_and_drops_the_region(http, path):
    reply = http.post(f"{path}/refit", json={"region": FIRST}).json()
    assert reply["coordinates"] == ROWS[LABELS > 0, :2].tolist()
    assert reply["weights"]["c"] == 2


def test_colourings(http, path):
    def values(**query):
        return http.get(f"{path}/colouring", params=query).json()

    assert values(column="b")["values"] == ROWS[:, 1].tolist()
    assert values(column="kind") == {
        "values": LABELS.tolist(),
        "levels": ["@x", "y", "z"],
        "scale": "text",
    }
    times = values(column="time")
    assert times["scale"] == "time"
    assert times["values"] == [time.timestamp() for time in FRAME["time"]]
    assert values(by="time")["values"] == list(range(90))[::-1]
    assert 0.7 < np.mean(values(by="fidelity")["values"]) <= 1


def test_the_usual_ranges_are_those_of_the_numbers(http, path):
    ranges = http.get(f"{path}/ranges").json()
    assert list(ranges) == ["=a", "b", "c"]
    assert ranges["b"] == [ROWS[:, 1].min(), ROWS[:, 1].max()]


def test_a_part_of_a_date_colours_as_a_number(http, client):
    frame = pd.DataFrame(ROWS).add_prefix("c").assign(Year=2026, Month=np.arange(90) // 10 + 1)
    basemap = client.fit_basemap(frame, method="pca", roles={"Year": "time", "Month": "time"})
    reply = http.get(f"/basemap/{basemap.id}/colouring", params={"column": "Month"})
    assert reply.json()["values"] == frame["Month"].tolist()
