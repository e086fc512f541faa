"""`preprocess: table`: features in comparable units, weighted by what they show."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drcore.errors import InputError
from drcore.numerics.arrays import Flags, Floats, check_shapes, sample_rows
from drcore.numerics.magnitudes import deviations, wild_cells
from drcore.preprocessing.schema import Schema
from drcore.tables.names import find_columns

_SAMPLE_CELLS, _FEWEST_ROWS = 2_000_000, 2000
_QUANTILES = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
# Beyond this many spreads outside the bulk, a value counts by its logarithm.
_FENCE = 3.0
# A quotient that overflowed counts as this many spreads.
_FARTHEST = np.finfo(np.float64).max
# All noise together gets this share of the structure's variance, and no one column over a half.
_NOISE_SHARE, _NOISE_CEILING, _NEGLIGIBLE = 0.25, 0.5, 0.01
# Columns with modes are lifted to this share where those that merely correlate would drown them.
_DROWNED, _MODE_SHARE = 0.02, 0.3
# Rounded to this, the same table in other units gives the very same numbers.
_GRAIN = 2.0**-20


@dataclass(frozen=True)
class Bulk:
    """Where most of each feature's values lie. Empty and wild cells do not count."""

    centre: Floats
    spread: Floats
    """The standard deviation with the outer 1% clipped; 0 for a constant."""
    low: Floats
    high: Floats
    dense: Flags
    """Whether the middle half of the values differ."""

    @classmethod
    def of(cls, features: Floats) -> "Bulk":
        size = max(_FEWEST_ROWS, _SAMPLE_CELLS // features.shape[1])
        sample = features[sample_rows(len(features), size)]
        sample[wild_cells(sample)] = np.nan
        ordered = np.sort(sample.T, axis=1)
        last = np.maximum(np.isfinite(ordered).sum(axis=1) - 1, 0)
        ordered[last == 0] = np.nan_to_num(ordered[last == 0, :1])
        places = np.rint(last * np.array(_QUANTILES)[:, None]).astype(np.int64)
        low, p5, lower, centre, upper, p95, high = ordered[np.arange(len(ordered)), places]
        reach = np.where(p95 > p5, p95 - p5, np.inf)  # For when more than 1% are wild.
        low, high = np.maximum(low, p5 - reach), np.minimum(high, p95 + reach)
        clipped = np.where(
            (high > low)[:, None], ordered.clip(low[:, None], high[:, None]), ordered
        )
        clipped -= centre[:, None]  # A constant then has a spread of exactly 0.
        return cls(centre, deviations(clipped), low, high, upper > lower)


@dataclass(frozen=True)
class Weighting:
    centre: Floats
    scale: Floats
    fences: Floats
    """The lower and the upper one, in units of `scale`."""
    weights: Floats

    def __post_init__(self) -> None:
        check_shapes(np.float64, (len(self.centre),), self.centre, self.scale, self.weights)
        check_shapes(np.float64, (2, len(self.centre)), self.fences)
        if self.scale.min() <= 0 or self.weights.max() <= 0:
            raise ValueError("a scale is not positive, or no weight is")

    @classmethod
    def even(cls, bulk: Bulk, schema: Schema, features: Floats) -> "Weighting":
        """Each column with a variance of about 1; a category's levels share theirs."""
        scale, n_numbers = bulk.spread.copy(), len(schema.numeric_columns)
        for unmeasured in np.flatnonzero(scale[:n_numbers] == 0):  # It may move outside the sample.
            offsets = features[:, unmeasured] - bulk.centre[unmeasured]
            (scale[unmeasured],) = deviations(offsets[None])
        for category in schema.categories:
            own = schema.feature_columns == category.column
            scale[own] = np.sqrt(np.sum(bulk.spread[own] ** 2))
        moving = scale > 0
        scale[~moving] = 1.0
        fences = (np.array([bulk.low, bulk.high]) - bulk.centre) / scale + [[-_FENCE], [_FENCE]]
        return cls(bulk.centre, scale, fences, (moving | ~moving.any()).astype(np.float64))

    def scaled(self, features: Floats, chosen: Flags | slice = slice(None)) -> Floats:
        values = features[:, chosen] - self.centre[chosen]
        with np.errstate(over="ignore"):
            values /= self.scale[chosen]
        low, high = self.fences[:, chosen]
        rows, columns = np.nonzero((values < low) | (values > high))
        fenced = values[rows, columns].clip(low[columns], high[columns])
        beyond = (values[rows, columns] - fenced).clip(-_FARTHEST, _FARTHEST)
        values[rows, columns] = fenced + np.arcsinh(beyond)
        values /= _GRAIN
        np.rint(values, out=values)
        values *= _GRAIN
        return np.ascontiguousarray(values)

    def transform(self, features: Floats) -> Floats:
        values = self.scaled(features, self.drawn)
        values *= self.weights[self.drawn] / self.weights.max()
        return values

    @cached_property
    def drawn(self) -> Flags:
        return self.weights > 0

    def weighted(
        self, strengths: Floats, modes: Flags, schema: Schema, given: Mapping[str, float]
    ) -> "Weighting":
        moving = self.weights > 0
        shares = moving / np.bincount(schema.feature_columns)[schema.feature_columns]
        structure, noise = float(shares @ strengths), float(shares @ (1 - strengths))
        floor = min(_NOISE_SHARE * structure / max(noise, 1e-9), _NOISE_CEILING)
        floor = floor * (floor >= _NEGLIGIBLE) if structure else 1.0
        weights = np.sqrt(floor + (1 - floor) * strengths) * moving
        if 1 < modes.sum() < _DROWNED * structure:
            weights[~modes] *= np.sqrt(modes.sum() / structure / _MODE_SHARE).round(3)
        for column, weight in zip(
            find_columns(given, schema.columns, "weights"), given.values(), strict=True
        ):
            name, role = schema.columns[column], schema.roles[column]
            if not 0 <= weight <= 1e6:
                raise InputError(f"weights: {name!r} is {weight!r}; expected 0 to 1,000,000")
            if weight and role not in ("number", "category"):
                raise InputError(f"weights: {name!r} has the role {role}; change it with `roles`")
            weights[schema.feature_columns == column] = weight
        if not weights.any():
            raise InputError("weights: expected at least one column with a weight above 0")
        return Weighting(self.centre, self.scale, self.fences, weights)
