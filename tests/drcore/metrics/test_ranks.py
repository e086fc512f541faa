import numpy as np
import pytest
from scipy.stats import rankdata, spearmanr

from drcore.metrics.ranks import PIECE, rank
from drcore.metrics.shepard import band_correlations

N = 3 * PIECE + 17
VALUES = {
    "distinct": lambda rng: rng.random(N),
    "few values": lambda rng: rng.integers(0, 5, N) / 7,
    "mostly one value": lambda rng: np.where(rng.random(N) < 0.9, 0.5, rng.random(N)),
    "all equal": lambda rng: np.full(N, 0.3),
    "all zero": lambda rng: np.zeros(N),
    "apart only in displaced bits": lambda rng: 1 + rng.integers(0, 5000, N) * 2.0**-50,
    "one remote value": lambda rng: np.r_[rng.integers(0, 2**20, N) * 2.0**-20, 1e9],
}


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize("kind", VALUES)
def test_ranks_agree_with_scipy(monkeypatch, kind, threads):
    monkeypatch.setenv("DRMAP_THREADS", threads)
    values = VALUES[kind](np.random.default_rng(0))
    expected = 2 * (rankdata(values) - 1)
    assert np.array_equal(rank(values, 0.0).ranks, expected)
    assert np.array_equal(rank(values, 0.0, overwrite=True).ranks, expected)


def test_a_chain_of_close_values_is_one_tie():
    ranking = rank(np.array([1.2, 5.0, 1.0, 1.1, 0.0]), 0.11)
    assert ranking.ranks.tolist() == [4, 8, 4, 4, 0]


@pytest.mark.parametrize(
    "kind", ["distinct", "few values", "mostly one value", "apart only in displaced bits"]
)
def test_ties_that_span_pieces_give_scipys_rho_in_each_band(kind):
    e = VALUES[kind](np.random.default_rng(0))
    d = rankdata(e) + N * np.random.default_rng(1).random(N)
    d_order = rank(d, 0.0)
    e_order = rank(e, 0.0)
    assert max(piece.stop - piece.start for piece in e_order.pieces()) <= PIECE
    for count in N, N // 3:
        band = np.argsort(d)[:count]
        rhos = band_correlations(d_order.ranks, {"band": d_order.rank_at(count - 1)}, e_order)
        assert rhos["band"] == pytest.approx(spearmanr(d[band], e[band]).statistic, abs=1e-12)
