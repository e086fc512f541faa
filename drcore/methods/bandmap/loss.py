"""The loss: from sums over the present layout to the coefficients that the kernels apply.

Its value is never needed. tests/drcore/methods/test_bandmap_gradient.py writes it out in full.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from drcore.methods.bandmap.denoising import Denoised
from drcore.methods.bandmap.gradient import BINS, STRATA, Coefficients, Layout, single
from drcore.methods.bandmap.weights import LossWeights
from drcore.numerics.arrays import Floats

# The constants down to the next blank line are all tuned.
# Ranks get a gradient from a Gaussian kernel, whose bandwidth is this share of the range between
# these quantiles of the map's distances.
_BANDWIDTH = 0.04
_BANDWIDTH_QUANTILES = (0.1, 0.9)
# It is added to 1 − ρ, so that the gradient of log(1 − ρ) stays finite in a perfect map.
_SPEARMAN_OFFSET = 0.01
# Where nearly all distances can be kept, two terms would only be in the way. The cubic term fades
# out once the full 1 − ρ is below the first value, and t-SNE's once the near one is below the
# second, by the given power.
_CUBIC_FADE = 0.1
_KL_FADE = 0.24
_KL_FADE_POWER = 3
# Two terms count up to this much more in clean data, where noise does not decide who is near.
_CLEAN_NEAR_BOOST = 0.14
_CLEAN_KL_BOOST = 6.0
# The median distance over the width of t-SNE's kernel, at so many landmarks. With more of them the
# kernel narrows, as their spacing in a plane does.
_KERNEL_WIDTHS = 20.0
_KERNEL_LANDMARKS = 1000
# A few remote rows are mostly read by how far out each is, and many by their own structure. So
# from this number of them, up to so many times as many, weight moves from one term to the other.
_FEW_REMOTE_ROWS = 60
_MANY_REMOTE_MULTIPLE = 5.0
# Limits on the near band's relative size in the map, over that in the data. The lower one is for
# clean and for noisy data: in clean data the ranks themselves keep a cluster from being crushed.
_SMALLEST_SIZE_RATIO = (0.35, 0.87)
_LARGEST_SIZE_RATIO = 1.95

# In a mean, a distance counts as at most so many times the data's mean, so that a few remote rows
# do not decide it.
_MEAN_DISTANCE_CAP = 4
# In its derivative a Pearson correlation counts as at least this, so that the term has a minimum
# even while the correlation is still near 0.
_LEAST_CORRELATION = 0.1
# A variance under this share of the mean square is only rounding.
_LEAST_VARIANCE = 1e-10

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
        near_bands: dict[float, float],
        denoised: Denoised,
        layout: Layout,
        n_rows: int,
    ) -> None:
        self._weights = weights
        self._denoised = denoised
        # With one near band, a limit of −1 leaves the first stratum empty.
        limits = [-1.0, *near_bands][-2:]
        # For each near band: how many strata it spans, and its weight.
        self._bands = {limits.index(band) + 1: weight for band, weight in near_bands.items()}
        self._sharpness = _KERNEL_WIDTHS**2 * len(layout.x) / _KERNEL_LANDMARKS
        remote_share = float(layout.remote @ layout.share) or 1.0
        multiple = remote_share * n_rows / _FEW_REMOTE_ROWS
        self._remote_shift = min(max(multiple, 1.0), _MANY_REMOTE_MULTIPLE) ** 2
        near = denoised.near_mean_distance
        self.coefficients = Coefficients(
            rank_limits=np.array(limits, single),
            bin_scales=np.array([near, near, denoised.mean_distance], single),
            table=np.zeros(STRATA * BINS, np.uint64),
            cubic_pearson=np.zeros(2, single),
            remote_pearson=np.zeros(3, single),
            noise=single(denoised.noise),
            attraction=single(0),
            sharpness=single(self._sharpness),
            remote_floor=single(weights.remote_floor / remote_share),
            reaction=single(weights.reaction),
            remote_stress=single(weights.remote_stress * self._remote_shift / remote_share**2),
            close_spring=single(0),
            far_spring=single(weights.far_spring),
        )
        # The map distance in the middle of each bin.
        self._e = self.coefficients.bin_scales[:, None] * _CENTRES

    def update(self, moments: Floats, histogram: Floats, warmup: float) -> None:
        """Work out the coefficients for the layout that gave these `pair_sums`.

        `warmup` rises from 0 to 1, so that the overall layout settles before the finer terms act.
        """
        weights = self._weights
        mass, rank_sums = histogram.T.reshape(2, STRATA, BINS)
        cleanness = (1 - self._denoised.noise_share) ** 2
        table = np.zeros((STRATA, BINS, 2))

        derivatives, full_loss = self._spearman_term(mass, rank_sums)
        table += weights.full_spearman * (1 + warmup) / 2 / full_loss * derivatives
        near_weight = weights.near_spearman * (1 + _CLEAN_NEAR_BOOST * cleanness) * warmup
        near_loss = 0.0
        for n_strata, part in self._bands.items():
            derivatives, band_loss = self._spearman_term(mass[:n_strata], rank_sums[:n_strata])
            table[:n_strata] += near_weight * part * derivatives
            near_loss += part * band_loss

        cubic_weight = weights.cubic_pearson * min(1.0, full_loss / _CUBIC_FADE)
        cubic = cubic_weight * _pearson_derivative(moments[0])
        remote_weight = weights.remote_pearson / self._remote_shift * warmup
        remote = remote_weight * _pearson_derivative(moments[1])

        fade = min(1.0, near_loss / _KL_FADE) ** _KL_FADE_POWER
        kl_weight = weights.kl_divergence * fade * warmup * (1 + _CLEAN_KL_BOOST * cleanness)
        attraction = 2 * kl_weight * self._sharpness
        cauchy = 1 / (1 + self._sharpness * self._e**2)
        repulsion = attraction * cauchy**2 * self._e / np.sum(mass * cauchy)

        table[:, :, 1] += cubic[0] - repulsion + self._size_terms(mass)[:, None]
        self.coefficients = self.coefficients._replace(
            table=table.astype(single).ravel().view(np.uint64),
            cubic_pearson=cubic[1:].astype(single),
            remote_pearson=remote.astype(single),
            attraction=single(attraction),
            close_spring=single(weights.close_spring * warmup),
        )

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
        denoised = self._denoised
        mean = self._mean_distance(mass)
        nears = {n_strata: self._mean_distance(mass[:n_strata]) for n_strata in self._bands}
        drawn = sum(part * np.log(nears[n_strata] / mean) for n_strata, part in self._bands.items())
        log_ratio = drawn - np.log(denoised.near_mean_distance / denoised.mean_distance)
        smallest = np.interp(denoised.noise_share, (0, 1), _SMALLEST_SIZE_RATIO)
        excess = log_ratio - np.clip(log_ratio, np.log(smallest), np.log(_LARGEST_SIZE_RATIO))
        by_log_ratio = self._weights.size_ratio * excess
        by_log_mean = self._weights.scale * np.log(mean / denoised.mean_distance) - by_log_ratio
        derivatives = np.full(STRATA, by_log_mean / mean / mass.sum())
        for n_strata, part in self._bands.items():
            band_mass = mass[:n_strata].sum() or 1.0
            derivatives[:n_strata] += by_log_ratio * part / nears[n_strata] / band_mass
        return derivatives

    def _mean_distance(self, mass: Floats) -> float:
        """The mean of the capped map distances in these strata."""
        scale = float(self.coefficients.bin_scales[len(mass) - 1])
        e = np.minimum(self._e[: len(mass)], _MEAN_DISTANCE_CAP * scale)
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
    c = -b * max(te - t * e, _LEAST_CORRELATION * deviations) / e_variance
    return np.array([-b * t - c * e, b, c])
