"""The geometry: the fitted preprocessing, which decides how far apart two rows are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from drcore.errors import InputError, prefix_errors
from drcore.numerics.arrays import LARGEST_VALUE, Flags, Floats, Ints, check_shapes, sample_rows
from drcore.numerics.directions import unit_rows
from drcore.numerics.magnitudes import FAINT, unit_sized
from drcore.preprocessing.long_tables import long_table_message
from drcore.preprocessing.options import GeometryKind, Preprocess, Role
from drcore.preprocessing.robust import RobustStatistics
from drcore.preprocessing.roles import infer_roles
from drcore.preprocessing.schema import Features, Schema
from drcore.preprocessing.weighting import Weighting
from drcore.tables.spellings import split_unit
from drcore.tables.table import Table, quoted_list

_MAX_SENTINELS_NOTED = 5
_MAX_WORDS_SHOWN = 50
_UNIT_SAMPLE = 100
_SPREAD_ROWS = 2000


@dataclass(frozen=True)
class Geometry:
    """The preprocessing that was fitted on a table, and that added points go through too."""

    kind: GeometryKind
    schema: Schema
    weighting: Weighting | None
    """The features' scales and weights. Only the kind `table` has them."""
    empty_counts: Ints
    """For each column, how many of its cells were empty."""
    monitored: Flags
    """The features that the detector sees: all but the categories unrelated to other columns."""

    def __post_init__(self) -> None:
        width = len(self.schema.feature_columns)
        check_shapes(np.int64, (len(self.schema.columns),), self.empty_counts)
        check_shapes(np.bool_, (width,), self.monitored)
        if self.weighting:
            check_shapes(np.float64, (width,), self.weighting.centre)
        if not self.monitored[: len(self.schema.numeric_columns)].all():
            raise ValueError("a number is not monitored")

    @classmethod
    def fit(
        cls,
        table: Table,
        preprocess: Preprocess,
        roles: Mapping[str, str] | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> tuple[Geometry, Floats]:
        """The geometry, and the table's features with their missing values imputed."""
        if preprocess not in get_args(Preprocess):
            choices = ", ".join(get_args(Preprocess))
            raise InputError(f"preprocess: expected one of {choices}; got {preprocess!r}")
        raw = preprocess in ("none", "cosine")
        if weights and raw:
            raise InputError(f"weights: expected preprocess=table with them; got {preprocess}")
        with prefix_errors("data"):
            all_roles = infer_roles(table, roles or {}, raw=raw)
            if preprocess == "cosine" and "vector" in all_roles:
                # The cosine is for the vectors, and the other columns are taken as usual.
                preprocess, raw = "auto", False
                all_roles = infer_roles(table, roles or {}, raw=raw)
            if "vector" not in all_roles and (
                message := long_table_message(table, all_roles, roles or ())
            ):
                raise InputError(message)
            schema, features = Schema.fit_encode(table, all_roles, raw=raw)
            values = _unit_rows(features) if preprocess == "cosine" else features.values
            _check_no_faults(features)
            is_one_vector = len(schema.measured) == len(schema.lengths) == 1
            if raw and not is_one_vector:
                _check_all_numbers(features, schema)
        every_feature = np.ones(values.shape[1], np.bool_)
        if is_one_vector and not schema.courses and not weights:
            counts = _count_missing(features, schema)
            return cls("cosine", schema, None, counts, every_feature), np.nan_to_num(values)
        if not raw:
            statistics = RobustStatistics.fit(values)
            needs_table = weights or schema.categories or schema.lengths or features.has_gaps
            if preprocess == "table" or needs_table or statistics.suggest_different_units():
                return cls._fit_table(schema, features, statistics, weights or {})
        kind: GeometryKind = "cosine" if preprocess == "cosine" else "none"
        return cls(kind, schema, None, _count_missing(features, schema), every_feature), values

    @classmethod
    def _fit_table(
        cls,
        schema: Schema,
        features: Features,
        statistics: RobustStatistics,
        weights: Mapping[str, float],
    ) -> tuple[Geometry, Floats]:
        # These are slow to import, and no other kind of geometry needs them.
        from drcore.numerics.blas import single_threaded_blas
        from drcore.preprocessing.imputation import fill_gaps
        from drcore.preprocessing.relevance import measure_relevance

        values = features.values
        n_numbers = len(schema.numeric_columns)
        uniform = Weighting.uniform(statistics, schema, values)
        standardised = uniform.standardise(values)
        with single_threaded_blas():
            # Relevance comes first, because imputation makes up correlations and modes.
            relevance = measure_relevance(standardised, schema.feature_columns, n_numbers)
            if features.has_gaps:
                values = fill_gaps(values, uniform)
        monitored = np.ones(values.shape[1], np.bool_)
        if n_numbers:
            monitored[n_numbers:] = relevance.strengths[n_numbers:] > 0
        weighting = uniform.reweight(relevance.strengths, relevance.multimodal, schema, weights)
        scale = weighting.scale.copy()
        for feature, vectors in zip(schema.vector_features, features.vectors, strict=True):
            units = unit_rows(vectors[sample_rows(len(vectors), _SPREAD_ROWS)])
            scale[feature] = np.sqrt(units.var(axis=0).sum()) or 1
        weighting = replace(weighting, scale=scale)
        return cls("table", schema, weighting, _count_missing(features, schema), monitored), values

    def normalise(self, features: Features) -> Floats:
        """The features' values. Under `cosine`, each row is scaled to length 1."""
        return _unit_rows(features) if self._scales_rows else features.values

    def lengths(self, features: Features) -> Floats:
        """What `normalise` divides each row by."""
        if not self._scales_rows:
            return np.ones(len(features.values))
        return _lengths(features.values)

    def transform(self, imputed: Floats, vectors: Sequence[Floats] = ()) -> Floats:
        """Imputed features as points whose Euclidean distances are the ones that a map keeps.

        `vectors` has, for each such column, the rows' unit vectors or their principal components.
        """
        schema = self.schema
        features = schema.vector_features
        if weighting := self.weighting:
            rows = weighting.transform(imputed)
            if not vectors:
                return rows
            rows = rows[:, ~np.isin(np.flatnonzero(weighting.drawn), features)]
            factors = (weighting.weights / weighting.weights.max() / weighting.scale)[features]
            vectors = [factor * own for factor, own in zip(factors, vectors, strict=True)]
        elif not vectors and not schema.is_guard.any():
            return imputed
        else:
            rows = np.delete(imputed, np.r_[np.flatnonzero(schema.is_guard), features], axis=1)
        return np.ascontiguousarray(np.hstack([rows, *vectors]))

    @property
    def _scales_rows(self) -> bool:
        return self.kind == "cosine" and not self.schema.lengths

    def select_monitored(self, values: Floats) -> Floats:
        """Only the features that the detector sees."""
        return values if self.monitored.all() else np.ascontiguousarray(values[:, self.monitored])

    @property
    def monitored_columns(self) -> Ints:
        """For each feature that the detector sees, the column that it comes from."""
        return self.schema.feature_columns[self.monitored]

    @property
    def roles(self) -> dict[str, Role]:
        return dict(zip(self.schema.columns, self.schema.roles, strict=True))

    @property
    def weights(self) -> dict[str, float] | None:
        """Under `table`, each numeric or categorical column's weight in the map."""
        if self.weighting is None:
            return None
        columns = self.schema.feature_columns.tolist()
        pairs = sorted(zip(columns, self.weighting.weights.tolist(), strict=True))
        measured = set(self.schema.measured)
        return {self.schema.columns[k]: round(weight, 3) for k, weight in pairs if k in measured}

    @property
    def notes(self) -> list[str]:
        """Sentences that tell the user what the preprocessing decided."""
        schema = self.schema
        notes = []
        if unused := schema.columns_with("text", "time", "id", "ignored"):
            names = quoted_list(f"{schema.columns[k]} ({schema.roles[k]})" for k in unused)
            notes.append(f"these columns stay out of the distances: {names}")
        if trends := [schema.columns[k] for k in schema.courses]:
            notes.append(
                "these columns only rise or fall, so they are not drawn, and are anomalies only "
                f"far off their course: {quoted_list(trends)}"
            )
        numeric = sorted(set(schema.numeric_columns))
        if incomplete := [schema.columns[k] for k in numeric if self.empty_counts[k]]:
            count = self.empty_counts[numeric].sum()
            names = quoted_list(incomplete)
            notes.append(f"{count:,} empty cell(s) in {names} were estimated from their rows")
        for feature, sentinel in list(schema.sentinels.items())[:_MAX_SENTINELS_NOTED]:
            name = schema.columns[schema.numeric_columns[feature]]
            notes.append(f"{sentinel:g} in {name!r} was taken for an empty cell")
        if schema.categories:
            names = quoted_list(schema.columns[category.column] for category in schema.categories)
            notes.append(f"these columns are categories, with empty as a level of its own: {names}")
        return notes


def numeric_matrix(table: Table, field: str, roles: Sequence[Role] | None = None) -> Floats:
    """The table's numeric columns, unscaled. Empty cells and categories are refused.

    `field` names the table in errors. The columns' roles are inferred unless they are given.
    """
    with prefix_errors(field):
        roles = roles or infer_roles(table, {}, raw=True)
        schema, features = Schema.fit_encode(table, roles, raw=True)
        _check_no_faults(features)
        _check_all_numbers(features, schema)
    return features.values


def _unit_rows(features: Features) -> Floats:
    """The rows scaled to length 1. A row of zeros has no direction, and is noted as a fault."""
    lengths = _lengths(features.values)
    for row in np.flatnonzero(lengths == 0).tolist():
        place = features.table.origin.place(row)
        features.faults.setdefault(row, f"{place} is all zeros and has no direction")
    return np.asarray(features.values / np.where(lengths > 0, lengths, 1)[:, None])


def _lengths(rows: Floats) -> Floats:
    """Of rows of any size. Empty cells do not count."""
    finite = np.nan_to_num(rows).clip(-LARGEST_VALUE, LARGEST_VALUE)
    lengths: Floats = np.sqrt(np.square(finite).sum(axis=1))
    tiny = lengths < FAINT  # Their squares may have underflowed.
    scaled_up, exponents = unit_sized(finite[tiny])
    lengths[tiny] = np.ldexp(np.sqrt(np.square(scaled_up).sum(axis=1)), exponents)
    return lengths


def stray_words(features: Features) -> list[str]:
    """For each column of numbers that has other words, a clause that lists them."""
    table = features.table
    clauses = []
    for column in features.unreadable_columns:
        if (source := features.source(column)) in table.words:
            codes = np.unique(table.values[np.isinf(table.numbers(source)), source])
            words = [table.words[source][int(code)] for code in codes]
            units = {split_unit(word)[1] for word in table.words[source][:_UNIT_SAMPLE]} - {""}
            units |= {split_unit(word)[1] for word in words[:_UNIT_SAMPLE]} - {""}
            name = f"column {table.columns[source]!r:.80}"
            if len(units) > 1:
                clauses.append(f"{name} mixes the units {quoted_list(sorted(units))}")
            elif words:
                clauses.append(f"{name} has the words {quoted_list(words, _MAX_WORDS_SHOWN)}")
    return clauses


def _check_no_faults(features: Features) -> None:
    if not features.faults:
        return
    row = min(features.faults)
    message = features.faults[row]
    if n_more := len(features.faults) - 1:
        message += f" ({n_more:,} more rows have faults)"
        message = "; ".join([message, *stray_words(features)])
    if row not in features.table.origin.broken:  # No option mends a row of the wrong length.
        message += ". Correct it, list it in `missing`, or give the column another role in `roles`"
    raise InputError(message)


def _check_all_numbers(features: Features, schema: Schema) -> None:
    if schema.categories:
        cell = features.table.describe(0, schema.categories[0].column)
        raise InputError(
            f"{cell}; expected a number. Set preprocess=table, or give the column the role ignored"
        )
    if features.has_gaps:
        row, feature = divmod(int(np.isnan(features.values).argmax()), features.values.shape[1])
        cell = features.table.describe(row, schema.numeric_columns[feature])
        raise InputError(f"{cell}; expected a number. preprocess=table fills gaps in the data")


def _count_missing(features: Features, schema: Schema) -> Ints:
    """For each column, the number of its empty cells."""
    blanks = [column for columns in features.blank.values() for column in columns]
    counts = np.bincount(np.array(blanks, np.int64), minlength=len(schema.columns))
    if features.has_gaps:
        numbers = features.values[:, : len(schema.numeric_columns)]
        counts[schema.numeric_columns] = np.isnan(numbers).sum(axis=0)
    if features.table.origin.awaited:
        counts = np.maximum(counts - list(map(features.awaited, range(len(counts)))), 0)
    return counts
