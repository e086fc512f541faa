"""bandmap's gradient, against central differences of its loss, written out here term by term.

The fit never computes the loss, so these slow versions are also its definition. Each is halved
where it is a square, and has a weight of 1. The kernels depart from the exact gradient on purpose
in these ways:

- Spearman's ρ changes only in steps. They follow a ρ whose ranks are smoothed, and treat its
  bandwidth as a constant.
- Terms in the table see a distance as the middle of its bin, so they agree less closely.
- An ordinary row gets only the share `reaction` of the gradient of the remote Pearson term, and
  none of that of the floor.
- In the terms over neighbours all rows count alike, whatever share they stand for, and a remote row
  gets none of their gradient.
- t-SNE's repulsion takes a far group of rows as one mass.
- The cap on distances in a mean is not differentiated exactly. The layout here keeps clear of it.
"""

from dataclasses import fields, replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import ndtr
from scipy.stats import spearmanr

from drcore.methods.bandmap.denoising import denoise
from drcore.methods.bandmap.gradient import new_scratch
from drcore.methods.bandmap.graph import NeighbourSearch
from drcore.methods.bandmap.loss import Loss
from drcore.methods.bandmap.partners import deal_partners
from drcore.methods.bandmap.placement import point_gradient
from drcore.methods.bandmap.targets import LandmarkDistances
from drcore.methods.bandmap.weights import LossWeights
from drcore.methods.bandmap.whole_gradient import Gradient
from drcore.support.progress import no_progress

N = 36
PAIRS = np.tril_indices(N, -1)
NOT_TERMS = {
    "reaction": 1.0,
    "remote_reach": 1.0,
    "exaggeration": 1.0,
    "kernel_widths": 9.0,
    "gathering": 1.0,
    "densest": np.inf,
    "min_distance": 0.0,
    "boost": 1.0,
}
NO_TERMS = LossWeights(**{field.name: 0.0 for field in fields(LossWeights)} | NOT_TERMS)
# The largest error, as a share of the gradient's length.
EXACT = 1e-4
BINNED = 0.02
SMOOTHED = 0.1


class Problem:
    """Three clusters and three remote rows, in a poor layout on which every term acts."""

    def __init__(self, equal_shares):
        rng = np.random.default_rng(0)
        rows = 0.1 * rng.normal(size=(N, 12))
        rows[:, :3] += rng.normal(size=(N, 3)) + 8 * np.eye(3)[np.arange(N) % 3]
        rows[-3:, 3] += [30, 40, 50]
        shares = np.ones(N) if equal_shares else rng.uniform(1, 3, N)
        self.shares = shares / shares.sum()
        distances, targets = LandmarkDistances.of(rows, self.shares)
        remote = np.r_[np.zeros(N - 3), 0.4, 1, 1].astype(np.float32)
        self.targets = targets._replace(remote=remote)
        self.denoised = denoise(rows, distances, self.targets, rows, self.shares)
        self.near_bands = {0.12: 0.3, 0.27: 0.7}
        self.distances = replace(distances, near_bands=self.near_bands)
        self.rows = rows
        self.search = NeighbourSearch.of(rows, np.arange(N), np.full(12, 1 / distances.unit))

        xy = rng.uniform(-1, 1, (N, 2))
        xy[-3:] = [[1.4, 0], [1.5, 0.3], [1.7, -0.2]]
        xy *= self.denoised.near_mean_distance
        xy[distances.neighbours[0, 3]] = xy[0] + 0.005
        self.xy = xy.astype(np.float32).astype(float)

        self.d = targets.distance.astype(float)
        self.rank = targets.rank[PAIRS].astype(float)
        self.weight = np.outer(self.shares, self.shares)
        self.remote = remote.astype(float)
        self.remote_share = self.remote @ self.shares

    def kernels(self, weights):
        """Their gradient, per unit of each row's share, and the loss that they have updated."""
        loss = Loss(weights, self.distances, self.targets, self.denoised, N)
        partners = deal_partners(self.rows, np.arange(N), self.distances)
        graph = self.search.own_graph(self.rows, no_progress)
        whole = Gradient(loss, np.arange(N), partners._replace(remote=self.targets.remote), graph)
        return whole.at(self.xy.astype(np.float32), step=0, done=1), loss

    def gradient(self, **weights):
        return self.kernels(replace(NO_TERMS, **weights))[0] * self.shares[:, None]

    def expected_gradient(self, term):
        def loss(xy):
            return term(self, cdist(xy, self.xy if term is remote_floor else xy))

        moved = 1 - self.remote[:, None] if term in (*OVER_NEIGHBOURS, attraction) else 1
        return moved * central_differences(loss, self.xy)


