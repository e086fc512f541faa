"""Preprocessing: the space in which distances between rows are measured."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from drcore.arrays import Floats, sample_rows
from drcore.errors import InputError

Applied = Literal["none", "table", "cosine"]
Preprocess = Literal["auto", Applied]

_SAMPLE_ROWS = 20_000
# Columns in one unit seldom have a spread this many times the typical one.
_UNIT_GAP = 10.0


@dataclass(frozen=True)
class Geometry:
    """Fitted once, then applied to every row and added point alike."""

    kind: Applied
    scale: Floats

    @classmethod
    def fit(cls, rows: Floats, preprocess: Preprocess) -> "Geometry":
        if preprocess not in get_args(Preprocess):
            choices = ", ".join(get_args(Preprocess))
            raise InputError(f"preprocess: expected one of {choices}; got {preprocess!r}")
        ones = np.ones(rows.shape[1])
        if preprocess == "none" or preprocess == "cosine":
            return cls(preprocess, ones)
        spreads = _robust_spreads(rows[sample_rows(len(rows), _SAMPLE_ROWS)])
        if preprocess == "auto" and not _show_different_units(spreads):
            return cls("none", ones)
        return cls("table", np.where(spreads > 0, spreads, 1.0))

    def readings(self, rows: Floats, field: str) -> Floats:
        """The values that count: under `cosine` a row's length does not."""
        if self.kind != "cosine":
            return rows
        lengths: Floats = np.sqrt(np.square(rows).sum(axis=1, keepdims=True))
        if not lengths.all():
            raise InputError(f"{field}: row {lengths.argmin()} is all zeros and has no direction")
        return rows / lengths

    def positions(self, readings: Floats) -> Floats:
        """Readings as points whose Euclidean distances are the ones to keep."""
        return readings / self.scale if self.kind == "table" else readings


def preprocessed(rows: Floats, preprocess: Preprocess) -> Floats:
    geometry = Geometry.fit(rows, preprocess)
    return geometry.positions(geometry.readings(rows, "data"))


def _robust_spreads(rows: Floats) -> Floats:
    rows = rows - rows[0]  # A constant column then has a spread of exactly 0.
    low, high = np.quantile(rows, [0.01, 0.99], axis=0, method="nearest")
    spreads: Floats = np.where(high > low, rows.clip(low, high).std(axis=0), rows.std(axis=0))
    return spreads


def _show_different_units(spreads: Floats) -> bool:
    moving = np.sort(spreads[spreads > 0])
    return len(moving) > 1 and bool(moving[-1] > _UNIT_GAP * moving[(len(moving) - 1) // 2])
