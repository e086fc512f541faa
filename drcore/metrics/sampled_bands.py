"""The data's bands, and ρ and stress in them, estimated from random pairs.

The sample leaves a band's radius uncertain too. So each metric is also measured at a low and a
high radius, and its interval covers all three values.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from drcore.metrics.near_band import FALLBACK_PERCENT, N_BINS, NearBand, valley_radius
from drcore.metrics.ranks import rank_distances, tie_tolerance
from drcore.metrics.remoteness import mean_distances
from drcore.metrics.shepard import band_correlations
from drcore.metrics.spaces import CoordinateSpace, Space
from drcore.metrics.stress import NO_DISTANCE, band_stresses
from drcore.metrics.values import (
    NO_CORRELATION,
    Estimate,
    MetricValues,
    Undefined,
    batch_means_estimate,
    batch_replicates,
    number_of,
)
from drcore.numerics.arrays import Floats, Ints

# The pairs drawn for stress, which trades the width of its intervals against time.
_STRESS_PAIRS = 1 << 20
# The bootstrap resamples of the histogram. The range of 40 values is about a 95% interval.
_RESAMPLES = 40
# A percentile's interval spans this many binomial standard errors either way, for about 95%.
_STANDARD_ERRORS = 2
# The farthest pair, which a sample would miss, is sought among this many of the most remote rows.
_EXTREME_ROWS = 1000


class SampledBands:
    def __init__(
        self,
        space: Space,
        pairs: tuple[Ints, Ints],
        percents: Sequence[float],
        rng: np.random.Generator,
    ) -> None:
        self._space = space
        self.distances = space.pairs(*pairs)
        self._mean_distances = mean_distances(space)
        ordered = np.sort(self.distances)
        longest = self._longest_distance(ordered)
        self._tolerance = tie_tolerance(longest, space.magnitude)
        edges = np.linspace(float(ordered[0]), longest, N_BINS + 1)
        below = np.searchsorted(ordered, edges[1:-1] - self._tolerance, "right")
        counts = np.diff(below, prepend=0, append=len(ordered))
        near, fallback = _near_radius(ordered, edges, counts, rng)
        self._radii = {
            "full": _percentile(ordered, 100),
            "near": near,
            **{f"p{percent:g}": _percentile(ordered, percent) for percent in percents},
        }
        percent = 100 * float(np.mean(self.distances <= near.value + self._tolerance))
        self.near_band = NearBand(edges, counts, near.value, percent, fallback)

    def near_band_metrics(self) -> MetricValues:
        def shares(radii: Mapping[str, float], d: Floats) -> MetricValues:
            return {band: 100 * float(np.mean(d <= radius)) for band, radius in radii.items()}

        percent = self._estimate(shares, [self.distances], NO_CORRELATION, ["near"])["near"]
        return {"near_band_percent": percent, "near_band_fallback": self.near_band.fallback}

    def correlations(self, e: Floats, magnitude: float) -> MetricValues:
        """ρ in each band, given the embedding's distances for the same pairs."""

        def measure(radii: Mapping[str, float], d: Floats, e: Floats) -> MetricValues:
            ranked = rank_distances(d, self._space.magnitude)
            counts = {band: int(np.count_nonzero(d <= radius)) for band, radius in radii.items()}
            limits = {band: ranked.rank_at(count - 1) for band, count in counts.items() if count}
            return band_correlations(ranked.ranks, limits, rank_distances(e, magnitude))

        rhos = self._estimate(measure, [self.distances, e], NO_CORRELATION, list(self._radii))
        return {f"shepard_{band}": rho for band, rho in rhos.items()}

    def stresses(self, embedding: CoordinateSpace, rng: np.random.Generator) -> MetricValues:
        """Stress in each band, by importance sampling.

        One remote row can outweigh a million others in a sum of squares. So rows that are remote
        in either space are drawn more often, and their pairs are weighted down to match.
        """
        n_rows = len(embedding)
        scales = (self._mean_distances, mean_distances(embedding), np.ones(n_rows))
        chances = np.sum([scale**2 / (np.sum(scale**2) or 1.0) for scale in scales], axis=0)
        chances /= chances.sum()
        first = rng.permutation(
            np.repeat(np.arange(n_rows), rng.multinomial(_STRESS_PAIRS, chances))
        )
        second = (first + rng.integers(1, n_rows, _STRESS_PAIRS)) % n_rows
        weights = (chances[first] + chances[second]) ** -0.5

        def measure(
            radii: Mapping[str, float], d: Floats, e: Floats, weights: Floats
        ) -> MetricValues:
            # The number of radii below a distance serves as its rank.
            edges = np.sort(list(radii.values()))
            limits = {band: int(np.searchsorted(edges, radius)) for band, radius in radii.items()}
            ranks = np.searchsorted(edges, d).astype(np.uint32)
            return band_stresses(d * weights, ranks, limits, e * weights)

        columns = [self._space.pairs(first, second), embedding.pairs(first, second), weights]
        stresses = self._estimate(measure, columns, NO_DISTANCE, list(self._radii))
        return {f"stress_{band}": stress for band, stress in stresses.items()}

    def _estimate(
        self,
        measure: Callable[..., MetricValues],
        columns: list[Floats],
        undefined: Undefined,
        bands: list[str],
    ) -> MetricValues:
        """Estimate a metric in each band. `measure` takes radii by name, and then the columns."""

        def radii(*sides: str) -> dict[str, float]:
            return {
                f"{band} {side}": getattr(self._radii[band], side) + self._tolerance
                for band in bands
                for side in sides
            }

        whole = measure(radii("value", "low", "high"), *columns)

        def at_central_radii(*part: Floats) -> list[float | None]:
            found = whole if part[0] is columns[0] else measure(radii("value"), *part)
            return [number_of(found.get(f"{band} value")) for band in bands]

        by_band = batch_replicates(at_central_radii, *columns, sampled=True).T
        values: MetricValues = {}
        for band, replicates in zip(bands, by_band, strict=True):
            value = batch_means_estimate(replicates, undefined)
            ends = [whole.get(f"{band} {side}", undefined) for side in ("low", "high")]
            values[band] = value.widened_to(ends) if isinstance(value, Estimate) else value
        return values

    def _longest_distance(self, ordered: Floats) -> float:
        remote = np.argsort(self._mean_distances)[-_EXTREME_ROWS:]
        among_remote = self._space.subset(remote).all_pairs().max()
        from_most_remote = self._space.rows(remote[-1:]).max()
        return float(max(ordered[-1], among_remote, from_most_remote))


