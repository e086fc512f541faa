"""Questions about groups of rows: which lie in a region of the map, and what sets them apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from drcore.errors import InputError, LimitError, prefix_errors
from drcore.numerics.arrays import Flags, Floats, Ints, sample_rows
from drcore.support.documents import documented
from drcore.tables.table import Table
from drcore.tables.times import parse_times

if TYPE_CHECKING:
    from drcore.monitor.basemap import Basemap

_SAMPLE_CELLS, _FEWEST_ROWS = 4_000_000, 500
_LARGEST_EFFECT = 99.0
# Pairs of an outline's edge and a row at its height. A lasso has two to ten for each row.
_MOST_CROSSINGS = 50_000_000


@documented
@dataclass(frozen=True)
class Difference:
    """How one column differs between two groups of rows."""

    column: str
    """The column's name."""
    level: str | None
    """For a category, the level that the first group has most in excess."""
    first: float
    """The first group's mean, or its share of that level."""
    second: float
    """The same for the second group."""
    effect: float
    """The difference, in standard deviations within the groups; at most 99 in size."""


def inside(coordinates: Floats, polygon: Sequence[Sequence[float]]) -> Flags:
    """A row is inside if a ray from it crosses the outline an odd number of times."""
    order = np.argsort(coordinates[:, 1])
    (x, y), odd = coordinates[order].T.copy(), np.zeros(len(order), np.bool_)
    edges = list(pairwise([*polygon, polygon[0]]))
    bounds = np.searchsorted(y, np.sort(np.array(edges)[:, :, 1]))
    if np.diff(bounds).sum() > _MOST_CROSSINGS:
        raise LimitError("region: its outline runs up and down the map too often; simplify it")
    for ((x0, y0), (x1, y1)), (start, stop) in zip(edges, bounds, strict=True):
        span = slice(start, stop)
        odd[span] ^= (x[span] - x0) * abs(y1 - y0) < (y[span] - y0) * (x1 - x0) * np.sign(y1 - y0)
    found = np.empty_like(odd)
    found[order] = odd
    return found


def contrast(basemap: "Basemap", first: Flags, second: Flags) -> list[Difference]:
    """Every number and category, the most different first."""
    if not first.any() or not second.any():
        raise InputError("region: expected some rows inside, and some to set them against")
    schema = basemap.geometry.schema
    size = max(_FEWEST_ROWS, _SAMPLE_CELLS // len(schema.feature_columns))
    means, variances = [], []
    for rows in map(np.flatnonzero, (first, second)):
        part = basemap.table.take(rows[sample_rows(len(rows), size)])
        values = np.ma.masked_invalid(schema.encode(part).values)
        means.append(values.mean(axis=0).filled(np.nan))
        variances.append(values.var(axis=0).filled(np.nan))
    gaps, spreads = means[0] - means[1], np.sqrt(np.mean(variances, axis=0))
    effects = np.where(
        np.abs(gaps) <= 1e-12 * np.abs(means[0]), 0, gaps / (spreads + np.abs(gaps) / 1e6 + 1e-300)
    )
    levels: list[str | None] = [None for _ in schema.numeric_columns]
    for category in schema.categories:
        levels += [*(level or "(empty)" for level in category.levels), "(rare)"][: category.width]
    best = {schema.feature_columns[k]: k for k in np.argsort(gaps) if not np.isnan(gaps[k])}
    differences = [
        Difference(
            schema.columns[column],
            levels[k],
            float(means[0][k]),
            float(means[1][k]),
            float(effects[k].clip(-_LARGEST_EFFECT, _LARGEST_EFFECT)),
        )
        for column, k in best.items()
    ]
    return sorted(differences, key=lambda difference: -abs(difference.effect))


def batch_profile(
    basemap: "Basemap", points: Table
) -> tuple[list[float | None], list[float | None]]:
    """For each number: its mean over these points, and how many deviations that is from normal."""
    geometry, scaling = basemap.geometry, basemap.detector.scaling
    with prefix_errors("points"):
        readings = geometry.select_monitored(
            geometry.normalise(features := geometry.schema.encode_new(points))
        )
        if features.faults or not len(points):
            raise InputError(
                features.faults[min(features.faults)] if len(points) else "there are none"
            )
    means = np.ma.masked_invalid(readings).mean(axis=0)
    deviations = np.ma.array(scaling.apply(means.filled(0)[None])[0], mask=means.mask)
    count = len(geometry.schema.numeric_columns)
    return means[:count].tolist(), deviations[:count].tolist()


def time_order(basemap: "Basemap") -> Ints:
    """Each row's place in time: by the first time column if it can be read, else as given."""
    table, times = basemap.table, basemap.geometry.schema.columns_with("time")
    moments = np.arange(len(table), dtype=np.float64)
    if times and times[0] not in table.words:
        moments = table.numbers(times[0])
    elif times and any(found := parse_times((text := table.text(times[0])).words)):
        moments = text.mapped([time.timestamp() if time else np.nan for time in found], np.nan)
    return np.argsort(np.argsort(moments, kind="stable"))


def arguments_without(basemap: "Basemap", dropped: Flags) -> dict[str, Any]:
    """The arguments of `Basemap.fit` that give this basemap again, less some of its rows."""
    if not 0 < dropped.sum() <= len(dropped) - 3:
        raise InputError(
            f"region: it holds {dropped.sum():,} rows; expected some, and at least 3 outside it"
        )
    kept, own = np.flatnonzero(~dropped), basemap.method == "embedding"
    return {
        "data": basemap.table.take(kept),
        **({"embedding": basemap.coordinates[kept]} if own else {"method": basemap.method}),
        "params": basemap.params,
        "seed": basemap.seed,
        "preprocess": basemap.preprocess,
        "roles": basemap.roles,
        "weights": basemap.given_weights,
        "labels": basemap.labels and [basemap.labels[k] for k in basemap.clusters[kept]],
        "false_alarm_rate": basemap.false_alarm_rate,
    }
