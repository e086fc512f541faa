"""Questions about groups of rows: which lie in a region of the map, and what sets them apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from drcore.errors import InputError, LimitError
from drcore.monitor.vectors.topics import telling_words, texts_in, word_shares
from drcore.numerics.arrays import Flags, Floats, Ints, sample_rows
from drcore.support.documents import documented
from drcore.tables.timeline import moments_of

if TYPE_CHECKING:
    from drcore.monitor.basemap import Basemap

# A group's means come from a sample of about this many values, and of at least this many rows.
_SAMPLE_VALUES = 4_000_000
_FEWEST_SAMPLE_ROWS = 500
# Groups that are each constant would have an infinite effect size.
_LARGEST_EFFECT = 99.0
# Means that differ by less than this share of their size differ only by rounding.
_ROUNDING = 1e-12
# Pairs of an outline's edge and a row at its height. A lasso has two to ten for each row.
_MOST_CROSSINGS = 50_000_000


@documented
@dataclass(frozen=True)
class Difference:
    """How one column differs between two groups of rows."""

    column: str
    """The column's name."""
    level: str | None
    """For a category, the level that the first group has most in excess; for a text, a word."""
    first: float
    """The first group's mean, or its share of that level."""
    second: float
    """The same for the second group."""
    effect: float
    """The difference, in standard deviations within the groups; at most 99 in size."""


def inside(coordinates: Floats, polygon: Sequence[Sequence[float]]) -> Flags:
    """Which rows lie in the polygon, by the even-odd rule.

    The rows are sorted by height, so that each edge is tested only against those level with it.
    """
    # matplotlib's Path.contains_points tests every edge against every row, which is several times
    # slower for a lasso on a large map.
    order = np.argsort(coordinates[:, 1])
    x, y = coordinates[order].T.copy()
    edges = list(pairwise([*polygon, polygon[0]]))
    bounds = np.searchsorted(y, np.sort(np.array(edges)[:, :, 1]))
    if np.diff(bounds).sum() > _MOST_CROSSINGS:
        raise LimitError("region: its outline runs up and down the map too often; simplify it")
    odd = np.zeros(len(order), np.bool_)
    for ((x0, y0), (x1, y1)), (start, stop) in zip(edges, bounds, strict=True):
        band = slice(start, stop)
        odd[band] ^= (x[band] - x0) * abs(y1 - y0) < (y[band] - y0) * (x1 - x0) * np.sign(y1 - y0)
    found = np.empty_like(odd)
    found[order] = odd
    return found


def contrast(basemap: Basemap, first: Flags, second: Flags) -> list[Difference]:
    """How two groups of rows differ in each number and category, by Cohen's d, largest first."""
    if not first.any() or not second.any():
        raise InputError("region: expected some rows inside, and some to set them against")
    schema = basemap.geometry.schema
    first_means, first_variances = _moments(basemap, first)
    second_means, second_variances = _moments(basemap, second)
    excess = first_means - second_means
    pooled = np.sqrt(np.mean([first_variances, second_variances], axis=0))
    effects = excess / (pooled + np.abs(excess) / 1e6 + 1e-300)  # Padded, so as not to overflow.
    effects[np.abs(excess) <= _ROUNDING * np.abs(first_means)] = 0
    levels: list[str | None] = [None for _ in schema.numeric_columns]
    for category in schema.categories:
        levels += [*(level or "(empty)" for level in category.levels), "(rare)"][: category.width]
    # Of a category's features, the one with the largest excess comes last, and so is kept.
    shown = {schema.feature_columns[k]: k for k in np.argsort(excess) if not np.isnan(excess[k])}
    differences = [
        Difference(
            schema.columns[column],
            levels[k],
            float(first_means[k]),
            float(second_means[k]),
            float(effects[k].clip(-_LARGEST_EFFECT, _LARGEST_EFFECT)),
        )
        for column, k in shown.items()
    ]
    if schema.text_column is not None:
        differences += _of_words(basemap, schema.text_column, first, second)
    return sorted(differences, key=lambda difference: -abs(difference.effect))


