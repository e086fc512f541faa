"""The loss: from sums over the present layout to the coefficients that the kernels apply.

Its value is never needed. tests/drcore/methods/test_bandmap_gradient.py writes it out in full.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from drcore.methods.bandmap.denoising import MEAN_DISTANCE_CAP, Denoised
from drcore.methods.bandmap.gradient import BINS, STRATA, Coefficients, Layout, pair_sums, single
from drcore.methods.bandmap.targets import LandmarkDistances, Targets
from drcore.methods.bandmap.weights import LossWeights
from drcore.numerics.arrays import Floats, Singles
from drcore.parallel import parallel_map

# The constants down to the next blank line are all tuned.
# Ranks get a gradient from a Gaussian kernel, whose bandwidth is this share of the range between
# these quantiles of the map's distances.
_BANDWIDTH = 0.033
_BANDWIDTH_QUANTILES = (0.1, 0.9)
# It is added to 1 − ρ, so that the gradient of log(1 − ρ) stays finite in a perfect map.
_SPEARMAN_OFFSET = 0.01
# In the landmarks' own stage, the finer terms fade in between these shares of the steps.
_WARMUP = (0.1, 0.4)
# t-SNE's kernel narrows with this power of the number of rows, a little slower than their spacing
# in a plane does. It has its final width after this share of the steps.
_NARROWING = 0.28
_GATHERED = 0.5
# At each update, the factor on a ρ grows by so many times its shortfall against PCA's.
_BOOST_GAIN = 15
# Limits on the near band's relative size in the map, over that in the data. The lower one falls
# with the noise: in clean data the ranks themselves keep a cluster from being crushed.
_SMALLEST_SIZE_RATIO = 0.87
_LARGEST_SIZE_RATIO = 1.95

# A variance under this share of the mean square is only rounding.
_LEAST_VARIANCE = 1e-10
# `LossWeights.kernel_widths` is for so many rows.
_KERNEL_ROWS = 1000
_SUM_TASKS = 4

# The middle of each bin, as e / (e + s) and as e / s.
_WARPED_CENTRES = (np.arange(BINS) + 0.5) / BINS
_CENTRES = _WARPED_CENTRES / (1 - _WARPED_CENTRES)


class Loss:
    """Holds the gradient's `coefficients`, which `update` brings in line with the layout.

    In its methods, `mass` and `rank_sums` have a row for each stratum and a column for each bin.
    A near band is the first one or two of those rows.
    """

    def __init__(
        self,
        weights: LossWeights,
        distances: LandmarkDistances,
        targets: Targets,
        denoised: Denoised,
        n_rows: int,
        *,
        to_beat: Floats | None = None,
    ) -> None:
        """`targets` are the landmarks' own. `n_rows` counts the distinct rows that are moved.

        `to_beat` is an earlier stage's `first_losses`. Without it this is the first stage, in which
        the finer terms fade in.
        """
        self._weights = weights
        self._shares = distances.shares
        self._targets = targets
        self.denoised = denoised
        self._n_rows = n_rows
        self._to_beat = to_beat
        self._boosts = np.ones(2)
        self.first_losses = np.zeros(2)
        """The full and the near 1 − ρ before the first step."""
        self.largest_kernel_sum = np.inf
        near_bands = distances.near_bands
        # With one near band, a limit of −1 leaves the first stratum empty.
        limits = [-1.0, *near_bands][-2:]
        # For each near band: how many strata it spans, and its weight.
        self._bands = {limits.index(band) + 1: weight for band, weight in near_bands.items()}
        widths = weights.kernel_widths * (n_rows / _KERNEL_ROWS) ** _NARROWING
        self._kernel_width = denoised.mean_distance / widths
        remote_share = float(targets.remote @ distances.shares) or 1.0
        near = denoised.near_mean_distance
        self.coefficients = Coefficients(
            rank_limits=np.array(limits, single),
            bin_scales=np.array([near, near, denoised.mean_distance], single),
            table=np.zeros(STRATA * BINS, np.uint64),
            cubic_pearson=np.zeros(2, single),
            remote_pearson=np.zeros(3, single),
            noise=single(denoised.noise),
            remote_floor=single(weights.remote_floor),
            remote_reach=single(weights.remote_reach),
            reaction=single(weights.reaction),
            remote_stress=single(weights.remote_stress / remote_share**2),
            attraction=single(0),
            repulsion=single(0),
            sharpness=single(0),
            min_square=single(0),
            spring=single(weights.spring),
        )
        # The map distance in the middle of each bin.
        self._e = self.coefficients.bin_scales[:, None] * _CENTRES

    def layout(self, xy: Singles) -> Layout:
        """The landmarks at these positions."""
        x, y = xy.T.copy()
        return Layout(x, y, self._shares, self._targets.remote)

    def update(self, layout: Layout, done: float) -> None:
        """Work out the coefficients for this layout, after the share `done` of the steps."""
        weights = self._weights
        warmup = float(np.interp(done, _WARMUP, (0, 1))) if self._to_beat is None else 1.0
        # Landmark i has i pairs, so dealing the landmarks in turn evens out the work.
        sums = parallel_map(
            lambda rows: pair_sums(rows, layout, self._targets, self.coefficients),
            [np.arange(first, len(layout.x), _SUM_TASKS) for first in range(_SUM_TASKS)],
        )
        moments, histogram = (np.sum(part, axis=0) for part in zip(*sums, strict=True))
        mass, rank_sums = histogram.T.reshape(2, STRATA, BINS)

        full, full_loss = self._spearman_term(mass, rank_sums)
        near, near_loss = np.zeros_like(full), 0.0
        for n_strata, part in self._bands.items():
            derivatives, band_loss = self._spearman_term(mass[:n_strata], rank_sums[:n_strata])
            near[:n_strata] += part * derivatives
            near_loss += part * band_loss
        full_boost, near_boost = self._boosted(np.array([full_loss, near_loss]), done)
        table = weights.full_spearman * full_boost * (1 + warmup) / 2 / full_loss * full
        table += weights.near_spearman * near_boost * warmup * near
        cubic = weights.cubic_pearson * _pearson_derivative(moments[0])
        remote = weights.remote_pearson * warmup * _pearson_derivative(moments[1])
        below_cap = self._e < MEAN_DISTANCE_CAP * self.denoised.mean_distance
        table[:, :, 1] += cubic[0] + self._size_terms(mass)[:, None] * below_cap

        sharpness = (self._kernel_width * weights.gathering ** max(0, 1 - done / _GATHERED)) ** -2
        kernel_area = 1 / (sharpness * self.denoised.mean_distance**2)
        self.largest_kernel_sum = weights.densest * self._n_rows**2 * kernel_area
        repulsion = 2 * weights.kl_divergence * sharpness
        self.coefficients = self.coefficients._replace(
            table=table.astype(single).ravel().view(np.uint64),
            cubic_pearson=cubic[1:].astype(single),
            remote_pearson=remote.astype(single),
            attraction=single(weights.exaggeration * repulsion),
            repulsion=single(repulsion),
            sharpness=single(sharpness),
            min_square=single(weights.min_distance**2 / sharpness),
        )

    def _boosted(self, losses: Floats, done: float) -> Floats:
        """Factors on the two ρ that grow while they fall short, as Lagrange multipliers do."""
        if not done:
            self.first_losses = losses
        if self._to_beat is not None:
            self._boosts *= np.exp(np.clip(_BOOST_GAIN * (losses - self._to_beat), -0.5, 0.5))
            self._boosts = self._boosts.clip(1, self._weights.boost)
        return self._boosts

    def _spearman_term(self, mass: Floats, rank_sums: Floats) -> tuple[Floats, float]:
        """The table of the derivative of 1 − ρ over these strata, and 1 − ρ plus its offset.

        With both ranks running from 0 to 1, ρ is 12 times the mean of their product, less 3. So
        moving one pair past others changes ρ by 12 times their density, times its rank in the data
        less theirs. The density is a kernel estimate, since the true ρ changes only in steps.
        """
        e = self._e[: len(mass)]
        scale = self.coefficients.bin_scales[len(mass) - 1]
        # The strata are merged into the bins of the last one.
        warped = e / (e + scale)
        bins = (BINS * warped).astype(np.int64).ravel()
        total = mass.sum()
        # Dividing by this makes the ranks inside a band run from 0 to 1 and the weights sum to 1.
        rank_norm = 2 * rank_sums.sum()
        if rank_norm <= 0:
            return np.zeros((*e.shape, 2)), 1.0
        shares = np.bincount(bins, mass.ravel() / total, BINS)
        ranks = np.bincount(bins, rank_sums.ravel() / rank_norm, BINS)
        map_ranks = np.cumsum(shares) - shares / 2
        loss = max(4 - 12 * float(ranks @ map_ranks), 0.0) + _SPEARMAN_OFFSET
        bandwidth = _BANDWIDTH * np.ptp(np.interp(_BANDWIDTH_QUANTILES, map_ranks, np.arange(BINS)))
        shares, ranks = gaussian_filter1d([shares, ranks], max(bandwidth, 1.0))
        per_distance = 12 * BINS * (1 - warped) ** 2 / scale
        by_rank = -per_distance * np.interp(warped, _WARPED_CENTRES, shares) / rank_norm
        at_rank_zero = per_distance * np.interp(warped, _WARPED_CENTRES, ranks) / total
        return np.stack([by_rank, at_rank_zero], -1), loss

    def _size_terms(self, mass: Floats) -> Floats:
        """For each stratum, the derivative of the `scale` and `size_ratio` terms.

        Each is half the square of a log ratio: of the map's mean distance to the data's, and of the
        near band's relative size to the limit that it has passed, if any.
        """
        denoised = self.denoised
        mean = self._mean_distance(mass)
        nears = {n_strata: self._mean_distance(mass[:n_strata]) for n_strata in self._bands}
        drawn = sum(part * np.log(nears[n_strata] / mean) for n_strata, part in self._bands.items())
        log_ratio = drawn - np.log(denoised.near_mean_distance / denoised.mean_distance)
        smallest = _SMALLEST_SIZE_RATIO * denoised.noise_share
        excess = log_ratio - np.log(np.clip(np.exp(log_ratio), smallest, _LARGEST_SIZE_RATIO))
        by_log_ratio = self._weights.size_ratio * excess
        by_log_mean = self._weights.scale * np.log(mean / denoised.whole_mean_distance)
        by_log_mean -= by_log_ratio
        derivatives = np.full(STRATA, by_log_mean / mean / mass.sum())
        for n_strata, part in self._bands.items():
            band_mass = mass[:n_strata].sum() or 1.0
            derivatives[:n_strata] += by_log_ratio * part / nears[n_strata] / band_mass
        return derivatives

    def _mean_distance(self, mass: Floats) -> float:
        """The mean of the capped map distances in these strata."""
        scale = float(self.coefficients.bin_scales[len(mass) - 1])
        e = np.minimum(self._e[: len(mass)], MEAN_DISTANCE_CAP * scale)
        return float(np.average(e, weights=mass)) if mass.any() else scale


def _pearson_derivative(moments: Floats) -> Floats:
    """The derivative of 1 − Pearson(t, e) by one pair's e is a + b·t + c·e. Gives a, b and c."""
    if moments[0] <= 0:
        return np.zeros(3)
    t, e, tt, ee, te = moments[1:] / moments[0]
    t_variance = tt - t * t
    e_variance = ee - e * e
    if t_variance <= _LEAST_VARIANCE * tt or e_variance <= _LEAST_VARIANCE * ee:
        return np.zeros(3)
    deviations = np.sqrt(t_variance * e_variance)
    b = -1 / (moments[0] * deviations)
    c = -b * (te - t * e) / e_variance
    return np.array([-b * t - c * e, b, c])
