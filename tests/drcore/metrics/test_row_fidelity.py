import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

import drcore
from tests.support import damage
from tests.support.data import blobs, published_arrays


def auroc(rows, moved):
    return roc_auc_score(np.isin(np.arange(len(rows.fidelity)), moved), -rows.fidelity)


def test_fidelity_is_the_mean_log_rank_between_chance_and_perfect():
    data = blobs(200)[0]
    xy = data[:, :2]
    d, e = (rankdata(cdist(rows, rows), axis=1) - 1 for rows in (data, xy))
    logs = [np.log(a[(b > 0) & (b <= 15)]).reshape(200, 15) for a, b in ((d, e), (e, d))]
    perfect, chance = (np.log(np.arange(1, top + 1)).mean() for top in (15, 199))
    expected = (chance - np.mean(logs, axis=(0, 2))) / (chance - perfect)
    rows = drcore.score(data, xy, per_row=True).rows
    assert rows.fidelity == pytest.approx(expected.clip(0, 1))
    for row in range(200):
        assert set(rows.false_neighbours[row]) == {*np.flatnonzero((e[row] <= 15) & (d[row] > 30))}
        assert set(rows.lost_neighbours[row]) == {*np.flatnonzero((d[row] <= 15) & (e[row] > 30))}


@pytest.mark.parametrize("n_rows", [3, 4, 9, 17, 61, 500])
def test_no_row_of_a_true_map_is_dubious(n_rows):
    xy = np.random.default_rng(n_rows).normal(size=(n_rows, 2))
    rows = drcore.score(xy, -xy, per_row=True).rows
    assert rows.fidelity == pytest.approx(1)
    assert not rows.dubious.any()


def test_a_map_by_lot_escapes_doubt_about_as_often_as_stated():
    data, xy = np.random.default_rng(0).random((2, 2000, 2))
    rows = drcore.score(data, xy, per_row=True).rows
    assert rows.chance / 3 < 1 - rows.dubious.mean() < 3 * rows.chance
    assert rows.fidelity.mean() < 0.03


def test_duplicates_may_be_drawn_in_any_order():
    rng = np.random.default_rng(0)
    data = np.r_[np.zeros((400, 2)), 5 + rng.random((100, 2))]
    rows = drcore.score(data, data + 1e-6 * rng.random((500, 2)), per_row=True).rows
    assert rows.fidelity.min() > 0.9


@pytest.mark.parametrize("name", ["digits", "pbmc700"])
def test_moved_rows_are_found_on_a_real_map(name):
    if name == "digits":
        data, labels = load_digits(return_X_y=True)
        xy = drcore.embed(data)
    else:
        data, labels, xy = map(published_arrays(name, "maps").get, ("X", "y", "umap"))
    scorer = drcore.Scorer(data, groups=[])
    trials = (damage.moved(xy, labels, np.random.default_rng(seed)) for seed in range(10))
    assert np.mean([auroc(scorer.score(m, per_row=True).rows, rows) for m, rows in trials]) > 0.98
    assert scorer.score(xy, per_row=True).rows.dubious.mean() < 0.02


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_sampled_scoring_gives_every_row_nearly_its_exact_fidelity(form):
    data, labels = blobs(4200, 12, 8)
    data[:40] = data[0]
    xy = data[:, 8:10] + 9 * np.c_[np.cos(labels), np.sin(labels)]
    spoiled, moved = damage.moved(xy, labels, np.random.default_rng(0))
    exact = drcore.score(data, spoiled, groups=[], per_row=True).rows
    sampled = drcore.score(form(data), spoiled, groups=[], per_row=True, memory_gb=0).rows
    assert np.abs(sampled.fidelity - exact.fidelity).mean() < 0.04
    assert np.mean(sampled.dubious == exact.dubious) > 0.99
    assert auroc(sampled, moved) > auroc(exact, moved) - 0.01
