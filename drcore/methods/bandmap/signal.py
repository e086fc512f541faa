"""The landmarks' principal components: where the layout starts, and how big things really are."""

from dataclasses import dataclass

import numpy as np

from drcore.methods.bandmap.targets import Targets, Yardstick
from drcore.numerics.arrays import Floats, Ints
from drcore.numerics.distances import pair_distances
from drcore.numerics.linalg import leading_spectrum, project

_COMPONENTS = 32
_SAMPLE_PAIRS = 40_000
# Remote rows start together if they are this much closer to each other than to the rest.
_KINDRED = 0.7
# A squared distance over this still fits single precision.
_FAINTEST_NOISE = 1e-24


@dataclass(frozen=True)
class Signal:
    start: Floats
    noise: float
    """What noise adds to every squared distance."""
    noisiness: float
    """The share of noise in the squared distance between nearest neighbours."""
    size: float
    """The mean distance without noise."""
    near_size: float
    """The same within the near band."""

    @classmethod
    def of(
        cls,
        landmarks: Floats,
        yardstick: Yardstick,
        targets: Targets,
        sample: Floats,
        shares: Floats,
    ) -> "Signal":
        """The components come from `sample`, less its remote rows, which would take them over."""
        weights = yardstick.shares * (1.0 - targets.remote.astype(np.float64))
        weights /= weights.sum()
        radii = [np.linalg.norm(rows - weights @ landmarks, axis=1) for rows in (landmarks, sample)]
        shares = shares * (radii[1] <= 1.001 * radii[0][targets.remote < 0.5].max())
        shares /= shares.sum()
        centre = shares @ sample
        scaled = (sample - centre) * (np.sqrt(shares) / yardstick.unit)[:, None]
        variances, axes = leading_spectrum(scaled, _COMPONENTS)
        n_signal, level = _noise_level(variances, np.vdot(scaled, scaled), *sample.shape)
        centred = (landmarks - centre) / yardstick.unit
        components = project(centred, axes, max(n_signal, 2))
        noise = 2 * level * centred.shape[1] if n_signal else 0.0
        # Noise keeps even nearest neighbours apart. What does not is fine structure.
        gap = (
            np.median(np.take_along_axis(targets.distance, targets.neighbours[:, 1:2], axis=1)) ** 2
        )
        noise *= float(np.interp(gap / max(noise, _FAINTEST_NOISE), (0.4, 0.7), (0, 1)))
        noisiness = float(min(noise / (gap or np.inf), 1.0))

        first, second = _even_pairs(len(landmarks))
        clean = pair_distances(components, first, second)
        pair_weights, ranks = weights[first] * weights[second], targets.rank[first, second]

        def size(share: float) -> float:
            inside = pair_weights * (ranks <= share) + 1e-30
            mean, square = (np.average(power, weights=inside) for power in (clean, clean**2))
            signal_share = 1 - 2 * n_signal * level / (square or 1.0)
            return max(float(mean * np.sqrt(max(signal_share, 0.25))), 1e-5)

        near_size = np.prod([size(share) ** weight for share, weight in yardstick.bands.items()])
        start = _with_remote_rows_outside(components[:, :2], targets, weights, noise)
        return cls(start, noise, noisiness, size(1.0), float(near_size))


def _noise_level(variances: Floats, total: float, n_rows: int, n_columns: int) -> tuple[int, float]:
    """How many components are above the Marchenko-Pastur edge, and the variance of the others."""
    edge, count = 1.02 * (1 + np.sqrt(n_columns / n_rows)) ** 2, 0
    while True:
        level = max(total - variances[:count].sum(), 0.0) / max(n_columns - count, 1)
        if count == len(variances) or variances[count] <= edge * level:
            return count, float(level)
        count += 1


def _even_pairs(n_rows: int) -> tuple[Ints, Ints]:
    """Every row with as many partners as any other, spread over the whole order."""
    strides = np.unique(np.linspace(1, n_rows - 1, _SAMPLE_PAIRS // n_rows + 2).astype(np.int64))
    first = np.tile(np.arange(n_rows), len(strides))
    return first, (first + strides.repeat(n_rows)) % n_rows


def _with_remote_rows_outside(
    start: Floats, targets: Targets, weights: Floats, noise: float
) -> Floats:
    """The bulk's components say little about a remote row, and would scatter rows of one kind."""
    remote = np.flatnonzero(targets.remote)
    squares = np.maximum(targets.distance[remote].astype(np.float64) ** 2 - noise, 0)
    radii = np.sqrt(squares @ weights)
    headings = (squares[:, remote] <= (_KINDRED * radii[:, None]) ** 2) @ start[remote]
    angles, start = np.arctan2(headings[:, 1], headings[:, 0]), start.copy()
    outside = radii[:, None] * np.c_[np.cos(angles), np.sin(angles)] + 0.1 * start[remote]
    start[remote] += targets.remote[remote, None] * (outside - start[remote])
    return start
