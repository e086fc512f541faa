"""The approximations that let bandmap move every row, each against the exact answer."""

from dataclasses import astuple

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from drcore.methods.bandmap.graph import NeighbourSearch
from drcore.methods.bandmap.partners import deal_partners
from drcore.methods.bandmap.repulsion import Repulsion
from drcore.methods.bandmap.targets import LandmarkDistances
from drcore.methods.bandmap.weights import DISTANCES, GROUPS, balanced
from drcore.support.progress import no_progress
from tests.support.data import blobs


@pytest.mark.parametrize("n_rows", [4, 63, 65, 3000])
@pytest.mark.parametrize("spread", [0.1, 10, 1e4])
def test_the_tree_gives_nearly_the_exact_repulsion(n_rows, spread):
    rng = np.random.default_rng(n_rows)
    xy = (spread * rng.normal(size=(5, 2)))[np.arange(n_rows) % 5] + rng.normal(size=(n_rows, 2))
    xy = xy.astype(np.float32)
    repulsion = Repulsion(n_rows)
    repulsion.rebuild(xy, width=0.5)
    total = sum(map(repulsion.push, repulsion.tasks))
    offsets = (xy[:, None] - xy).astype(float) / 0.5
    q = 1 / (1 + np.sum(offsets**2, axis=2))
    forces = np.sum(q[..., None] ** 2 * offsets, axis=1)
    assert total == pytest.approx(q.sum() - n_rows, rel=0.05, abs=1e-5)
    assert np.linalg.norm(repulsion.forces - forces) < 0.08 * np.linalg.norm(forces)


@pytest.mark.parametrize("n_rows", [4, 300, 6000])
def test_the_graph_is_symmetric_and_joins_rows_to_their_nearest(n_rows):
    rows, _ = blobs(n_rows)
    search = NeighbourSearch.of(rows, np.arange(n_rows)[::-1], np.full(8, 0.01))
    assert np.array_equal(np.sort(search.order), np.arange(n_rows))
    graph = search.own_graph(rows, no_progress)
    affinities, lengths = (
        csr_array((values, graph.ends, graph.starts))
        for values in (graph.affinities, graph.lengths)
    )
    assert (affinities != affinities.T).nnz == 0
    assert affinities.sum() == pytest.approx(2 * n_rows, rel=1e-4)
    exact = 0.01 * cdist(rows[search.order[:200]], rows[search.order])
    found = lengths[:200].toarray()
    assert found[found > 0] == pytest.approx(exact[found > 0], rel=1e-4)
    nearest = np.argsort(exact, axis=1)[:, 1:16]
    assert np.mean(np.take_along_axis(found, nearest, axis=1) > 0) > 0.99


def test_every_block_stands_for_all_rows_even_if_half_of_them_are_one():
    rows, _ = blobs(5000)
    shares = np.r_[0.5, np.full(499, 0.5 / 499)]
    distances, _ = LandmarkDistances.of(rows[:500], shares)
    partners = deal_partners(rows, np.arange(5000), distances)
    n_blocks = len(partners.landmarks)
    assert n_blocks > 1
    assert partners.shares.sum(axis=1) == pytest.approx(1, abs=0.02)
    dealt = np.bincount(partners.landmarks.ravel(), partners.shares.ravel())
    assert dealt / n_blocks == pytest.approx(shares, rel=1e-5)
    block = partners.landmarks[(777 + 2) % n_blocks]
    exact = cdist(rows[777:778], rows[block])[0]
    assert partners.distance[2, 777] * distances.unit == pytest.approx(exact, rel=1e-5)


@pytest.mark.parametrize("balance", [0.25, 0.5])
def test_the_weights_do_not_jump_with_the_balance(balance):
    below, above = (astuple(balanced(DISTANCES, balance + step, 0.7)) for step in (-1e-9, 1e-9))
    assert below == pytest.approx(above, rel=1e-6, abs=1e-6)


def test_crowding_moves_the_default_from_distances_to_groups():
    assert astuple(balanced(DISTANCES, 0.5, 0)) == pytest.approx(astuple(DISTANCES))
    assert astuple(balanced(DISTANCES, 0.5, 1)) == pytest.approx(astuple(GROUPS))