def central_differences(loss, xy, step=1e-6):
    moves = step * np.eye(xy.size).reshape(-1, *xy.shape)
    changes = [loss(xy + move) - loss(xy - move) for move in moves]
    return np.reshape(changes, xy.shape) / (2 * step)


def pearson(first, second, weights):
    (a, both), (_, b) = np.cov(first.ravel(), second.ravel(), aweights=weights.ravel())
    return both / np.sqrt(a * b)


def cubic_pearson(p, e):
    cubes = np.minimum(p.d, 3) ** 2 * p.d
    return 1 - pearson(cubes[PAIRS], e[PAIRS], p.weight[PAIRS])


def remote_to_ordinary_weights(p):
    return p.weight * np.outer(p.remote, 1 - p.remote)


def remote_pearson(p, e):
    return 1 - pearson(p.d, e, remote_to_ordinary_weights(p))


def relative_error(p, e):
    true = np.sqrt(np.maximum(p.d**2 - p.denoised.noise, 0) + 0.01)
    return (e - true) / true


def remote_floor(p, e):
    """It takes the distances from each row to where the others were."""
    squares = np.minimum(relative_error(p, e), 0) ** 2
    return np.sum(remote_to_ordinary_weights(p) * squares) / 2


def remote_stress(p, e):
    squares = p.weight * np.outer(p.remote, p.remote) * relative_error(p, e) ** 2
    return squares[PAIRS].sum() / 2 / p.remote_share**2


def over_neighbours(p, values):
    """The mean over all rows' 15 neighbours, weighted by their affinities."""
    affinities = 1 / (np.arange(1, 16) + 4)
    picked = np.take_along_axis(values, p.distances.neighbours[:, 1:], axis=1)
    return np.mean(picked @ affinities / affinities.sum())


def cauchy(p, e):
    width = p.denoised.mean_distance / (9 * (N / 1000) ** 0.28)
    return 1 / (1 + (e / width) ** 2)


def attraction(p, e):
    return over_neighbours(p, -np.log(cauchy(p, e)))


def kl_divergence(p, e):
    """Without the entropy of the affinities, which is constant."""
    return attraction(p, e) + np.log(np.sum(cauchy(p, e)[PAIRS]))


def spring(p, e):
    rest = np.clip(e, 0.3 * np.sqrt(np.maximum(p.d**2 - p.denoised.noise, 0)), 0.8 * p.d)
    return over_neighbours(p, (e - rest) ** 2 / (p.d**2 + 1e-3)) / 2


def mean_distance(p, e, band=1.0):
    return np.average(e[PAIRS], weights=p.weight[PAIRS] * (p.rank <= band))


def scale(p, e):
    return np.log(mean_distance(p, e) / p.denoised.whole_mean_distance) ** 2 / 2


def size_ratio(p, e):
    near = np.prod([mean_distance(p, e, band) ** part for band, part in p.near_bands.items()])
    true = p.denoised.near_mean_distance / p.denoised.mean_distance
    ratio = near / mean_distance(p, e) / true
    smallest = 0.87 * p.denoised.noise_share
    return np.log(ratio / np.clip(ratio, smallest, 1.95)) ** 2 / 2


def smoothed_spearman(p, e, band, typical):
    """ρ, with each pair's rank in the map taken from a Gaussian kernel over e / (e + typical)."""
    inside = p.rank <= band
    weights = p.weight[PAIRS][inside] / p.weight[PAIRS][inside].sum()
    warped, unmoved = ((x / (x + typical))[PAIRS][inside] for x in (e, cdist(p.xy, p.xy)))
    middle = np.quantile(unmoved, [0.1, 0.9], weights=weights, method="inverted_cdf")
    map_ranks = ndtr((warped[:, None] - warped) / (0.033 * np.ptp(middle))) @ weights
    data_ranks = p.rank[inside] / (2 * weights @ p.rank[inside])
    return 12 * weights @ (data_ranks * map_ranks) - 3


