"""Where a point is drawn. This needs only the map's coordinates, so it serves every method."""

from typing import NamedTuple

import numpy as np

from drcore.methods.wild_rows import RING_RADIUS
from drcore.numerics.arrays import Flags, Floats, Ints
from drcore.numerics.kernels import kernel

NEAREST = 3
_VOTERS = 7
_MARGIN = 1.15
# An anomaly moves out by this many median radii each time that its score doubles.
_RADII_PER_DOUBLING = 2.0
# A row that is not normal is off the map from this many of its radii, just short of wild rows.
_OFF_THE_MAP = 0.9 * RING_RADIUS
# The median radius is at least this share of the edge, so that ratios to it stay finite.
_SMALLEST_UNIT = 1e-100


class Chart(NamedTuple):
    """The map, measured from its centroid."""

    centroid: Floats
    offsets: Floats
    clusters: Ints
    homes: Floats
    """Each cluster's centroid."""
    stretches: Floats
    edge: float
    """The radius of the normal region: that of the outermost row that is not wild."""
    unit: float
    """The median radius."""


class Places(NamedTuple):
    coordinates: Floats
    radius_ratios: Floats
    sources: Ints


def chart_of(coordinates: Floats, clusters: Ints, stretches: Floats, left_out: Ints) -> Chart:
    counted = _on_the_map(coordinates, left_out)
    centroid = coordinates[counted].mean(axis=0)
    offsets = coordinates - centroid
    members, axes = clusters[counted], offsets[counted].T
    sizes = np.bincount(members, minlength=len(stretches))
    sums = np.stack([np.bincount(members, axis, len(sizes)) for axis in axes], axis=1)
    radii = np.hypot(*axes)
    edge = float(radii.max()) or 1.0
    unit = max(float(np.median(radii)) or edge, _SMALLEST_UNIT * edge)
    homes = sums / np.maximum(sizes, 1)[:, None]
    return Chart(centroid, offsets, clusters, homes, stretches, edge, unit)


def _on_the_map(coordinates: Floats, left_out: Ints) -> Flags:
    """All rows but the wild ones, which would drag the centroid and the edge away from the rest."""
    normal = ~np.isin(np.arange(len(coordinates)), left_out)
    radii = np.hypot(*(coordinates - coordinates[normal].mean(axis=0)).T)
    return np.asarray(radii <= _OFF_THE_MAP * radii[normal].max())


def fit_stretches(
    coordinates: Floats,
    clusters: Ints,
    left_out: Ints,
    rows: Ints,
    nearest: Ints,
    distances: Floats,
) -> Floats:
    """In many dimensions everyone's neighbours are the most central rows, so placed points huddle.

    This is how much wider each cluster's own `rows` lie than they would be placed.
    """
    chart = chart_of(coordinates, clusters, np.ones(clusters.max() + 1), left_out)
    placed = place(nearest, distances, np.zeros(len(rows)), chart)
    own, drawn = (
        np.bincount(
            placed.sources,
            np.hypot(*(xy - chart.centroid - chart.homes[placed.sources]).T),
            len(chart.homes),
        )
        for xy in (coordinates[rows], placed.coordinates)
    )
    return np.clip(np.divide(own, drawn, out=np.ones(len(own)), where=drawn > 0), 1, 4)


def place(nearest: Ints, distances: Floats, scores: Floats, chart: Chart) -> Places:
    """A normal point goes among its neighbours; an anomaly beyond every row, toward its source."""
    count = len(scores)
    out = Places(np.empty((count, 2)), np.empty(count), np.empty(count, np.int64))
    _fill_places(nearest, distances, scores, chart, out)
    return out


@kernel
def _fill_places(
    nearest: Ints, distances: Floats, scores: Floats, chart: Chart, out: Places
) -> None:
    for i in range(len(scores)):
        closeness = ((distances[i, 0] + 1e-9) / (distances[i, :_VOTERS] + 1e-9)) ** 4
        source = out.sources[i] = _vote(chart.clusters[nearest[i, :_VOTERS]], closeness)
        x = y = total = 0.0
        taken = 0
        for row, weight in zip(nearest[i], closeness):  # noqa: B905  numba has no `strict`.
            if chart.clusters[row] == source and taken < NEAREST:
                x, y = x + weight * chart.offsets[row, 0], y + weight * chart.offsets[row, 1]
                total, taken = total + weight, taken + 1
        # A copy of a row needs no stretching: it belongs where that row is.
        stretch = 1 + (chart.stretches[source] - 1) * min(1.0, 2 * closeness[NEAREST - 1]) * (
            distances[i, 0] > 1e-3
        )
        home_x, home_y = chart.homes[source]
        x, y = home_x + stretch * (x / total - home_x), home_y + stretch * (y / total - home_y)
        radius = min(np.hypot(x, y), chart.edge)
        if scores[i] > 1:
            radius = _MARGIN * chart.edge + _RADII_PER_DOUBLING * chart.unit * np.log2(scores[i])
            x, y = (home_x, home_y) if len(chart.homes) > 1 else (x, y)
        angle = np.arctan2(y, x)
        out.coordinates[i, 0] = chart.centroid[0] + radius * np.cos(angle)
        out.coordinates[i, 1] = chart.centroid[1] + radius * np.sin(angle)
        out.radius_ratios[i] = radius / chart.unit


@kernel
def _vote(clusters: Ints, weights: Floats) -> int:
    winner, most = clusters[0], 0.0
    for candidate in clusters:
        support = 0.0
        for voter in range(len(clusters)):
            support += weights[voter] * (clusters[voter] == candidate)
        if support > most:
            winner, most = candidate, support
    return int(winner)
