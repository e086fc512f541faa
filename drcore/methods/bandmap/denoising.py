"""PCA denoising of the landmarks: the initial layout, the noise, and mean distances without it.

Noise in many columns adds about the same amount to every squared distance, so a tight cluster
looks nearly as large as the whole. The loss holds the map to the sizes without noise.
"""

from dataclasses import dataclass

import numpy as np

from drcore.methods.bandmap.targets import LandmarkDistances, Targets
from drcore.numerics.arrays import Flags, Floats, Ints
from drcore.numerics.distances import pair_distances
from drcore.numerics.linalg import leading_spectrum, project

# At most so many principal components count as signal, which bounds the cost of finding them.
_COMPONENTS = 32
# In a finite sample the largest variance of pure noise scatters around the Marchenko-Pastur edge.
_EDGE_MARGIN = 1.02
# True noise keeps even nearest neighbours apart. As their squared distance falls from the second
# to the first of these shares of the estimate, it is taken for fine structure instead. Tuned.
_NOISE_FADE = (0.4, 0.7)
# Subtracting the noise leaves at least this share of a squared distance, as the estimate is rough.
_LEAST_SIGNAL_SHARE = 0.25
# In a mean, a distance counts as at most so many times the data's mean, so that a few remote rows
# do not decide it.
MEAN_DISTANCE_CAP = 4
# Mean distances are estimated from about so many pairs.
_SAMPLE_PAIRS = 40_000

# Remote rows start in one direction if their distance is under this share of that to the rest.
_SAME_KIND = 0.7

# The rest only guard against rounding and division by zero.
_RADIUS_SLACK = 1.001
_LEAST_NOISE = 1e-24
_LEAST_MEAN_DISTANCE = 1e-5
_LEAST_PAIR_WEIGHT = 1e-30


@dataclass(frozen=True)
class Denoised:
    """All lengths are in units of the median distance between landmarks."""

    initial_layout: Floats
    n_signal: int
    """How many principal components stand above the noise."""
    noise: float
    """What noise adds to every squared distance."""
    noise_share: float
    """The share of noise in the squared distance between nearest neighbours."""
    mean_distance: float
    """The mean distance without noise."""
    near_mean_distance: float
    """The same within the near band."""
    whole_mean_distance: float
    """Unlike those two, it includes the pairs with remote rows, each up to `MEAN_DISTANCE_CAP`."""


def denoise(
    landmarks: Floats,
    distances: LandmarkDistances,
    targets: Targets,
    sample: Floats,
    sample_shares: Floats,
) -> Denoised:
    """The components come from `sample`, less its remote rows, which would take them over."""
    weights = distances.shares * (1.0 - targets.remote.astype(np.float64))
    weights /= weights.sum()
    sample_weights = sample_shares * _within_the_bulk(sample, landmarks, weights, targets)
    sample_weights /= sample_weights.sum()
    centre = sample_weights @ sample
    scaled = (sample - centre) * (np.sqrt(sample_weights) / distances.unit)[:, None]
    variances, axes = leading_spectrum(scaled, _COMPONENTS)
    total = float(np.vdot(scaled, scaled))
    n_signal, noise_variance = _split_spectrum(variances, total, *sample.shape)
    components = project((landmarks - centre) / distances.unit, axes, max(n_signal, 2))
    estimate = 2 * noise_variance * landmarks.shape[1] if n_signal else 0.0
    noise, noise_share = _noise_between_neighbours(estimate, distances.nearest_distance**2)

    first, second = _balanced_pairs(len(landmarks))
    projected = pair_distances(components, first, second)
    pair_weights = weights[first] * weights[second]
    ranks = targets.rank[first, second]

    def mean_distance(band: float) -> float:
        """Over the closest share of the pairs, less the noise that the components still hold."""
        inside = pair_weights * (ranks <= band) + _LEAST_PAIR_WEIGHT
        mean = np.average(projected, weights=inside)
        mean_square = np.average(projected**2, weights=inside)
        signal_share = 1 - 2 * n_signal * noise_variance / (mean_square or 1.0)
        denoised = mean * np.sqrt(max(signal_share, _LEAST_SIGNAL_SHARE))
        return max(float(denoised), _LEAST_MEAN_DISTANCE)

    near = np.prod([mean_distance(band) ** weight for band, weight in distances.near_bands.items()])
    layout = _with_remote_rows_outside(components[:, :2], targets, weights, noise)
    mean = mean_distance(1.0)
    ordinary = (1 - targets.remote[first]) * (1 - targets.remote[second])
    remote = np.sqrt(np.maximum(targets.distance[first, second] ** 2 - noise, 0))
    whole = np.average(
        ordinary * mean + (1 - ordinary) * np.minimum(remote, MEAN_DISTANCE_CAP * mean),
        weights=distances.shares[first] * distances.shares[second],
    )
    return Denoised(layout, n_signal, noise, noise_share, mean, float(near), float(whole))


def _within_the_bulk(sample: Floats, landmarks: Floats, weights: Floats, targets: Targets) -> Flags:
    """Which rows lie no farther out than the outermost landmark that is not remote."""
    centre = weights @ landmarks
    radius = np.linalg.norm(landmarks - centre, axis=1)[targets.remote < 0.5].max()
    return np.asarray(np.linalg.norm(sample - centre, axis=1) <= _RADIUS_SLACK * radius)


def _split_spectrum(
    variances: Floats, total: float, n_rows: int, n_columns: int
) -> tuple[int, float]:
    """How many components are above the Marchenko-Pastur edge, and the variance of the others.

    Noise fills most directions evenly. The last few of a spectrum that keeps falling are not noise.
    """
    edge = _EDGE_MARGIN * (1 + np.sqrt(n_columns / n_rows)) ** 2
    n_signal = 0
    while True:
        rest = max(total - variances[:n_signal].sum(), 0.0) / max(n_columns - n_signal, 1)
        if n_signal == len(variances) or variances[n_signal] <= edge * rest:
            return n_signal, float(rest) * (n_signal < min(_COMPONENTS, n_columns / 2))
        n_signal += 1


def _noise_between_neighbours(estimate: float, squared: float) -> tuple[float, float]:
    """As much of the estimate as the `squared` distance of nearest neighbours bears out, and its
    share of that."""
    noise = estimate * float(np.interp(squared / max(estimate, _LEAST_NOISE), _NOISE_FADE, (0, 1)))
    return noise, float(min(noise / (squared or np.inf), 1.0))


def _balanced_pairs(n_rows: int) -> tuple[Ints, Ints]:
    """A sample of pairs in which every row has equally many partners, spread over all rows."""
    strides = np.unique(np.linspace(1, n_rows - 1, _SAMPLE_PAIRS // n_rows + 2).astype(np.int64))
    first = np.tile(np.arange(n_rows), len(strides))
    return first, (first + strides.repeat(n_rows)) % n_rows


def _with_remote_rows_outside(
    layout: Floats, targets: Targets, weights: Floats, noise: float
) -> Floats:
    """Move each remote row out to its true distance, in the mean direction of its kind.

    The bulk's components say little about a remote row, and would scatter rows of one kind.
    """
    remote = np.flatnonzero(targets.remote)
    squares = np.maximum(targets.distance[remote].astype(np.float64) ** 2 - noise, 0)
    radii = np.sqrt(squares @ weights)
    directions = (squares[:, remote] <= (_SAME_KIND * radii[:, None]) ** 2) @ layout[remote]
    angles = np.arctan2(directions[:, 1], directions[:, 0])
    outside = radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    moved = layout.copy()
    moved[remote] += targets.remote[remote, None] * (outside - layout[remote])
    return moved
