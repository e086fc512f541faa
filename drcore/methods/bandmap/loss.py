"""The loss: from sums over the present layout to the slopes that the kernels apply."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from drcore.methods.bandmap.forces import BINS, SHELLS, Layout, Slopes, single
from drcore.methods.bandmap.signal import Signal
from drcore.methods.bandmap.weights import Weights
from drcore.numerics.arrays import Floats

_WARPED = (np.arange(BINS) + 0.5) / BINS
_BIN_CENTRES = _WARPED / (1 - _WARPED)
# Distributions are smoothed by this share of the range that holds their middle 80%.
_SMOOTHING = 0.04
_CLOSE_TO_PERFECT = 0.01
# The median distance over the width of t-SNE's kernel, at 1,000 rows.
_SHARPNESS = 20.0
_FEW_REMOTE_ROWS = 60
# The near band and the neighbours count up to this much more where noise does not decide them.
_CLEAN_NEAR, _CLEAN_NEIGHBOURS = 0.14, 6.0
# The near band's size over the true one. The lower limit is for clean and for noisy data: in clean
# data the ranks themselves keep a cluster from being crushed.
_SMALLEST_PROPORTION, _LARGEST_PROPORTION = (0.35, 0.87), 1.95


class Loss:
    def __init__(
        self,
        weights: Weights,
        bands: dict[float, float],
        signal: Signal,
        layout: Layout,
        n_rows: int,
    ) -> None:
        self._weights, self._signal = weights, signal
        # Shell 0 is the smaller near band, and shells 0 and 1 together the larger.
        limits = [-1.0, *bands][-2:]
        self._bands = {limits.index(share) + 1: weight for share, weight in bands.items()}
        self._sharpness = _SHARPNESS**2 * len(layout.x) / 1000
        remote_share = float(layout.remote @ layout.share) or 1.0
        # A few remote rows are mostly read by how far out each is; a crowd, by its own structure.
        self._crowding = min(max(remote_share * n_rows / _FEW_REMOTE_ROWS, 1.0), 5.0) ** 2
        zeros = np.zeros(3, single)
        self.slopes = Slopes(
            limits=np.array(limits, single),
            warps=np.array([signal.near_size, signal.near_size, signal.size], single),
            table=np.zeros(SHELLS * BINS, np.uint64),
            reach=zeros[:2],
            remote=zeros,
            reaction=single(weights.reaction),
            clearance=single(weights.clearance / remote_share),
            twins=single(weights.twins * self._crowding / remote_share**2),
            noise=single(signal.noise),
            attraction=single(0),
            sharpness=single(self._sharpness),
            spacing=single(0),
            binding=single(weights.binding),
        )
        self._e = self.slopes.warps[:, None] * _BIN_CENTRES

    def renew(self, moments: Floats, histogram: Floats, detail: float) -> None:
        """`detail` rises from 0 to 1, so that the overall layout settles before the rest acts."""
        weights, table = self._weights, np.zeros((SHELLS, BINS, 2))
        mass, rank_sums = histogram.T.reshape(2, SHELLS, BINS)

        slopes, lack = self._rank_term(mass, rank_sums)
        table += weights.full * (1 + detail) / 2 / lack * slopes
        clean = (1 - self._signal.noisiness) ** 2
        near, near_lack = weights.near * (1 + _CLEAN_NEAR * clean) * detail, 0.0
        for n_shells, part in self._bands.items():
            slopes, band_lack = self._rank_term(mass[:n_shells], rank_sums[:n_shells])
            table[:n_shells] += near * part * slopes
            near_lack += part * band_lack

        # Where nearly all distances can be kept, these two terms would only be in the way.
        reach = weights.reach * min(1.0, lack / 0.1) * _correlation_slopes(moments[0])
        neighbours = weights.neighbours * min(1.0, near_lack / 0.24) ** 3 * detail
        neighbours *= 1 + _CLEAN_NEIGHBOURS * clean
        attraction, closeness = (
            2 * neighbours * self._sharpness,
            1 / (1 + self._sharpness * self._e**2),
        )
        repulsion = attraction * closeness**2 * self._e / np.sum(mass * closeness)
        table[:, :, 1] += reach[0] - repulsion + self._size_terms(mass)[:, None]
        self.slopes = self.slopes._replace(
            table=table.astype(single).ravel().view(np.uint64),
            reach=reach[1:].astype(single),
            remote=(
                weights.remote / self._crowding * detail * _correlation_slopes(moments[1])
            ).astype(single),
            attraction=single(attraction),
            spacing=single(weights.spacing * detail),
        )

    def _size_terms(self, mass: Floats) -> Floats:
        """The slope in each shell of the two terms on mean distances."""
        weights, signal, size = self._weights, self._signal, self._mean_distance(mass)
        nears = {n_shells: self._mean_distance(mass[:n_shells]) for n_shells in self._bands}
        drawn = sum(part * np.log(nears[n_shells] / size) for n_shells, part in self._bands.items())
        proportion = drawn - np.log(signal.near_size / signal.size)
        smallest = np.interp(signal.noisiness, (0, 1), _SMALLEST_PROPORTION)
        excess = proportion - np.clip(proportion, np.log(smallest), np.log(_LARGEST_PROPORTION))
        squeeze = weights.proportion * excess
        slopes = np.full(
            SHELLS, (weights.size * np.log(size / signal.size) - squeeze) / size / mass.sum()
        )
        for n_shells, part in self._bands.items():
            slopes[:n_shells] += squeeze * part / nears[n_shells] / (mass[:n_shells].sum() or 1.0)
        return slopes

    def _rank_term(self, mass: Floats, rank_sums: Floats) -> tuple[Floats, float]:
        """The slopes of 1 − ρ over the first few shells, and 1 − ρ itself.

        With ranks from 0 to 1, moving one pair past others changes ρ by 12 times their density,
        times its rank in the data less theirs.
        """
        e, warp = self._e[: len(mass)], self.slopes.warps[len(mass) - 1]
        warped = e / (e + warp)
        bins = (BINS * warped).astype(np.int64).ravel()
        total, top_rank = mass.sum(), 2 * rank_sums.sum()
        if top_rank <= 0:
            return np.zeros((*e.shape, 2)), 1.0
        shares = np.bincount(bins, mass.ravel() / total, BINS)
        ranks = np.bincount(bins, rank_sums.ravel() / top_rank, BINS)
        below = np.cumsum(shares) - shares / 2
        lack = max(4 - 12 * float(ranks @ below), 0.0) + _CLOSE_TO_PERFECT
        width = _SMOOTHING * np.ptp(np.interp([0.1, 0.9], below, np.arange(BINS)))
        shares, ranks = gaussian_filter1d([shares, ranks], max(width, 1.0))
        per_distance = 12 * BINS * (1 - warped) ** 2 / warp
        by_rank = -per_distance * np.interp(warped, _WARPED, shares) / top_rank
        return np.stack(
            [by_rank, per_distance * np.interp(warped, _WARPED, ranks) / total], -1
        ), lack

    def _mean_distance(self, mass: Floats) -> float:
        """Over the first few shells. Capped, so that a few remote rows do not decide it."""
        warp = float(self.slopes.warps[len(mass) - 1])
        e = np.minimum(self._e[: len(mass)], 4 * warp)
        return float(np.average(e, weights=mass)) if mass.any() else warp


def _correlation_slopes(moments: Floats) -> Floats:
    """The slope of 1 − Pearson(t, e) in one pair's e is a + b·t + c·e. Gives a, b and c."""
    if moments[0] <= 0:
        return np.zeros(3)
    t, e, tt, ee, te = moments[1:] / moments[0]
    t_variance, e_variance = tt - t * t, ee - e * e
    if t_variance <= 1e-10 * tt or e_variance <= 1e-10 * ee:
        return np.zeros(3)
    scale = np.sqrt(t_variance * e_variance)
    b = -1 / (moments[0] * scale)
    # Held positive, so that the term stays a bowl while the correlation is still near 0.
    c = -b * max(te - t * e, 0.1 * scale) / e_variance
    return np.array([-b * t - c * e, b, c])
