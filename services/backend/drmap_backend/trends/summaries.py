"""Summaries of rows by steps of time: each column's count, extremes, mean and mean residual."""

from collections.abc import Sequence
from compression import zstd
from dataclasses import dataclass, replace

import numpy as np
from pydantic_core import from_json, to_json

from drcore.numerics.arrays import Floats

COUNT, LOW, HIGH, MEAN, RESIDUAL = range(5)
# The verdict's score and the alarm's come first. No column of a table has padding in its name.
SCORES = (" score", " alarm")

_LARGEST = float(np.finfo(np.float32).max)
_SMALLEST = float(np.finfo(np.float32).tiny)
# A column's usual change from one step to the next is told apart into at least this many levels.
_LEVELS = 128
# A residual is small beside its value, so it keeps only enough bits to be right within 6%.
_RESIDUAL_BITS = np.uint32(0xFFF8_0000)


@dataclass(frozen=True)
class Summary:
    names: tuple[str, ...]
    times: Floats
    """The start of each step, in seconds since 1970."""
    figures: Floats
    """By figure, step and column; NaN where the count is 0. A residual is less the expected."""
    positions: tuple[int, int]
    """The lowest and the highest among its rows."""

    @classmethod
    def of_rows(
        cls,
        names: tuple[str, ...],
        times: Floats,
        values: Floats,
        residuals: Floats,
        positions: tuple[int, int],
    ) -> Summary:
        figures = np.array([~np.isnan(values), values, values, values, residuals])
        return cls(names, times, figures, positions)

    @classmethod
    def joined(cls, parts: Sequence[Summary]) -> Summary:
        """Columns are matched by name, since a monitor's versions may differ in them."""
        names = tuple(dict.fromkeys(name for own in {p.names: 0 for p in parts} for name in own))
        firsts, lasts = zip(*(part.positions for part in parts), strict=True)
        times = np.concatenate([part.times for part in parts])
        figures = np.concatenate([part.with_columns(names).figures for part in parts], axis=1)
        return cls(names, times, figures, (min(firsts), max(lasts)))

    def with_columns(self, names: tuple[str, ...]) -> Summary:
        if names == self.names:
            return self
        place = {name: k for k, name in enumerate(self.names)}
        sources = np.array([place.get(name, -1) for name in names])
        figures = np.where(sources < 0, np.nan, self.figures[:, :, sources])
        figures[COUNT, :, sources < 0] = 0
        return replace(self, names=names, figures=figures)

    def between(self, start: float, stop: float) -> Summary:
        inside = (start <= self.times) & (self.times < stop)
        return replace(self, times=self.times[inside], figures=self.figures[:, inside])

    def by_step(self, step: float, origin: float = 0) -> Summary:
        """In time order, with one entry for each step that has rows. A step of 0 only sorts."""
        order = np.argsort(self.times, stable=True)
        times, figures = self.times[order], self.figures[:, order]
        if not step or not len(times):
            return replace(self, times=times, figures=figures)
        steps, starts = np.unique((times - origin) // step, return_index=True)

        def mean(values: Floats) -> Floats:
            weights = figures[COUNT] * ~np.isnan(values)
            totals = np.add.reduceat(weights, starts)
            sums = np.add.reduceat(np.nan_to_num(values) * weights, starts)
            return np.asarray(sums / np.where(totals > 0, totals, np.nan))

        merged = [
            np.add.reduceat(figures[COUNT], starts),
            np.fmin.reduceat(figures[LOW], starts),
            np.fmax.reduceat(figures[HIGH], starts),
            mean(figures[MEAN]),
            mean(figures[RESIDUAL]),
        ]
        return replace(self, times=origin + step * steps, figures=np.array(merged))

    def to_bytes(self) -> bytes:
        """In single precision. For a step of one row the extremes then cancel to zeros."""
        figures = self.figures.copy()
        figures[LOW : MEAN + 1] = _rounded(figures[LOW : MEAN + 1])
        bits = figures.clip(-_LARGEST, _LARGEST).astype("<f4").view("<u4")
        bits[[LOW, HIGH]] ^= bits[MEAN]
        bits[RESIDUAL] &= _RESIDUAL_BITS
        # The bytes of like significance of each column are put together, which compresses them.
        shuffled = bits.transpose(0, 2, 1).copy().view(np.uint8).reshape(-1, 4).T
        head = to_json([self.names, self.times.astype(np.int64).tolist(), self.positions])
        return zstd.compress(head + b"\n" + shuffled.tobytes())

    @classmethod
    def from_bytes(cls, content: bytes) -> Summary:
        head, _, body = zstd.decompress(content).partition(b"\n")
        names, times, (first, last) = from_json(head)
        words = np.frombuffer(body, np.uint8).reshape(4, -1).T.copy().view("<u4")
        bits = words.reshape(-1, len(names), len(times)).transpose(0, 2, 1)
        bits[[LOW, HIGH]] ^= bits[MEAN]
        figures = bits.view("<f4").astype(np.float64)
        return cls(tuple(names), np.array(times, np.float64), figures, (first, last))


def _rounded(values: Floats) -> Floats:
    """Without digits far below each column's usual change. Its extremes keep all theirs."""
    changes = np.abs(np.diff(values[-1], axis=0))
    if not len(changes):
        return values
    usual = np.median(np.nan_to_num(changes), axis=0)
    # A power of two leaves zeros in the last bits, and rounds a rounded value to itself.
    quantum = np.exp2(np.floor(np.log2(np.maximum(usual / _LEVELS, _SMALLEST))))
    lowest, highest = (extreme.reduce(values, axis=(0, 1)) for extreme in (np.fmin, np.fmax))
    rounded = (np.rint(values / quantum) * quantum).clip(lowest, highest)
    return np.where((values == lowest) | (values == highest), values, rounded)
