import json

import numpy as np
import pytest

import drcore

NOISE = np.random.default_rng(0).normal(size=(300, 10))


def strict_json(reply):
    assert reply.is_success, reply.text
    return json.loads(reply.text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def with_cell(value):
    rows = NOISE.copy()
    rows[7, 0] = value
    return rows


@pytest.mark.parametrize(
    "rows",
    [with_cell(3.4e38), with_cell(1e20), with_cell(9.97e36), 1e-170 * NOISE, 1e-320 * NOISE],
    ids=["3.4e38", "1e20", "9.97e36", "tiny", "subnormal"],
)
def test_any_magnitude_is_fitted_scored_and_judged(http, rows):
    data = rows.tolist()
    basemap = strict_json(http.post("/basemap", json={"data": data}))
    chart = strict_json(http.get(f"/basemap/{basemap['id']}/chart"))
    assert np.isfinite(np.array(chart["x"], float)).all()
    scoring = {"data": data, "embedding": basemap["coordinates"], "plots": True}
    by_pca = drcore.score(NOISE, drcore.embed(NOISE, "pca")).metrics["shepard_full"]
    assert strict_json(http.post("/score", json=scoring))["metrics"]["shepard_full"] > by_pca
    adding = {"basemap_id": basemap["id"], "points": [10 * [0], 10 * [1e60]]}
    normal, wild = strict_json(http.post("/addplot", json=adding))["results"]
    assert not normal["anomaly"]
    assert wild["anomaly"]


@pytest.mark.parametrize(("spread", "value"), [(1e-100, 1e60), (1e-200, 1.0)])
def test_a_value_far_outside_a_narrow_column_is_recorded_as_an_anomaly(http, spread, value):
    data = np.c_[spread * NOISE[:, 0], NOISE[:, 1:]].tolist()
    basemap = strict_json(http.post("/basemap", json={"data": data, "method": "pca"}))
    adding = {"basemap_id": basemap["id"], "points": [[value, *9 * [0]]], "stream": "line"}
    (result,) = strict_json(http.post("/addplot", json=adding))["results"]
    assert result["anomaly"]
    (record,) = strict_json(http.get(f"/basemap/{basemap['id']}/addplots"))["items"]
    assert record["result"] == result


def test_a_value_beyond_the_limit_is_refused_by_its_cell(http):
    reply = http.post("/basemap", json={"data": with_cell(1e308).tolist()})
    assert reply.status_code == 422
    assert "row 7" in reply.json()["detail"]


def test_the_gateway_refuses_too_large_a_recipe_without_a_job(http):
    request = {"name": "clusters", "params": {"n_rows": 5_000_000, "n_columns": 100_000}}
    reply = http.post("/datasets/synthetic", json=request, headers={"Prefer": "respond-async"})
    assert reply.status_code == 413
    assert "more than 200,000,000 values" in reply.json()["detail"]
