"""What each number should have been, given the rest of its row."""

import numpy as np

from drcore.monitor.basemap import Basemap
from drcore.monitor.streams.evidence import Judgement
from drcore.monitor.streams.sensors import FRESH
from drcore.numerics.arrays import Floats


def expected_numbers(basemap: Basemap, judgement: Judgement) -> Floats:
    """By point and column of the role `number`. NaN for an empty cell, or a stopped machine."""
    sequel = judgement.sequel
    assert sequel, "the points must have been judged for a stream"
    numbers = np.flatnonzero(basemap.geometry.schema.is_number)
    detector = sequel.space.detector
    evidence = sequel.evidence
    implied = evidence.points - evidence.z_scores * detector.conditional_deviations
    expected = detector.standardiser.restore(implied)[:, numbers]
    expected *= basemap.geometry.lengths(judgement.features)[:, None]
    counted = np.isfinite(sequel.written[:, numbers]) & (sequel.roles <= FRESH)[:, None]
    return np.where(counted, expected, np.nan)