def full_spearman(p, e):
    return np.log(1.01 - smoothed_spearman(p, e, 1.0, p.denoised.mean_distance))


def near_spearman(p, e):
    typical = p.denoised.near_mean_distance
    rho = sum(part * smoothed_spearman(p, e, band, typical) for band, part in p.near_bands.items())
    return 1 - rho


TOLERANCES = {
    cubic_pearson: EXACT,
    remote_pearson: EXACT,
    remote_floor: EXACT,
    remote_stress: EXACT,
    spring: EXACT,
    kl_divergence: BINNED,
    scale: BINNED,
    size_ratio: BINNED,
    full_spearman: SMOOTHED,
    near_spearman: SMOOTHED,
}
OVER_NEIGHBOURS = (kl_divergence, spring)


def error(found, expected):
    """It is NaN, which passes no test, where a term does not act at all."""
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def test_every_term_is_written_out():
    written = {term.__name__ for term in TOLERANCES}
    assert written == {field.name for field in fields(LossWeights)} - set(NOT_TERMS)


@pytest.mark.parametrize("term", TOLERANCES)
def test_a_term_has_the_gradient_of_its_formula(term):
    problem = Problem(equal_shares=term in OVER_NEIGHBOURS)
    found = problem.gradient(**{term.__name__: 1.0})
    assert error(found, problem.expected_gradient(term)) < TOLERANCES[term]


@pytest.mark.parametrize(("term", "band"), [("full_spearman", 1.0), ("near_spearman", 0.27)])
def test_a_step_down_the_smoothed_gradient_raises_the_true_rho(term, band):
    problem = Problem(equal_shares=True)
    gradient = problem.gradient(**{term: 1.0})
    step = 0.2 * problem.xy.std() * gradient / np.abs(gradient).max()
    inside = problem.rank <= band
    uphill, unmoved, downhill = (
        spearmanr(problem.d[PAIRS][inside], cdist(xy, xy)[PAIRS][inside]).statistic
        for xy in (problem.xy + step, problem.xy, problem.xy - step)
    )
    assert uphill < unmoved < downhill


def test_reaction_scales_the_gradient_of_ordinary_rows_alone():
    problem = Problem(equal_shares=False)
    found = problem.gradient(remote_pearson=1.0, reaction=0.13)
    exact = problem.expected_gradient(remote_pearson)
    remote = problem.remote == 1
    ordinary = problem.remote == 0
    assert error(found[remote], exact[remote]) < EXACT
    assert error(found[ordinary], 0.13 * exact[ordinary]) < EXACT


def test_exaggeration_scales_the_attraction_alone():
    problem = Problem(equal_shares=True)
    once, twice = (problem.gradient(kl_divergence=1.0, exaggeration=x) for x in (1.0, 2.0))
    assert error(twice - once, problem.expected_gradient(attraction)) < EXACT


def placement_gradients(problem, weights, graph):
    xy = problem.xy.astype(np.float32)
    _, loss = problem.kernels(weights)
    inputs = (problem.targets, graph, xy, loss.layout(xy), loss.coefficients, new_scratch(N))
    return np.array([point_gradient(i, *at, *inputs) for i, at in enumerate(problem.xy)])


def test_a_row_that_is_placed_has_a_fitted_rows_gradient_but_for_the_repulsion():
    problem = Problem(equal_shares=False)
    weights = LossWeights(kl_divergence=0.0)
    graph = problem.search.own_graph(problem.rows, no_progress)
    assert error(placement_gradients(problem, weights, graph), problem.kernels(weights)[0]) < EXACT


def test_a_new_rows_edges_weigh_as_much_as_a_fitted_rows():
    problem = Problem(equal_shares=True)
    own = problem.search.own_graph(problem.rows, no_progress)
    new = problem.search.graph_of(problem.rows[:1] + 0.01)
    assert new.ends[0] == 0
    assert new.affinities.sum() == pytest.approx(own.affinities.sum() / N)
