"""The neighbour search, against distances to every row in double precision."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from drcore.monitor.covariance import Covariance
from drcore.monitor.index import SEARCHED_ROWS, build_index, find_neighbours, find_other_rows
from drcore.monitor.search import EUCLIDEAN, MAHALANOBIS, N_NEIGHBOURS

RIDGE = 0.01

both_metrics = pytest.mark.parametrize(
    "metric", [EUCLIDEAN, MAHALANOBIS], ids=["Euclidean", "Mahalanobis"]
)


def rows_and_points(n_rows, n_columns):
    """Correlated columns, so that the two metrics choose different neighbours."""
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(n_columns, n_columns)) / n_columns**0.5
    values = rng.normal(size=(n_rows + 100, n_columns)) @ mixing
    values -= values[:n_rows].mean(axis=0)
    return values[:n_rows], values[n_rows:]


def index_of(rows):
    numbers = np.arange(len(rows))
    covariance = Covariance.fit(rows, numbers, np.zeros(len(rows), np.int64))
    return build_index(rows, numbers, covariance, RIDGE)


def brute_force(points, rows, metric):
    if metric == EUCLIDEAN:
        return cdist(points, rows)
    covariance = np.cov(rows.T, bias=True) + RIDGE * np.eye(rows.shape[1])
    whitening = np.linalg.cholesky(np.linalg.inv(covariance))
    return cdist(points @ whitening, rows @ whitening)


def assert_true_distances(index, found, metric, distances):
    numbers = index.row_numbers[found.slots[:, metric]]
    expected = np.take_along_axis(distances, numbers, axis=1)
    np.testing.assert_allclose(found.distances[:, metric], expected, rtol=1e-4)


def assert_exact(index, found, metric, distances):
    assert_true_distances(index, found, metric, distances)
    least = np.sort(distances, axis=1)[:, :N_NEIGHBOURS]
    np.testing.assert_allclose(found.distances[:, metric], least, rtol=1e-4)


@both_metrics
@pytest.mark.parametrize("shape", [(300, 7), (SEARCHED_ROWS, 12), (30, 80)], ids=str)
def test_a_small_index_is_exact(shape, metric):
    rows, points = rows_and_points(*shape)
    index = index_of(rows)
    assert_exact(index, find_neighbours(index, points), metric, brute_force(points, rows, metric))


@both_metrics
def test_a_large_index_finds_most_true_neighbours(metric):
    rows, points = rows_and_points(30_000, 8)
    index = index_of(rows)
    found = find_neighbours(index, points)
    distances = brute_force(points, rows, metric)
    assert len(index.cell_centres) > 100
    assert_true_distances(index, found, metric, distances)
    true = np.argsort(distances, axis=1)[:, :N_NEIGHBOURS]
    recall = np.mean(list(map(np.isin, true, index.row_numbers[found.slots[:, metric]])))
    assert recall > 0.95


@both_metrics
def test_the_excluded_group_is_passed_over(metric):
    rows, points = rows_and_points(300, 7)
    index = index_of(rows)
    groups = np.arange(len(rows)) % 3
    excluded = np.arange(len(points)) % 3
    distances = brute_force(points, rows, metric)
    distances[excluded[:, None] == groups] = np.inf
    found = find_neighbours(index, points, groups[index.row_numbers], excluded)
    assert_exact(index, found, metric, distances)


@both_metrics
def test_a_row_is_not_its_own_neighbour(metric):
    rows, _ = rows_and_points(300, 7)
    index = index_of(rows)
    distances = brute_force(rows, rows, metric)
    np.fill_diagonal(distances, np.inf)
    assert_exact(index, find_other_rows(index, rows, np.arange(len(rows))), metric, distances)


def test_the_search_goes_on_while_all_near_cells_are_excluded():
    rows, points = rows_and_points(3 * SEARCHED_ROWS, 4)
    rows[:300] += 30
    index = index_of(rows)
    groups = (index.row_numbers >= 300).astype(np.int64)
    found = find_neighbours(index, points, groups, np.ones(len(points), np.int64))
    assert index.row_numbers[found.slots].max() < 300
    assert_true_distances(index, found, EUCLIDEAN, cdist(points, rows))


def test_with_too_few_rows_the_farthest_is_repeated():
    rows, points = rows_and_points(5, 3)
    found = find_neighbours(index_of(rows), points)
    expected = np.sort(cdist(points, rows), axis=1)[:, np.minimum(range(N_NEIGHBOURS), 4)]
    np.testing.assert_allclose(found.distances[:, EUCLIDEAN], expected, rtol=1e-4)
