"""Wild values, and data of any scale."""

import io
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr
from sklearn.datasets import load_digits, load_wine

import drcore
from drcore.monitor.results import RowError
from tests.support.data import ROOT, blobs
from tests.support.magnitudes import assert_strict_json
from tests.support.processes import environment

NOISE = np.random.default_rng(0).normal(size=(300, 10))
SETS = {
    "noise": NOISE,
    "clusters": blobs()[0],
    "whole numbers and constant columns": load_digits().data[:300],
    "mixed units": load_wine().data,
}
# The rows, columns and values of the wild cells.
FAULTS = {
    "the largest int32": ([7], [0], 2147483647),
    "1e20": ([7], [2], 1e20),
    "the largest single": ([7], [0], 3.4e38),
    "a whole row": ([7], slice(None), -1e60),
    "cells of many sizes": ([7, 8, 50, 90], [2, 3, 3, 4], [2147483647, -1e20, 9.97e36, 1e55]),
    "netCDF's fill value in many rows": (range(0, 170, 12), 3, 9.97e36),
}


def spoilt(rows, fault):
    """The rows with the fault in them, and which of them are still sound."""
    numbers, columns, values = fault
    changed = rows.copy()
    changed[numbers, columns] = values
    return changed, (changed == rows).all(axis=1)


def rho(rows, coordinates):
    return spearmanr(pdist(rows), pdist(coordinates)).statistic


def drawn_outside(coordinates, sound):
    radii = np.hypot(*(coordinates - coordinates[sound].mean(axis=0)).T)
    return radii[~sound].min() > radii[sound].max()


