"""`preprocess=table`: each feature is standardised, and then weighted by its relevance."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from drcore.errors import InputError
from drcore.numerics.arrays import Flags, Floats, check_shapes
from drcore.numerics.magnitudes import deviations
from drcore.preprocessing.options import MEASURED_ROLES
from drcore.preprocessing.robust import RobustStatistics
from drcore.preprocessing.schema import Schema
from drcore.tables.names import find_columns

# Standardising.
# The fences lie this many standard deviations outside the 1st and 99th percentiles. What lies
# beyond them counts by its logarithm (arcsinh), so that one outlier cannot take over the map.
_FENCE = 3.0
# A quotient that overflowed counts as this many standard deviations.
_LARGEST_FLOAT = np.finfo(np.float64).max
# Values are rounded to a multiple of this, so that a change of units gives the very same numbers.
_RESOLUTION = 2.0**-20

# Weighting. The shares were tuned on the synthetic set `noise_dims`.
# The noise columns together get this share of the variance of the structured ones.
_NOISE_SHARE = 0.25
# A noise column gets at most this much variance, so that it counts less than a structured one.
_MAX_NOISE_VARIANCE = 0.5
# Below this variance, the noise columns are left out of the map.
_MIN_NOISE_VARIANCE = 0.01
# Multimodal columns that hold less than the first share of the structure would be drowned by those
# that merely correlate. The others are then scaled down, until they hold about the second share.
_DROWNED_SHARE = 0.02
_MULTIMODAL_SHARE = 0.3
_MAX_WEIGHT = 1_000_000
# A vector weighs this many times as much as all other columns together. Its variance is spread over
# many directions, so at an equal weight a single number would choose the neighbours.
VECTOR_WEIGHT = 3.0


@dataclass(frozen=True)
class Weighting:
    """For each feature, how it is standardised and how much it counts in the map."""

    centre: Floats
    scale: Floats
    fences: Floats
    """The lower fences and the upper ones, as standardised values."""
    weights: Floats

    def __post_init__(self) -> None:
        check_shapes(np.float64, (len(self.centre),), self.centre, self.scale, self.weights)
        check_shapes(np.float64, (2, len(self.centre)), self.fences)
        if self.scale.min() <= 0 or self.weights.max() <= 0:
            raise ValueError("a scale is not positive, or no weight is")

    @classmethod
    def uniform(cls, statistics: RobustStatistics, schema: Schema, features: Floats) -> Weighting:
        """Give each column a variance of about 1, which its features share between them."""
        centre = statistics.median
        scale = statistics.spread.copy()
        # A number that is constant in the statistics' sample may still vary in the other rows.
        for feature in np.flatnonzero(scale[: len(schema.numeric_columns)] == 0):
            offsets = features[:, feature] - centre[feature]
            (scale[feature],) = deviations(offsets[None])
        for column in schema.columns_with("category", "angle"):
            own = schema.feature_columns == column
            scale[own] = np.sqrt(np.sum(statistics.spread[own] ** 2))
        varies = scale > 0
        scale[~varies] = 1.0
        percentiles = (np.array([statistics.low, statistics.high]) - centre) / scale
        fences = percentiles + np.array([[-_FENCE], [_FENCE]])
        # A constant has no weight, unless there is nothing else.
        weights = varies.astype(np.float64) if varies.any() else np.ones(len(scale))
        return cls(centre, scale, fences, weights)

    def reweight(
        self, strengths: Floats, multimodal: Flags, schema: Schema, given: Mapping[str, float]
    ) -> Weighting:
        """Replace uniform weights with the user's, or else with those that relevance implies."""
        weights = _inferred_weights(strengths, multimodal, self.drawn, schema)
        if schema.lengths:
            shares = np.bincount(schema.feature_columns)[schema.feature_columns]
            weights[schema.vector_features] = 0
            others = np.sqrt(np.sum(weights**2 / shares))
            weights[schema.vector_features] = VECTOR_WEIGHT * others or 1
        columns = find_columns(given, schema.columns, "weights")
        for column, weight in zip(columns, given.values(), strict=True):
            _check_weight(weight, schema.columns[column], schema.roles[column])
            weights[schema.feature_columns == column] = weight
        if not weights.any():
            raise InputError("weights: expected at least one column with a weight above 0")
        return replace(self, weights=weights)

    def standardise(self, features: Floats, chosen: Flags | slice = slice(None)) -> Floats:
        """The chosen features as robust z-scores, compressed beyond the fences."""
        values = features[:, chosen] - self.centre[chosen]
        with np.errstate(over="ignore"):
            values /= self.scale[chosen]
        low, high = self.fences[:, chosen]
        rows, columns = np.nonzero((values < low) | (values > high))
        fenced = values[rows, columns].clip(low[columns], high[columns])
        excess = (values[rows, columns] - fenced).clip(-_LARGEST_FLOAT, _LARGEST_FLOAT)
        values[rows, columns] = fenced + np.arcsinh(excess)
        values /= _RESOLUTION
        np.rint(values, out=values)
        values *= _RESOLUTION
        return np.ascontiguousarray(values)

    def transform(self, features: Floats) -> Floats:
        """The features that have a weight, standardised and weighted."""
        values = self.standardise(features, self.drawn)
        values *= self.weights[self.drawn] / self.weights.max()
        return values

    @cached_property
    def drawn(self) -> Flags:
        """The features that shape the map: those with a weight above 0."""
        return self.weights > 0


def _inferred_weights(
    strengths: Floats, multimodal: Flags, varies: Flags, schema: Schema
) -> Floats:
    """Weights whose squares run from the noise's variance at strength 0 to 1 at strength 1."""
    # Each column counts once, however many one-hot features it has.
    shares = varies / np.bincount(schema.feature_columns)[schema.feature_columns]
    structure = float(shares @ strengths)
    floor = noise_variance(structure, noise=float(shares @ (1 - strengths)))
    weights: Floats = np.sqrt(floor + (1 - floor) * strengths) * varies
    if 1 < multimodal.sum() < _DROWNED_SHARE * structure:
        weights[~multimodal] *= np.sqrt(multimodal.sum() / structure / _MULTIMODAL_SHARE).round(3)
    return weights


def noise_variance(structure: float, noise: float) -> float:
    """The variance for each noise column, given how many columns' worth there are of each kind."""
    if not structure:
        return 1.0
    variance = min(_NOISE_SHARE * structure / max(noise, 1e-9), _MAX_NOISE_VARIANCE)
    return variance if variance >= _MIN_NOISE_VARIANCE else 0.0


def _check_weight(weight: float, name: str, role: str) -> None:
    if not 0 <= weight <= _MAX_WEIGHT:
        raise InputError(f"weights: {name!r} is {weight!r}; expected 0 to {_MAX_WEIGHT:,}")
    if weight and role not in MEASURED_ROLES:
        raise InputError(f"weights: {name!r} has the role {role}; change it with `roles`")
