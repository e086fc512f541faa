"""The neighbour search, against distances to every row in double precision."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from drcore.numerics.index import (
    SEARCHED_ROWS,
    build_index,
    find_neighbours,
    find_other_rows,
    rows_at,
)

COUNT = 10


def rows_and_points(n_rows, n_columns):
    values = np.random.default_rng(0).normal(size=(n_rows + 101, n_columns))
    return values[:n_rows], values[n_rows:]


def index_of(rows):
    return build_index(rows, np.arange(len(rows)))


def assert_true_distances(index, found, distances):
    expected = np.take_along_axis(distances, index.row_numbers[found.slots], axis=1)
    np.testing.assert_allclose(found.distances, expected, rtol=1e-4, atol=1e-6)


def assert_exact(index, found, distances):
    assert_true_distances(index, found, distances)
    np.testing.assert_allclose(found.distances, np.sort(distances)[:, :COUNT], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("shape", [(300, 7), (SEARCHED_ROWS, 12), (30, 81), (64, 1)], ids=str)
def test_a_small_index_is_exact(shape):
    rows, points = rows_and_points(*shape)
    index = index_of(rows)
    found = find_neighbours(index, points, COUNT)
    assert_exact(index, found, cdist(points, rows))
    expected = rows[index.row_numbers[found.slots]].astype(np.float32)
    np.testing.assert_array_equal(rows_at(index, found.slots), expected)


def test_a_large_index_finds_most_true_neighbours():
    rows, points = rows_and_points(30_000, 8)
    index = index_of(rows)
    found = find_neighbours(index, points, COUNT)
    distances = cdist(points, rows)
    assert len(index.cell_sizes) > 100
    assert_true_distances(index, found, distances)
    true = np.argsort(distances)[:, :COUNT]
    assert np.mean(list(map(np.isin, true, index.row_numbers[found.slots], strict=False))) > 0.95


def test_a_point_gets_the_same_neighbours_in_any_batch_even_among_ties():
    rows, points = (values.round() for values in rows_and_points(3 * SEARCHED_ROWS, 5))
    index = index_of(rows)
    together = find_neighbours(index, points + 0.1, COUNT)
    for point, slots, distances in zip(points + 0.1, *together, strict=True):
        alone = find_neighbours(index, point[None], COUNT)
        np.testing.assert_array_equal(alone.slots[0], slots)
        np.testing.assert_array_equal(alone.distances[0], distances)


def test_rows_that_are_not_allowed_are_passed_over():
    rows, points = rows_and_points(300, 7)
    index = index_of(rows)
    distances = cdist(points, rows)
    distances[:, ::3] = np.inf
    assert_exact(index, find_neighbours(index, points, COUNT, index.row_numbers % 3 > 0), distances)


def test_an_ignored_column_has_no_say():
    rows, points = rows_and_points(300, 7)
    index = index_of(rows)
    found = find_neighbours(index, points, COUNT, ignored_columns=np.full(len(points), 6))
    assert_exact(index, found, cdist(points[:, :6], rows[:, :6]))


def test_a_row_is_not_its_own_neighbour():
    rows, _ = rows_and_points(300, 7)
    index = index_of(rows)
    distances = cdist(rows, rows)
    np.fill_diagonal(distances, np.inf)
    assert_exact(index, find_other_rows(index, rows, np.arange(len(rows)), COUNT), distances)


def test_the_search_goes_on_while_no_near_cell_has_an_allowed_row():
    rows, points = rows_and_points(3 * SEARCHED_ROWS, 4)
    rows[:300] += 30
    index = index_of(rows)
    found = find_neighbours(index, points, COUNT, index.row_numbers < 300)
    assert index.row_numbers[found.slots].max() < 300
    assert_true_distances(index, found, cdist(points, rows))


def test_with_too_few_rows_the_farthest_is_repeated():
    rows, points = rows_and_points(5, 3)
    found = find_neighbours(index_of(rows), points, COUNT)
    expected = np.sort(cdist(points, rows))[:, np.minimum(range(COUNT), 4)]
    np.testing.assert_allclose(found.distances, expected, rtol=1e-4)
