"""Score an embedding against its data."""

import numpy as np

from drcore.distances import condensed_distances
from drcore.errors import LimitError
from drcore.metrics.ranking import rank_in_place, tie_tolerance
from drcore.metrics.reference import Reference
from drcore.metrics.report import Metrics, ScoreReport
from drcore.metrics.shepard import band_correlations
from drcore.metrics.stress import band_stresses
from drcore.progress import Progress, silent
from drcore.tables.geometry import Preprocess, preprocessed
from drcore.tables.table import Matrix, as_table, check_enough_rows, check_same_rows

BANDS = (5, 10, 20, 30, 50, 75)
MAX_ROWS = 20_000


def score(
    data: Matrix, embedding: Matrix, *, preprocess: Preprocess = "none", progress: Progress = silent
) -> ScoreReport:
    """How faithfully `embedding` keeps the distances between the rows of `data`."""
    rows, points = as_table(data, "data").floats(), as_table(embedding, "embedding").floats()
    check_same_rows(rows, embedding=points)
    check_enough_rows(rows, 3)
    if len(rows) > MAX_ROWS:
        raise LimitError(f"data has {len(rows):,} rows; scoring takes at most {MAX_ROWS:,}")
    rows = preprocessed(rows, preprocess)
    reference = Reference.of(condensed_distances(rows), float(np.abs(rows).max()), BANDS)
    progress(0.5)
    e = condensed_distances(points)
    stresses = band_stresses(reference.distances, reference.ranks, reference.bands, e)
    embedded = rank_in_place(e, tie_tolerance(float(e.max()), float(np.abs(points).max())))
    rhos = band_correlations(reference.ranks, reference.bands, embedded)
    metrics: Metrics = {
        **{f"shepard_{band}": rho for band, rho in rhos.items()},
        "near_band_percent": reference.profile.near_percent,
        "near_band_fallback": reference.profile.fallback,
        **{f"stress_{band}": stress for band, stress in stresses.items()},
    }
    notes = [
        f"{name} is undefined: the band's distances are all equal"
        for name, value in metrics.items()
        if value is None
    ]
    progress(1.0)
    return ScoreReport(len(rows), True, metrics, notes)
