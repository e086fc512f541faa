"""What the toorPIA client's `get_addplot_features` reports about a batch of points."""

from typing import NamedTuple

import numpy as np

import drcore
from drcore.errors import InputError, prefix_errors
from drcore.preprocessing.schema import Features
from drcore.tables.table import Table


class BatchProfile(NamedTuple):
    """Lists by numeric column, with None where all of the batch's cells are empty."""

    means: list[float | None]
    deviations: list[float | None]
    """Each mean as a z-score among the normal rows."""


def batch_profile(basemap: drcore.Basemap, points: Table | Features) -> BatchProfile:
    """Profile a table, or the features that judging it gave. Every point must be readable."""
    geometry = basemap.geometry
    with prefix_errors("points"):
        features = geometry.schema.encode_new(points) if isinstance(points, Table) else points
        values = geometry.select_monitored(geometry.normalise(features))
        if not len(values):
            raise InputError("there are none")
        if features.faults:
            raise InputError(features.faults[min(features.faults)])
    means = np.ma.masked_invalid(values).mean(axis=0)
    (z_scores,) = basemap.derived.detector.standardiser.transform(means.filled(0)[None])
    deviations = np.ma.array(z_scores, mask=means.mask)
    numbers = np.flatnonzero(geometry.schema.is_number)
    return BatchProfile(means[numbers].tolist(), deviations[numbers].tolist())
