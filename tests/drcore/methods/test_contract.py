"""What every method must do."""

import io
from unittest.mock import Mock

import numpy as np
import pytest

import drcore
from drcore.errors import LimitError
from drcore.methods.base import Drawing
from drcore.methods.embedding import draw
from drcore.methods.pca import Pca
from drcore.methods.registry import METHODS, configure
from tests.support.data import blobs
from tests.support.methods import VARIANTS, require

ROWS, LABELS = blobs(120)


@pytest.fixture(params=VARIANTS)
def options(request, monkeypatch):
    name, params = VARIANTS[request.param]
    require(name)
    if name == "toorpia":  # Its service here is drmap's own router.
        url = request.getfixturevalue("service").url + "/toorpia"
        for variable, value in {
            "TOORPIA_API_URL": url,
            "TOORPIA_API_KEY": "any",
            "NO_PROXY": "127.0.0.1",
        }.items():
            monkeypatch.setenv(variable, value)
    return {"method": name, "params": params}


def nearest_labels(points, coordinates):
    return LABELS[np.linalg.norm(points[:, None] - coordinates, axis=2).argmin(axis=1)]


def test_clusters_stay_apart_and_a_seed_fixes_the_map(options):
    rows = ROWS.copy()
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    shares = []
    coordinates = drcore.embed(rows, **options, seed=1, progress=shares.append)
    assert np.mean(nearest_labels(coordinates[60:], coordinates[:60]) == LABELS[60:]) > 0.9
    assert np.array_equal(drcore.embed(rows, **options, seed=1), coordinates)
    assert np.array_equal(rows, ROWS)
    assert np.array_equal(np.random.get_state()[1], state)  # noqa: NPY002
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_what_a_progress_callback_returns_changes_nothing(options):
    replying = drcore.embed(ROWS, **options, progress=lambda share: True)
    assert np.array_equal(replying, drcore.embed(ROWS, **options))


def test_a_wild_row_is_drawn_outside_the_map_of_the_others(options):
    coordinates = drcore.embed(np.r_[ROWS, 3.4e38 * np.eye(1, 8)], **options)
    assert np.array_equal(coordinates[:-1], drcore.embed(ROWS, **options))
    radii = np.hypot(*coordinates.T)
    assert radii[-1] > 10 * radii[:-1].max()


@pytest.mark.parametrize("scale", [1e-170, 1e50])
def test_clusters_stay_apart_at_any_scale(options, scale):
    coordinates = drcore.embed(scale * ROWS, **options)
    coordinates /= np.abs(coordinates).max()
    assert np.mean(nearest_labels(coordinates[60:], coordinates[:60]) == LABELS[60:]) > 0.9


def test_its_basemap_flags_an_outlier_and_draws_it_outside(options):
    rows = np.random.default_rng(0).uniform(size=(500, 32))
    file = io.BytesIO()
    drcore.Basemap.fit(rows, **options).save(file)
    basemap = drcore.Basemap.load(io.BytesIO(file.getvalue()))
    (result,) = basemap.addplot([10 * rows[0]])
    centroid = basemap.coordinates.mean(axis=0)
    edge = np.linalg.norm(basemap.coordinates - centroid, axis=1).max()
    assert result.anomaly
    assert np.linalg.norm([result.x, result.y] - centroid) > edge


@pytest.mark.parametrize(
    "rows",
    [np.ones((9, 3)), ROWS[:3], ROWS[:4], ROWS[:30, :1], np.c_[ROWS[:30], np.ones(30)]],
    ids=["identical rows", "three rows", "four rows", "one column", "a constant column"],
)
def test_odd_data_gives_a_finite_map(options, rows):
    coordinates = drcore.embed(rows, **options)
    assert coordinates.shape == (len(rows), 2)
    assert np.isfinite(coordinates).all()


def test_copies_of_a_row_share_one_position(options):
    coordinates = drcore.embed(np.repeat(ROWS[:7], 100, axis=0), **options)
    assert np.ptp(coordinates.reshape(7, 100, 2), axis=1).max() < 1e-9 * np.ptp(coordinates)


def test_its_own_transform_is_reachable(options):
    drawing = draw(configure(options["method"], options["params"]), ROWS + 50)
    if options["method"] in ("pacmap", "pymde", "pcc") or options["params"]:
        assert drawing.transform is None
        return
    before = drawing.coordinates.copy()
    points, labels = blobs(9, seed=1)
    assert np.array_equal(nearest_labels(drawing.transform(points + 50), before), labels)
    assert np.array_equal(drawing.coordinates, before)


@pytest.mark.parametrize("variant", ["umap", "tsne", "sklearn-tsne"])
def test_cosine_finds_neighbours_by_their_angle_at_the_origin(variant):
    """The three kinds differ only in direction, and by far less than their lengths do."""
    rng = np.random.default_rng(0)
    rows = (100 + ROWS) * rng.uniform(1, 1000, (len(ROWS), 1))
    name, params = VARIANTS[variant]
    coordinates = drcore.embed(rows, name, params=params | {"metric": "cosine"})
    assert np.array_equal(nearest_labels(coordinates[60:], coordinates[:60]), LABELS[60:])


@pytest.mark.parametrize("metric", ["manhattan", "chebyshev"])
def test_another_metric_gives_another_map(metric):
    chosen = drcore.embed(ROWS[:40], "tsne", params={"metric": metric})
    assert not np.allclose(chosen, drcore.embed(ROWS[:40], "tsne"))


def test_a_row_of_zeros_has_no_cosine_distance():
    with pytest.raises(drcore.InputError, match="row 40 is all zeros"):
        drcore.embed(np.r_[ROWS[:40], np.zeros((1, 8))], "umap", params={"metric": "cosine"})


def test_pacmap_takes_the_largest_seed():
    assert np.isfinite(drcore.embed(ROWS, "pacmap", seed=2**32 - 1)).all()


def test_a_progress_callback_that_replies_does_not_cut_a_basemaps_fit_short():
    basemap = drcore.Basemap.fit(ROWS, method="tsne", progress=lambda share: True)
    assert np.array_equal(basemap.coordinates, drcore.embed(ROWS, "tsne"))


@pytest.mark.parametrize(
    ("cause", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (ValueError(), SystemError)]
)
def test_a_ctrl_c_that_a_library_wraps_comes_out_as_itself(monkeypatch, cause, raised):
    def fail(*_):
        raise SystemError("returned a result with an exception set") from cause

    monkeypatch.setattr(Pca, "draw", fail)
    with pytest.raises(raised):
        drcore.embed(ROWS, "pca")
    monkeypatch.setattr(Pca, "draw", Mock(return_value=Drawing(ROWS[:, :2], fail)))
    drawing = draw(Pca(), ROWS)
    with pytest.raises(raised):
        drawing.transform(ROWS)


@pytest.mark.parametrize("name", METHODS)
def test_parameters_are_checked(name):
    with pytest.raises(drcore.InputError, match=f"{name} has no parameter 'speed'"):
        drcore.embed(ROWS, name, params={"speed": 1})
    for field in METHODS[name].model_fields:
        with pytest.raises(drcore.InputError, match=f"params.{field}"):
            drcore.embed(ROWS, name, params={field: -1})


def test_too_many_rows_are_refused_with_a_method_that_fits():
    with pytest.raises(LimitError, match=r"at most 10,000.*bandmap"):
        drcore.embed(np.zeros((10_001, 2)), "isomap")
