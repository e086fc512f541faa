"""Preprocessing: the space in which distances between rows are measured."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from drcore.errors import InputError, prefix_errors
from drcore.numerics.arrays import LARGEST_VALUE, Flags, Floats, Ints, check_shapes
from drcore.numerics.magnitudes import FAINT, WILD, unit_sized
from drcore.preprocessing.roles import Role
from drcore.preprocessing.schema import Features, Schema
from drcore.preprocessing.weighting import Bulk, Weighting
from drcore.tables.table import Table, quoted_list

GeometryKind = Literal["none", "table", "cosine"]
Preprocess = Literal["auto", GeometryKind]

# Columns in one unit seldom have a spread this many times the typical one, or twice that the least.
_UNIT_GAP = 10.0


@dataclass(frozen=True)
class Geometry:
    """Fitted once, then applied to every row and added point alike."""

    kind: GeometryKind
    schema: Schema
    weighting: Weighting | None
    gaps: Ints
    """For each column, how many of its cells were empty."""
    watched: Flags
    """The features that bear on a verdict: all but the categories that go with nothing else."""

    def __post_init__(self) -> None:
        width = len(self.schema.feature_columns)
        check_shapes(np.int64, (len(self.schema.columns),), self.gaps)
        check_shapes(np.bool_, (width,), self.watched)
        if self.weighting:
            check_shapes(np.float64, (width,), self.weighting.centre)
        if not self.watched[: len(self.schema.numeric_columns)].all():
            raise ValueError("a number is not watched")

    @classmethod
    def fit(
        cls,
        table: Table,
        preprocess: Preprocess,
        roles: Mapping[str, str] | None = None,
        weights: Mapping[str, float] | None = None,
        field: str = "data",
    ) -> tuple["Geometry", Floats]:
        """The geometry, and the table's readings: its features, with gaps filled in."""
        if preprocess not in get_args(Preprocess):
            choices = ", ".join(get_args(Preprocess))
            raise InputError(f"preprocess: expected one of {choices}; got {preprocess!r}")
        raw = preprocess in ("none", "cosine")
        if weights and raw:
            raise InputError(f"weights: expected preprocess=table with them; got {preprocess}")
        with prefix_errors(field):
            schema = Schema.fit(table, roles or {}, raw=raw)
            features = schema.encode(table)
            values = _unit_rows(features) if preprocess == "cosine" else features.values
            _check_readable(features, schema, raw)
        gaps, watched = _count_gaps(features, schema), np.ones(values.shape[1], np.bool_)
        if preprocess == "cosine":
            return cls("cosine", schema, None, gaps, watched), values
        mixed = bool(weights or schema.categories or features.has_gaps)
        bulk = None if preprocess == "none" else Bulk.of(values)
        if bulk is None or (preprocess == "auto" and not mixed and not _show_different_units(bulk)):
            return cls("none", schema, None, gaps, watched), values
        even = Weighting.even(bulk, schema, values)
        values, (strengths, modes) = _surveyed(features, schema, even)
        n_numbers = len(schema.numeric_columns)
        if n_numbers:
            watched[n_numbers:] = strengths[n_numbers:] > 0
        weighting = even.weighted(strengths, modes, schema, weights or {})
        return cls("table", schema, weighting, gaps, watched), values

    def normalise(self, features: Features) -> Floats:
        """The values of added points that count: under `cosine` a row's length does not."""
        return _unit_rows(features) if self.kind == "cosine" else features.values

    def transform(self, readings: Floats) -> Floats:
        """Readings as points whose Euclidean distances are the ones to keep."""
        return self.weighting.transform(readings) if self.weighting else readings

    def select_monitored(self, readings: Floats) -> Floats:
        return readings if self.watched.all() else np.ascontiguousarray(readings[:, self.watched])

    @property
    def roles(self) -> dict[str, Role]:
        return dict(zip(self.schema.columns, self.schema.roles, strict=True))

    @property
    def weights(self) -> dict[str, float] | None:
        """Under `table`, each measured column's weight in the map."""
        if self.weighting is None:
            return None
        pairs = sorted(
            zip(self.schema.feature_columns.tolist(), self.weighting.weights.tolist(), strict=True)
        )
        return {self.schema.columns[column]: round(weight, 3) for column, weight in pairs}

    @property
    def notes(self) -> list[str]:
        schema, notes = self.schema, []
        if aside := [
            f"{schema.columns[k]} ({schema.roles[k]})"
            for k in schema.columns_with("time", "id", "ignored")
        ]:
            notes.append(f"these columns stay out of the distances: {quoted_list(aside)}")
        if gappy := [schema.columns[k] for k in schema.numeric_columns if self.gaps[k]]:
            count = self.gaps[schema.numeric_columns].sum()
            notes.append(
                f"{count:,} empty cell(s) in {quoted_list(gappy)} were estimated from their rows"
            )
        for place, sentinel in list(schema.sentinels.items())[:5]:
            name = schema.columns[schema.numeric_columns[place]]
            notes.append(f"{sentinel:g} in {name!r} was taken for an empty cell")
        if schema.categories:
            names = quoted_list(schema.columns[category.column] for category in schema.categories)
            notes.append(f"these columns are categories, with empty as a level of its own: {names}")
        return notes


