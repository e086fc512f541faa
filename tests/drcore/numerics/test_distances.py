import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from drcore.numerics.distances import RowIndex, condensed_distances, distance_matrix

shapes = st.tuples(st.sampled_from([2, 3, 63, 65, 256, 257, 600]), st.sampled_from([1, 3, 4, 70]))


@given(shapes, st.sampled_from([0.0, 1e6]))
def test_distances_agree_with_scipy(shape, offset):
    rows = np.random.default_rng(0).normal(size=shape) + offset
    np.testing.assert_allclose(condensed_distances(rows), pdist(rows), rtol=1e-14)
    np.testing.assert_allclose(distance_matrix(rows), cdist(rows, rows), rtol=1e-14)


@given(shapes, st.integers(1, 9))
def test_the_lower_row_wins_a_tie(shape, k):
    rows = np.random.default_rng(0).integers(0, 3, shape).astype(float)
    nearest, _ = RowIndex(rows).nearest(rows, k)
    assert np.array_equal(nearest, np.argsort(cdist(rows, rows), kind="stable")[:, :k])