def test_no_magnitude_indexes_out_of_bounds_or_gives_a_nan(tmp_path):
    """numba's cache does not tell checked code from unchecked, so this run has its own."""
    finished = subprocess.run(
        [sys.executable, "-m", "tests.support.magnitudes", "500"],
        cwd=ROOT,
        env=environment(NUMBA_BOUNDSCHECK="1", NUMBA_OPT="1", NUMBA_CACHE_DIR=str(tmp_path)),
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("fault", FAULTS)
def test_embed_draws_wild_rows_outside_and_the_rest_as_well_as_ever(name, fault):
    clean = SETS[name]
    rows, sound = spoilt(clean, FAULTS[fault])
    coordinates = drcore.embed(rows)
    expected = rho(clean[sound], drcore.embed(clean)[sound])
    assert rho(clean[sound], coordinates[sound]) == pytest.approx(expected, abs=0.02)
    assert drawn_outside(coordinates, sound)


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_basemap_draws_wild_rows_outside_and_does_not_take_them_for_normal(name, fault):
    rows, sound = spoilt(SETS[name], FAULTS[fault])
    clean = drcore.Basemap.fit(SETS[name])
    basemap = drcore.Basemap.fit(rows)
    positions = clean.geometry.transform(rows[sound])
    assert basemap.preprocess == clean.preprocess
    assert rho(positions, basemap.coordinates[sound]) > (
        rho(positions, clean.coordinates[sound]) - 0.02
    )
    assert drawn_outside(basemap.coordinates, sound)
    assert set(np.flatnonzero(~sound)) <= set(basemap.left_out)
    assert all(result.anomaly for result in basemap.addplot(rows[~sound]))


def test_a_wild_cell_blinds_neither_its_column_nor_the_map():
    rows, _ = spoilt(NOISE, FAULTS["the largest single"])
    file = io.BytesIO()
    drcore.Basemap.fit(rows).save(file)
    basemap = drcore.Basemap.load(io.BytesIO(file.getvalue()))
    normal, strange = basemap.addplot([np.zeros(10), 12 * np.eye(10)[0]])
    assert not normal.anomaly
    assert strange.anomaly
    assert strange.contributions[0].column == basemap.columns[0]
    assert np.hypot(strange.x, strange.y) < np.hypot(*basemap.coordinates[7])


def test_a_fill_value_in_a_fifth_of_the_rows_is_still_wild():
    rows, sound = spoilt(NOISE, (range(60), 0, 9.97e36))
    assert np.array_equal(drcore.embed(rows)[sound], drcore.embed(NOISE[sound]))


def test_a_machine_that_mostly_idles_has_no_wild_rows():
    running = blobs(60)[0]
    rows = np.r_[running, 1e-7 * NOISE[:240, :8]]
    basemap = drcore.Basemap.fit(rows, method="pca")
    assert rho(running, basemap.coordinates[:60]) > 0.8
    assert len(basemap.left_out) == 0


@pytest.mark.parametrize("tiny", [1e-17, 1e-48, 1e-200])
def test_rows_whose_differences_vanish_beside_the_rest_share_a_position(tiny):
    coordinates = drcore.embed(np.r_[tiny * NOISE[:6], NOISE[:3], -NOISE[:3]])
    assert len(np.unique(coordinates[:6], axis=0)) == 1
    assert len(np.unique(coordinates, axis=0)) == 7


def test_transform_puts_a_wild_row_where_the_fit_did():
    rows, _ = spoilt(NOISE, FAULTS["1e20"])
    model = drcore.BandMap().fit(rows)
    np.testing.assert_allclose(model.transform(rows[5:9]), model.embedding_[5:9], atol=1e-5)


@pytest.mark.parametrize("distance", ["euclidean", "precomputed"])
@pytest.mark.parametrize("value", [2147483647, 1e20, 3.4e38])
def test_a_wild_row_does_not_tie_the_distances_between_the_others(distance, value):
    rows, _ = spoilt(NOISE, ([7], [0], value))
    data = squareform(pdist(rows)) if distance == "precomputed" else rows
    report = drcore.score(data, rows[:, :2], distance=distance, preprocess="none")
    assert report.metrics["shepard_full"] == pytest.approx(rho(rows, rows[:, :2]), abs=1e-4)


@pytest.mark.parametrize("scale", [1e-310, 1e-170, 1e-30, 1e50])
def test_scores_and_verdicts_do_not_depend_on_the_scale(scale):
    expected = drcore.score(NOISE, NOISE[:, :2]).metrics
    metrics = drcore.score(scale * NOISE, scale * NOISE[:, :2]).metrics
    assert metrics == pytest.approx(expected, abs=1e-6)

    points = np.arange(1, 6)[:, None] * blobs(5, 10, seed=1)[0] / 5
    plain = drcore.Basemap.fit(NOISE)
    scaled = drcore.Basemap.fit(scale * NOISE)
    scores = [result.score for result in scaled.addplot(scale * points)]
    assert scores == pytest.approx([result.score for result in plain.addplot(points)], rel=1e-3)
    assert scaled.fidelity == pytest.approx(plain.fidelity, abs=0.02)


@pytest.mark.parametrize("preprocess", ["auto", "none", "table"])
@pytest.mark.parametrize(("spread", "value"), [(1e-100, 1e60), (1e-200, 1.0), (1e-320, -1e60)])
def test_a_value_far_outside_a_narrow_column_is_an_anomaly(preprocess, spread, value):
    rows = np.c_[spread * NOISE[:, 0], NOISE[:, 1:]]
    basemap = drcore.Basemap.fit(rows, method="pca", preprocess=preprocess)
    (result,) = basemap.addplot([value * np.eye(10)[0]], stream=drcore.Stream())
    assert_strict_json(result)
    assert result.anomaly
    assert result.contributions[0].column == basemap.columns[0]
    assert abs(result.contributions[0].expected) < 1e4 * spread


@pytest.mark.parametrize("value", [1e61, -1e308])
def test_a_value_beyond_the_limit_is_refused_by_its_cell(value):
    rows, _ = spoilt(NOISE, ([7], [0], value))
    for call in (
        lambda: drcore.score(rows, NOISE[:, :2]),
        lambda: drcore.score(NOISE, rows[:, :2]),
        lambda: drcore.embed(rows),
        lambda: drcore.Basemap.fit(rows),
    ):
        with pytest.raises(drcore.InputError, match="row 7"):
            call()
    _, refused = drcore.Basemap.fit(NOISE, method="pca").addplot(rows[6:8])
    assert isinstance(refused, RowError)
