"""Which frequencies the columns of a table of spectra stand for, and their names.

Nothing here depends on a recording's sample rate, so recordings of any rate get the same columns.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from drcore.errors import InputError
from drcore.numerics.arrays import Floats, Ints

# A tapered window spreads a tone over about this many lines, so no band is narrower.
LEAST_LINES = 3
# Bands are equally wide up to about this share of the top frequency, and then grow with theirs.
_KNEE = 0.1
# Impacts make a machine ring at a high frequency, so the envelope is that of the top octaves.
_N_CARRIERS = 2
# A bearing's impacts come at most so often.
_MOST_MODULATION = 500.0
_N_ENVELOPE_BANDS = 6


@dataclass(frozen=True)
class Bands:
    """Edges are numbers of lines of a window's spectrum. A band ends before its upper edge."""

    window: float
    """In seconds, and so the number of lines to a hertz."""
    low: float
    high: float
    count: int

    def __post_init__(self) -> None:
        if (self.high - self.low) * self.window < LEAST_LINES * self.count:
            raise InputError(
                f"a window of {self.window:.3g} s cannot tell {self.count} bands apart from "
                f"{span(self.low, self.high)}; give a longer `window`, or fewer `n_bands`"
            )

    @cached_property
    def edges(self) -> Ints:
        knee = _KNEE * self.high
        wanted = np.geomspace(self.low + knee, self.high + knee, self.count + 1) - knee
        return _spaced(wanted * self.window)

    @cached_property
    def carriers(self) -> list[tuple[int, int]]:
        """The bands whose envelopes are taken."""
        octaves = (self.edges[-1] >> np.arange(_N_CARRIERS + 1)).clip(self.edges[0])[::-1]
        return [(a, b) for a, b in pairwise(octaves.tolist()) if b - a > 8 * LEAST_LINES]

    def envelope_edges(self, carrier: tuple[int, int]) -> Ints:
        """The first lines hold only the taper's own shape."""
        top = min(_MOST_MODULATION * self.window, (carrier[1] - carrier[0]) / 2)
        count = int(np.clip(top // LEAST_LINES - 1, 1, _N_ENVELOPE_BANDS))
        knee = _KNEE * top
        top = max(top, 2 * LEAST_LINES)
        return _spaced(np.geomspace(LEAST_LINES + knee, top + knee, count + 1) - knee)

    @cached_property
    def names(self) -> list[str]:
        """The bands, and then for each carrier its impulsiveness and its envelope's bands."""
        names = self._spans(self.edges)
        for carrier in self.carriers:
            (own,) = self._spans(np.array(carrier))
            names.append(f"impulsiveness of {own}")
            rates = self._spans(self.envelope_edges(carrier))
            names += [f"envelope of {own} at {rate}" for rate in rates]
        return names

    def _spans(self, edges: Ints) -> list[str]:
        return [span(*pair) for pair in pairwise(((edges - 0.5) / self.window).tolist())]


def span(low: float, high: float) -> str:
    """Such as `3.1 to 3.4 kHz`, with the digits that give the width to within a third."""
    unit, size = ("kHz", 1000) if low >= 1000 else ("Hz", 1)
    places = max(int(np.ceil(-np.log10(max(high - low, 1e-9) / size / 3))), size // 1000)
    return f"{low / size:.{places}f} to {high / size:.{places}f} {unit}"


def _spaced(wanted: Floats) -> Ints:
    """Whole edges near these, at least `LEAST_LINES` apart, and the last no higher than it was."""
    steps = LEAST_LINES * np.arange(len(wanted))
    slack = np.maximum.accumulate(np.rint(wanted).astype(np.int64) - steps)
    return np.asarray(np.minimum(slack, round(wanted[-1]) - steps[-1]).clip(1) + steps)