def _unit_rows(features: Features) -> Floats:
    """Adds a fault for each row that has no length."""
    sound = (
        np.nan_to_num(features.values).clip(-LARGEST_VALUE, LARGEST_VALUE)
        if features.has_gaps or features.faults
        else features.values
    )
    values = features.values
    lengths = np.sqrt(np.square(sound).sum(axis=1))
    if (faint := lengths < FAINT).any():
        values = values.copy()
        values[faint], _ = unit_sized(values[faint])
        lengths[faint] = np.sqrt(np.nansum(np.square(values[faint]), axis=1))
    for row in np.flatnonzero(lengths == 0).tolist():
        place = features.table.origin.place(row)
        features.faults.setdefault(row, f"{place} is all zeros and has no direction")
    return np.asarray(values / np.where(lengths > 0, lengths, 1)[:, None])


def _check_readable(features: Features, schema: Schema, raw: bool) -> None:
    table = features.table
    if features.faults:
        row, count = min(features.faults), len(features.faults)
        more = f" ({count - 1:,} more rows have faults)" if count > 1 else ""
        fix = ". Correct it, list it in `missing`, or give the column another role in `roles`"
        raise InputError(features.faults[row] + more + ("" if row in table.origin.broken else fix))
    if raw and schema.categories:
        cell = table.describe(0, schema.categories[0].column)
        raise InputError(
            f"{cell}; expected a number. Set preprocess=table, or give the column the role ignored"
        )
    if raw and features.has_gaps:
        row, place = divmod(int(np.isnan(features.values).argmax()), len(schema.numeric_columns))
        cell = table.describe(row, schema.numeric_columns[place])
        raise InputError(f"{cell}; expected a number. preprocess=table fills gaps in the data")


def _count_gaps(features: Features, schema: Schema) -> Ints:
    blanks = [column for columns in features.blank.values() for column in columns]
    gaps = np.bincount(np.array(blanks, np.int64), minlength=len(schema.columns))
    if features.has_gaps:
        gaps[schema.numeric_columns] = np.isnan(
            features.values[:, : len(schema.numeric_columns)]
        ).sum(axis=0)
    return gaps


def _surveyed(
    features: Features, schema: Schema, even: Weighting
) -> tuple[Floats, tuple[Floats, Flags]]:
    """The features without gaps, and their relevance."""
    from drcore.numerics.blas import single_threaded_blas
    from drcore.preprocessing.imputation import filled
    from drcore.preprocessing.relevance import relevance_of

    values, scaled = features.values, even.scaled(features.values)
    with single_threaded_blas():
        # Measured before gaps are filled, since filling makes up relations and modes.
        found = relevance_of(scaled, schema.feature_columns, len(schema.numeric_columns))
        if features.has_gaps:
            values = np.where(np.isnan(values), even.centre + even.scale * filled(scaled), values)
    return values, found


def _show_different_units(bulk: Bulk) -> bool:
    # A wild cell in a column that is otherwise constant says nothing about that column's unit.
    widest = bulk.spread[bulk.high > bulk.low].max(initial=0) or np.inf
    moving = np.sort(bulk.spread[(bulk.spread > 0) & (bulk.spread < WILD * widest)])
    dense = bulk.spread[bulk.dense]
    if len(moving) < 2:
        return False
    typical, least = moving[(len(moving) - 1) // 2], dense.min(initial=np.inf)
    return bool(moving[-1] > _UNIT_GAP * min(typical, 2 * least))


def numeric_matrix(table: Table, field: str) -> Floats:
    """The table's numeric columns, unscaled. Empty cells and categories are refused."""
    return Geometry.fit(table, "none", field=field)[1]
