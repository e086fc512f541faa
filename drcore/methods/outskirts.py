"""Where wild rows are drawn: on a ring around the map of the ordinary rows.

At its true distance a wild row would shrink the rest to a dot, and no method sees past it.
"""

from dataclasses import dataclass

import numpy as np

from drcore.numerics.arrays import Floats, sample_rows
from drcore.numerics.magnitudes import Rescaling, unit_sized

# The ring's radius, in radii of the map: plainly apart, with the map still large enough to read.
RING = 12.0
# Enough rows to show which way a column rises on the map.
_SAMPLE_ROWS = 500


@dataclass(frozen=True)
class Outskirts:
    rescaling: Rescaling
    headings: Floats
    """For each column, the direction on the map in which it rises."""
    edge: float
    """The radius of the outermost ordinary row."""

    @classmethod
    def around(cls, coordinates: Floats, rows: Floats, rescaling: Rescaling) -> "Outskirts":
        """`coordinates` and `rows` are those of the ordinary rows, both centred."""
        sample = sample_rows(len(rows), _SAMPLE_ROWS)
        headings = rows[sample].T @ coordinates[sample]
        # A constant column rises in no direction, but its two signs should still be told apart.
        headings[~headings.any(axis=1), 0] = 1.0
        return cls(rescaling, headings, float(np.hypot(*coordinates.T).max()) or 1.0)

    def place(self, rows: Floats) -> Floats:
        """Rows that are wild in the same way lie together, and the wilder ones a little farther."""
        offsets, _ = unit_sized(rows - self.rescaling.median)
        x, y = np.einsum("ik,ka->ai", offsets, self.headings)
        angles = np.arctan2(y, x)
        doublings = np.log2(self.rescaling.radii(rows)) - np.log2(self.rescaling.limit)
        radii = self.edge * (RING + np.log2(1 + doublings))
        return np.asarray(radii[:, None] * np.c_[np.cos(angles), np.sin(angles)])
