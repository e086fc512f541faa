"""bandmap against the published figures, on the generators' sets, which are the published ones.

The figures are quoted from the DR Fidelity Benchmark (Yoshio Takaeda, toor Inc.,
doi:10.5281/zenodo.21189374). bandmap was tuned on these sets, so the tests guard against a
regression, and say nothing about other data.
"""

from functools import cache

import pytest

import drcore
from drcore import synthetic
from tests.support.data import FIVE_SETS

# Several margins are thinner than this, and other processors round differently.
ROUNDING = 0.005

# The best published figure of any method. The full ρ on transition has a test of its own.
BEST = {
    ("density", "shepard_full"): 0.8200,
    ("density", "shepard_near"): 0.3626,
    ("clusters", "shepard_full"): 0.5847,
    ("clusters", "shepard_near"): 0.4689,
    ("transition", "shepard_near"): 0.7693,
    ("outliers", "shepard_full"): 0.7681,
    ("outliers", "shepard_near"): 0.4775,
    ("outliers", "outlier_shepard"): 0.6491,
    ("populations", "shepard_full"): 0.8209,
    ("populations", "shepard_near"): 0.4688,
    ("populations", "minority_shepard"): 0.7063,
    ("random_walk", "shepard_full"): 0.8930,
    ("random_walk", "within_series_shepard"): 0.9660,
    ("random_walk", "cross_series_shepard"): 0.8709,
}
# The worse of toorPIA's and PCA's stress, toorPIA's recall, and DREAMS's near ρ against the truth.
SIDE_FIGURES = [
    ("density", 0.4712, 0.0665, 0.0807),
    ("clusters", 0.4552, 0.1400, 0.0824),
    ("transition", 0.3757, 0.2337, 0.2346),
    ("outliers", 0.5406, 0.1266, 0.3749),
    ("populations", 0.7789, 0.1430, 0.2888),
]


@cache
def metrics_on(name):
    made = synthetic.generate(name)
    return drcore.score(embedding=drcore.embed(made.data), **made.parts()).metrics


@pytest.mark.parametrize(("name", "metric"), BEST)
def test_it_reaches_the_best_published_figure(name, metric):
    assert metrics_on(name)[metric] > BEST[name, metric] - ROUNDING


def test_it_misses_toorpias_full_rho_on_transition():
    """It gives 0.711 against 0.729. Weights that close the gap lose the lead in the near ρ."""
    rho = metrics_on("transition")["shepard_full"]
    assert rho < 0.7293
    assert rho == pytest.approx(0.711, abs=ROUNDING)


@pytest.mark.parametrize(("name", "stress", "recall", "truth_near_rho"), SIDE_FIGURES)
def test_its_rho_does_not_come_at_the_cost_of_other_metrics(name, stress, recall, truth_near_rho):
    metrics = metrics_on(name)
    assert metrics["stress_full"] < stress + ROUNDING
    assert metrics["recall_k15"] > recall - ROUNDING
    # The loss never sees the truth, so rounding moves this figure further than the others.
    assert metrics["truth_shepard_near"] > truth_near_rho - 3 * ROUNDING


@pytest.mark.parametrize("name", FIVE_SETS)
def test_the_tightest_cluster_is_neither_crushed_nor_inflated(name):
    assert 0.5 < metrics_on(name)["tight_cluster_compression"] < 2


def test_no_bridge_is_torn():
    assert metrics_on("transition")["bridges_torn"] == 0


def test_each_pair_of_outliers_lies_in_one_direction():
    assert metrics_on("outliers")["pair_angle_max"] < 10
