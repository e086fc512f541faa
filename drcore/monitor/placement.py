"""Where a point is drawn. This needs only the map's coordinates, so it serves every method.

A point's nearest rows vote for its source cluster. A normal point is drawn at the weighted
geometric median of its nearest rows in that cluster. An anomaly is drawn beyond every row, in that
cluster's direction, and at an angle within it that shows which columns are at fault.
The constants were chosen for how the maps of synthetic data look.
"""

from typing import NamedTuple

import numpy as np

from drcore.methods.wild_rows import RING_RADIUS
from drcore.numerics.arrays import Flags, Floats, Ints
from drcore.numerics.kernels import kernel

# So many rows vote, and so many are averaged. More would pull points to their cluster's centroid.
_N_VOTERS = 7
N_NEAREST = 3
# A row's weight falls with this power of its distance, so that a point beside a row is drawn there.
_WEIGHT_POWER = 4
_MEDIAN_ROUNDS = 10
# Added to each distance, so that an exact copy has a finite weight.
_TINY_DISTANCE = 1e-9
# A point this close to a row is a copy of it, but for rounding.
_COPY_DISTANCE = 1e-3
# A cluster's expansion is at most this, since it also magnifies the error of a place.
_LARGEST_EXPANSION = 4

# An anomaly starts at this multiple of the edge, which leaves a visible gap. It moves out by this
# many median radii each time that its score doubles.
_ANOMALY_MARGIN = 1.15
_RADII_PER_DOUBLING = 2.0
# An anomaly is drawn at most this far from its source's direction, in radians.
_WIDEST_FAN = np.radians(9)
# Each column has a direction of its own. Steps of the golden angle keep any number of them apart.
_GOLDEN_ANGLE = np.pi * (3 - 5**0.5)
# Columns pull by this power of their z-scores, so that those at fault outweigh many that are not.
_PULL_POWER = 7

# A left-out row is off the map from this many radii of the normal rows, just short of wild rows.
_OFF_THE_MAP = 0.9 * RING_RADIUS
# The median radius is at least this share of the edge, so that ratios to it stay finite.
_LEAST_MEDIAN_RADIUS = 1e-100


class CentredMap(NamedTuple):
    """The map, measured from its centroid."""

    centroid: Floats
    offsets: Floats
    """Each row's coordinates."""
    clusters: Ints
    cluster_centroids: Floats
    expansions: Floats
    """For each cluster, the factor by which placed points are moved away from its centroid."""
    fans: Floats
    """For each cluster, how far its anomalies may be drawn from its direction, in radians."""
    edge: float
    """The radius of the normal region: that of the outermost row that is not wild."""
    median_radius: float


class Places(NamedTuple):
    """Arrays by point."""

    coordinates: Floats
    radius_ratios: Floats
    sources: Ints


def centre_map(
    coordinates: Floats, clusters: Ints, expansions: Floats, left_out: Ints, n_taught: int = 0
) -> CentredMap:
    """The last `n_taught` rows move neither the centroid nor the fitted clusters' fans."""
    n_fitted = len(coordinates) - n_taught
    counted = np.pad(_on_the_map(coordinates[:n_fitted], left_out), (0, n_taught))
    centroid = coordinates[counted].mean(axis=0)
    n_fitted_clusters = int(clusters[:n_fitted].max()) + 1
    counted |= clusters >= n_fitted_clusters
    offsets = coordinates - centroid
    members = clusters[counted]
    axes = offsets[counted].T
    sizes = np.bincount(members, minlength=len(expansions))
    sums = np.stack([np.bincount(members, axis, len(sizes)) for axis in axes], axis=1)
    radii = np.hypot(*axes)
    edge = float(radii.max()) or 1.0
    median = float(np.median(radii[members < n_fitted_clusters]))
    cluster_centroids = sums / np.maximum(sizes, 1)[:, None]
    return CentredMap(
        centroid=centroid,
        offsets=offsets,
        clusters=clusters.copy(),  # numba would compile the kernel again for a read-only array.
        cluster_centroids=cluster_centroids,
        expansions=expansions,
        fans=np.r_[
            _fans(cluster_centroids[:n_fitted_clusters]),
            np.full(len(sizes) - n_fitted_clusters, _WIDEST_FAN),
        ],
        edge=edge,
        median_radius=max(median or edge, _LEAST_MEDIAN_RADIUS * edge),
    )


def _fans(centroids: Floats) -> Floats:
    """A fan ends short of halfway to the next cluster's direction. A sole cluster's is a circle."""
    if len(centroids) == 1:
        return np.array([np.pi])
    directions = np.arctan2(centroids[:, 1], centroids[:, 0])
    order = np.argsort(directions)
    gaps = np.diff(directions[order], append=directions[order[0]] + 2 * np.pi)
    fans = np.empty(len(gaps))
    fans[order] = 0.45 * np.minimum(gaps, np.roll(gaps, 1))
    return np.minimum(fans, _WIDEST_FAN)


def departure_angles(z_scores: Floats, scores: Floats) -> Floats:
    """For each anomaly, an angle from -π to π that faults in the same columns share."""
    angles = np.zeros(len(scores))
    _fill_angles(z_scores, scores, angles)
    return angles