def _percentile(ordered: Floats, percent: float) -> Estimate:
    """A percentile of the sorted sample, with an interval from its order statistics."""
    if percent >= 100:
        return Estimate(np.inf, np.inf, np.inf)
    share = percent / 100
    margin = _STANDARD_ERRORS * np.sqrt(share * (1 - share) / len(ordered))
    shares = (share + margin * np.array([0, -1, 1])).clip(0, 1)
    return Estimate(*ordered[(shares * (len(ordered) - 1)).astype(int)].tolist())


def _near_radius(
    ordered: Floats, edges: Floats, counts: Ints, rng: np.random.Generator
) -> tuple[Estimate, bool]:
    """The near band's radius, with a bootstrap interval, and whether it is the fallback."""
    median = float(ordered[len(ordered) // 2])
    bin_width = edges[1] - edges[0]

    def radius_of(histogram: Ints) -> Estimate:
        if (radius := valley_radius(edges, histogram, median)) is None:
            return _percentile(ordered, FALLBACK_PERCENT)
        # The histogram's ends are estimates, so the bins of all pairs may lie up to a bin away.
        return Estimate(radius, radius - bin_width, radius + bin_width)

    resamples = rng.multinomial(len(ordered), counts / len(ordered), _RESAMPLES)
    radii = [radius_of(histogram) for histogram in (counts, *resamples)]
    radius = Estimate(radii[0].value, min(r.low for r in radii), max(r.high for r in radii))
    return radius, valley_radius(edges, counts, median) is None
