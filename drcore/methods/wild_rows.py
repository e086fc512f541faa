"""Where wild rows are drawn: on a ring around the map of the ordinary rows.

A wild row has a value such as 1e38 among values near 1 (see `drcore.numerics.magnitudes`). At its
true distance it would shrink the rest of the map to a dot, so no method is shown it.
"""

from dataclasses import dataclass

import numpy as np

from drcore.numerics.arrays import Floats, sample_rows
from drcore.numerics.magnitudes import Rescaling, unit_sized

# The ring's radius, in radii of the map: plainly apart, with the map still large enough to read.
RING_RADIUS = 12.0
# So many rows are enough to show which way a column rises on the map.
_SAMPLE_ROWS = 500


@dataclass(frozen=True)
class WildRing:
    rescaling: Rescaling
    directions: Floats
    """For each column, the direction on the map in which it rises, as in a biplot."""
    map_radius: float
    """The radius of the outermost ordinary row."""

    @classmethod
    def around(cls, coordinates: Floats, rows: Floats, rescaling: Rescaling) -> WildRing:
        """`coordinates` and `rows` are those of the ordinary rows, both centred."""
        sample = sample_rows(len(rows), _SAMPLE_ROWS)
        directions = rows[sample].T @ coordinates[sample]
        # A constant column rises in no direction, but its two signs should still be told apart.
        directions[~directions.any(axis=1), 0] = 1.0
        return cls(rescaling, directions, float(np.hypot(*coordinates.T).max()) or 1.0)

    def place(self, rows: Floats) -> Floats:
        """Rows that are wild in the same way lie together, and the wilder ones a little farther."""
        offsets, _ = unit_sized(rows - self.rescaling.median)
        x, y = np.einsum("ik,ka->ai", offsets, self.directions)
        angles = np.arctan2(y, x)
        doublings = np.log2(self.rescaling.radii(rows)) - np.log2(self.rescaling.limit)
        radii = self.map_radius * (RING_RADIUS + np.log2(1 + doublings))
        return np.asarray(radii[:, None] * np.c_[np.cos(angles), np.sin(angles)])