@kernel
def _fill_angles(z_scores: Floats, scores: Floats, angles: Floats) -> None:
    for i in np.flatnonzero(scores > 1):
        largest = np.abs(z_scores[i]).max() + 1e-300
        x = y = 0.0
        for k, z_score in enumerate(z_scores[i]):
            pull = (z_score / largest) ** _PULL_POWER
            x += pull * np.cos((k + 0.5) * _GOLDEN_ANGLE)
            y += pull * np.sin((k + 0.5) * _GOLDEN_ANGLE)
        angles[i] = np.arctan2(y, x)


def _on_the_map(coordinates: Floats, left_out: Ints) -> Flags:
    """All rows but the wild ones, which would drag the centroid and the edge away from the rest."""
    normal = ~np.isin(np.arange(len(coordinates)), left_out)
    radii = np.hypot(*(coordinates - coordinates[normal].mean(axis=0)).T)
    return np.asarray(radii <= _OFF_THE_MAP * radii[normal].max())


def fit_expansions(
    unexpanded: CentredMap, coordinates: Floats, nearest: Ints, distances: Floats
) -> Floats:
    """For each cluster, how much wider its rows lie than they would if they were placed as points.

    In many dimensions the most central rows are everyone's neighbours (hubness), so placed points
    would huddle. The arrays describe a sample of rows: their true places, and their neighbours.
    """
    zeros = np.zeros(len(nearest))
    placed = place(nearest, distances, zeros, zeros, unexpanded)
    centroids = unexpanded.cluster_centroids

    def summed_radii(xy: Floats) -> Floats:
        radii = np.hypot(*(xy - unexpanded.centroid - centroids[placed.sources]).T)
        return np.asarray(np.bincount(placed.sources, radii, len(centroids)))

    true = summed_radii(coordinates)
    huddled = summed_radii(placed.coordinates)
    ratios = np.divide(true, huddled, out=np.ones(len(true)), where=huddled > 0)
    return np.clip(ratios, 1, _LARGEST_EXPANSION)


def place(
    nearest: Ints, distances: Floats, scores: Floats, angles: Floats, centred: CentredMap
) -> Places:
    """Place points by the numbers of their nearest rows, those distances, and their verdicts."""
    count = len(scores)
    out = Places(np.empty((count, 2)), np.empty(count), np.empty(count, np.int64))
    _place_points(nearest, distances, scores, angles, centred, out)
    return out


@kernel
def _place_points(
    nearest: Ints,
    distances: Floats,
    scores: Floats,
    angles: Floats,
    centred: CentredMap,
    out: Places,
) -> None:
    for i in range(len(scores)):
        padded = distances[i, :_N_VOTERS] + _TINY_DISTANCE
        weights = (padded[0] / padded) ** _WEIGHT_POWER
        source = _vote(centred.clusters[nearest[i, :_N_VOTERS]], weights)
        x, y = _geometric_median(nearest[i], weights, source, centred)
        # A point that is much nearer to one row than to the next ones belongs where that row is,
        # so the expansion fades as the last averaged row's weight falls below a half.
        fade = min(1.0, 2 * weights[N_NEAREST - 1]) * (distances[i, 0] > _COPY_DISTANCE)
        expansion = 1 + (centred.expansions[source] - 1) * fade
        centre_x, centre_y = centred.cluster_centroids[source]
        x = centre_x + expansion * (x - centre_x)
        y = centre_y + expansion * (y - centre_y)
        radius = min(np.hypot(x, y), centred.edge)
        angle = np.arctan2(y, x)
        if scores[i] > 1:
            beyond = _RADII_PER_DOUBLING * centred.median_radius * np.log2(scores[i])
            radius = _ANOMALY_MARGIN * centred.edge + beyond
            angle = angles[i] / np.pi * centred.fans[source]
            if centred.fans[source] < np.pi:  # A sole cluster's centroid has no direction.
                angle += np.arctan2(centre_y, centre_x)
        out.coordinates[i, 0] = centred.centroid[0] + radius * np.cos(angle)
        out.coordinates[i, 1] = centred.centroid[1] + radius * np.sin(angle)
        out.radius_ratios[i] = radius / centred.median_radius
        out.sources[i] = source


@kernel
def _geometric_median(
    rows: Ints, weights: Floats, cluster: int, centred: CentredMap
) -> tuple[float, float]:
    """Of the places of the first `N_NEAREST` voters in the cluster, by Weiszfeld's iteration.

    Where the map has torn them apart, their mean would lie among strangers in between.
    """
    x = y = 0.0
    for turn in range(_MEDIAN_ROUNDS + 1):
        sum_x = sum_y = total = 0.0
        taken = 0
        for voter, weight in enumerate(weights):
            if centred.clusters[rows[voter]] == cluster and taken < N_NEAREST:
                row_x, row_y = centred.offsets[rows[voter]]
                gap = np.hypot(row_x - x, row_y - y) / centred.edge if turn else 1.0
                pull = weight / (gap + _TINY_DISTANCE)
                sum_x += pull * row_x
                sum_y += pull * row_y
                total += pull
                taken += 1
        x, y = sum_x / total, sum_y / total
    return x, y


@kernel
def _vote(clusters: Ints, weights: Floats) -> int:
    """The cluster with the most weight. The nearest voter wins a tie."""
    winner = clusters[0]
    most = 0.0
    for candidate in clusters:
        support = 0.0
        for voter in range(len(clusters)):
            support += weights[voter] * (clusters[voter] == candidate)
        if support > most:
            winner = candidate
            most = support
    return int(winner)
