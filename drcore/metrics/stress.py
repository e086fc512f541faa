"""Scale-normalised stress in each band: ‖d − αe‖ / ‖d‖, with the least-squares α = Σde / Σe²."""

import numpy as np

from drcore.metrics.ranks import PIECE, Ranks
from drcore.metrics.values import MetricValues, Undefined
from drcore.numerics.arrays import Floats
from drcore.numerics.kernels import vector_kernel
from drcore.parallel import chunk_slices, parallel_map

NO_DISTANCE = Undefined("all distances in this band are 0")

# This many pairs stay in the fastest cache while they are summed for one band after another.
_CACHED_PAIRS = 1024
# A residual below this share of Σd² has lost too many digits to cancellation.
_CANCELLED = 1e-6


def band_stresses(d: Floats, ranks: Ranks, bands: dict[str, int], e: Floats) -> MetricValues:
    """Stress in each band, given the highest rank in each."""
    limits = np.array(list(bands.values()), np.uint32)

    def sums(scales: Floats) -> Floats:
        pieces = parallel_map(
            lambda s: _sums(d[s], e[s], ranks[s], limits, scales), chunk_slices(len(d), PIECE)
        )
        return np.transpose(np.sum(pieces, axis=0))

    dd, de, ee = sums(np.zeros(len(bands)))
    scales = np.divide(de, ee, out=np.zeros(len(bands)), where=ee > 0)
    residuals = dd - scales * de
    # When the fit is close to perfect, a second pass sums the residuals themselves.
    if np.any(residuals < _CANCELLED * dd):
        residuals = sums(scales)[0]
    return {
        name: float(np.sqrt(residual / total)) if total > 0 else NO_DISTANCE
        for name, residual, total in zip(bands, residuals, dd, strict=True)
    }


def _sums(d: Floats, e: Floats, ranks: Ranks, limits: Ranks, scales: Floats) -> Floats:
    """For each band, with r = d − scale·e: Σr², Σre and Σe²."""
    sums = np.zeros((len(limits), 3))
    _add_sums(d, e, ranks, limits, scales, sums)
    return sums


@vector_kernel
def _add_sums(
    d: Floats, e: Floats, ranks: Ranks, limits: Ranks, scales: Floats, sums: Floats
) -> None:
    for start in range(0, len(d), _CACHED_PAIRS):
        part = slice(start, start + _CACHED_PAIRS)
        d_part = d[part]
        e_part = e[part]
        rank_part = ranks[part]
        for band in range(len(limits)):
            rr = re = ee = 0.0
            limit = limits[band]
            scale = scales[band]
            for i in range(len(d_part)):
                weight = 1.0 if rank_part[i] <= limit else 0.0
                e_value = weight * e_part[i]
                r = weight * d_part[i] - scale * e_value
                rr += r * r
                re += r * e_value
                ee += e_value * e_value
            sums[band, 0] += rr
            sums[band, 1] += re
            sums[band, 2] += ee