def _of_words(basemap: Basemap, column: int, first: Flags, second: Flags) -> Iterator[Difference]:
    """The first group's most telling words, as if each were a category's level."""
    own, others = (
        word_shares(texts_in(basemap.table, column, np.flatnonzero(group)))
        for group in (first, second)
    )
    for word in telling_words(own, others):
        shares = np.array([own[word], others.get(word, 0)])
        spread = max(np.sqrt(np.mean(shares * (1 - shares))), 1 / _LARGEST_EFFECT)
        effect = float((shares[0] - shares[1]) / spread)
        yield Difference(basemap.columns[column], word, own[word], others.get(word, 0), effect)


def _moments(basemap: Basemap, group: Flags) -> tuple[Floats, Floats]:
    """Each feature's mean and variance in the group; NaN if all its cells there are empty."""
    schema = basemap.geometry.schema
    rows = np.flatnonzero(group)
    size = max(_FEWEST_SAMPLE_ROWS, _SAMPLE_VALUES // len(schema.feature_columns))
    sample = basemap.table.take(rows[sample_rows(len(rows), size)])
    features = schema.encode(sample).values
    for feature, column in enumerate(schema.numeric_columns):
        if schema.roles[column] != "number":  # The user knows such a column by its cells.
            features[:, feature] = (
                np.nan if schema.roles[column] in ("label", "vector") else sample.numbers(column)
            )
    values = np.ma.masked_invalid(features)
    return values.mean(axis=0).filled(np.nan), values.var(axis=0).filled(np.nan)


def time_order(basemap: Basemap) -> Ints:
    """Each row's place in time: by its time columns if they can be read, else as given.

    Taught rows come last.
    """
    places = np.arange(len(basemap.table))
    fitted = places[: len(places) - len(basemap.lessons)]
    table = basemap.table.take(fitted) if basemap.lessons else basemap.table
    if (moments := moments_of(table, basemap.geometry.schema.columns_with("time"))) is not None:
        fitted[:] = np.argsort(np.argsort(moments, kind="stable"))
    return places


def arguments_without(basemap: Basemap, dropped: Flags) -> dict[str, Any]:
    """The arguments of `Basemap.fit` that give this basemap again, less some of its rows."""
    if not 0 < dropped.sum() <= len(dropped) - 3:
        raise InputError(
            f"region: it holds {dropped.sum():,} rows; expected some, and at least 3 outside it"
        )
    kept = np.flatnonzero(~dropped)
    labels = None if basemap.labels_are_found else basemap.labels
    return fit_options(basemap, basemap.coordinates[kept]) | {
        "data": basemap.table.take(kept),
        "labels": labels and [labels[k] for k in basemap.clusters[kept]],
    }


def fit_options(basemap: Basemap, coordinates: Floats) -> dict[str, Any]:
    """The basemap's options for `Basemap.fit`. `coordinates` stand in for a map of the user's."""
    own_map = basemap.method == "embedding"
    return {
        **({"embedding": coordinates} if own_map else {"method": basemap.method}),
        "params": basemap.params,
        "seed": basemap.seed,
        "preprocess": basemap.preprocess,
        "roles": basemap.roles,
        "weights": basemap.given_weights,
        "running": basemap.running,
        "false_alarm_rate": basemap.false_alarm_rate,
    }


def usual_ranges(basemap: Basemap) -> dict[str, tuple[float, float]]:
    """For each column of the role `number`, where all but the outer 1% of the normal rows lie."""
    columns = basemap.geometry.schema.columns_with("number")
    size = max(_FEWEST_SAMPLE_ROWS, _SAMPLE_VALUES // len(basemap.columns))
    sample = basemap.table.take(sample_rows(len(basemap.table), size))
    ranges = {}
    for column in columns:
        numbers = sample.numbers(column)
        if len(numbers := np.sort(numbers[np.isfinite(numbers)])):
            outer = len(numbers) // 200
            ranges[basemap.columns[column]] = float(numbers[outer]), float(numbers[-1 - outer])
    return ranges
