"""Band metrics from random pairs.

The sample leaves a band's radius uncertain too. So each metric is also taken at a low and a high
radius, and its interval covers all three.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from drcore.metrics.near_band import FALLBACK_PERCENT, N_BINS, Profile, valley_radius
from drcore.metrics.ranking import SHORTEST, Ranks, rank_distances, tie_tolerance
from drcore.metrics.readings import (
    NO_ORDER,
    Estimate,
    Readings,
    Undefined,
    reading_of,
    replicate,
    value_of,
)
from drcore.metrics.remoteness import mean_distances
from drcore.metrics.shepard import band_correlations
from drcore.metrics.spaces import CoordinateSpace, Space
from drcore.metrics.stress import NO_DISTANCE, band_stresses
from drcore.numerics.arrays import Floats, Ints

_STRESS_PAIRS = 1 << 20
_RESAMPLES = 40
_EXTREME_ROWS = 1000


class SampledReference:
    def __init__(
        self,
        space: Space,
        pairs: tuple[Ints, Ints],
        percents: Sequence[float],
        rng: np.random.Generator,
    ) -> None:
        self._space, self.distances = space, space.pairs(*pairs)
        self._remoteness = mean_distances(space)
        ordered = np.sort(self.distances)
        low, high = self._extremes(ordered)
        self._tolerance = tie_tolerance(high, space.magnitude)
        edges = np.linspace(low, high, N_BINS + 1)
        below = np.searchsorted(ordered, edges[1:-1] - self._tolerance, "right")
        counts = np.diff(below, prepend=0, append=len(ordered))
        median = float(ordered[len(ordered) // 2])

        def percentile(percent: float) -> Estimate:
            share = percent / 100
            spread = 2 * np.sqrt(share * (1 - share) / len(ordered)) * np.array([0, -1, 1])
            positions = ((share + spread).clip(0, 1) * (len(ordered) - 1)).astype(int)
            return Estimate(*(ordered[positions] if percent < 100 else np.full(3, np.inf)).tolist())

        def near(histogram: Ints) -> Estimate:
            if (radius := valley_radius(edges, histogram, median)) is None:
                return percentile(FALLBACK_PERCENT)
            # The true bins lie a little elsewhere, since the extremes are estimates.
            return Estimate(radius, radius - (edges[1] - low), radius + (edges[1] - low))

        again = [near(c) for c in rng.multinomial(len(ordered), counts / len(ordered), _RESAMPLES)]
        radii = [near(counts), *again]
        self._radii = {
            "full": percentile(100),
            "near": Estimate(radii[0].value, min(r.low for r in radii), max(r.high for r in radii)),
            **{f"p{percent:g}": percentile(percent) for percent in percents},
        }
        fallback = valley_radius(edges, counts, median) is None
        share = 100 * float(np.mean(self.distances <= radii[0].value + self._tolerance))
        self.profile = Profile(edges, counts, radii[0].value, share, fallback)

    def near_band(self) -> Readings:
        def shares(radii: Mapping[str, float], d: Floats) -> Readings:
            return {band: 100 * float(np.mean(d <= radius)) for band, radius in radii.items()}

        percent = self._estimate(shares, [self.distances], NO_ORDER, ["near"])["near"]
        return {"near_band_percent": percent, "near_band_fallback": self.profile.fallback}

    def correlations(self, e: Floats, magnitude: float) -> Readings:
        def measure(radii: Mapping[str, float], d: Floats, e: Floats) -> Readings:
            ranking = rank_distances(d, self._space.magnitude)
            counts = {band: int(np.count_nonzero(d <= radius)) for band, radius in radii.items()}
            limits = {band: ranking.rank_at(count - 1) for band, count in counts.items() if count}
            return band_correlations(ranking.ranks, limits, rank_distances(e, magnitude))

        rhos = self._estimate(measure, [self.distances, e], NO_ORDER, list(self._radii))
        return {f"shepard_{band}": rho for band, rho in rhos.items()}

    def stresses(
        self, embedding: CoordinateSpace, remoteness: Floats, rng: np.random.Generator
    ) -> Readings:
        """One remote row can outweigh a million others here, so rows are drawn by their weight."""
        n_rows = len(embedding)
        scales = (self._remoteness, remoteness, np.ones(n_rows))
        chances = np.sum([scale**2 / (np.sum(scale**2) or 1.0) for scale in scales], axis=0)
        chances /= chances.sum()
        first = rng.permutation(
            np.repeat(np.arange(n_rows), rng.multinomial(_STRESS_PAIRS, chances))
        )
        second = (first + rng.integers(1, n_rows, _STRESS_PAIRS)) % n_rows
        d, weights = self._space.pairs(first, second), (chances[first] + chances[second]) ** -0.5

        def measure(radii: Mapping[str, float], d: Floats, e: Floats, weights: Floats) -> Readings:
            edges = np.sort(list(radii.values()))
            limits = {band: int(np.searchsorted(edges, radius)) for band, radius in radii.items()}
            shells = np.searchsorted(edges, d).astype(np.uint32)
            return band_stresses(d * weights, shells, limits, e * weights)

        columns = [d, embedding.pairs(first, second), weights]
        stresses = self._estimate(measure, columns, NO_DISTANCE, list(self._radii))
        return {f"stress_{band}": stress for band, stress in stresses.items()}

    def _estimate(
        self,
        measure: Callable[..., Readings],
        columns: list[Floats],
        undefined: Undefined,
        bands: list[str],
    ) -> Readings:
        def radii(*sides: str) -> dict[str, float]:
            return {
                f"{band} {side}": getattr(self._radii[band], side) + self._tolerance
                for band in bands
                for side in sides
            }

        whole = measure(radii("value", "low", "high"), *columns)

        def central(*part: Floats) -> list[float | None]:
            found = whole if part[0] is columns[0] else measure(radii("value"), *part)
            return [value_of(found.get(f"{band} value")) for band in bands]

        readings: Readings = {}
        for band, replicates in zip(
            bands, replicate(central, *columns, sampled=True).T, strict=True
        ):
            reading = reading_of(replicates, undefined)
            ends = [whole.get(f"{band} {side}", undefined) for side in ("low", "high")]
            readings[band] = reading.covering(ends) if isinstance(reading, Estimate) else reading
        return readings

    def _extremes(self, ordered: Floats) -> tuple[float, float]:
        """The ends of the histogram. The farthest pair is sought among the most remote rows."""
        remote = np.argsort(self._remoteness)[-_EXTREME_ROWS:]
        farthest = max(
            self._space.subset(remote).all_pairs().max(), self._space.rows(remote[-1:]).max()
        )
        return float(ordered[0]), float(max(ordered[-1], farthest))


def correlation(
    d: Floats, e: Floats, d_magnitude: float = 0, e_magnitude: float = 0
) -> float | None:
    """Shepard's ρ of two lists of distances."""
    if not len(d):
        return None
    ranking = rank_distances(d, d_magnitude)
    everything = {"all": ranking.rank_at(len(d) - 1)}
    return value_of(
        band_correlations(ranking.ranks, everything, rank_distances(e, e_magnitude))["all"]
    )


def sortable_bits(distances: Floats, magnitude: float) -> Ranks:
    """The bits of a non-negative float sort as it does. Scaling keeps ordinary ones in range."""
    out = np.empty(distances.shape, np.float32)
    scale = 1 / max(magnitude or distances.max(), SHORTEST)
    with np.errstate(over="ignore"):  # Distances to a wild row may, and then sort last.
        np.multiply(distances, scale, out=out, casting="same_kind")
    return out.view(np.uint32)
