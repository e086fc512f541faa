import numpy as np
import pytest
from scipy.stats import median_abs_deviation

from drcore.metrics.remoteness import RemoteThreshold, remote_rows

MEANS = np.linspace(9, 11, 201)


def test_the_ramp_is_centred_on_the_threshold():
    threshold = RemoteThreshold.of(MEANS)
    deviation = median_abs_deviation(MEANS, scale="normal")
    assert threshold.value() == pytest.approx(10 + 6 * deviation)
    means = 10 + deviation * np.array([0, 5, 6, 7, 20])
    assert threshold.ramp(means) == pytest.approx([0, 0, 0.5, 1, 1], abs=1e-4)


def test_weights_count_as_copies():
    copies = np.where(MEANS < 10, 3, 1)
    assert RemoteThreshold.of(MEANS, copies) == RemoteThreshold.of(MEANS.repeat(copies))


def test_rows_beyond_a_gap_are_flagged_the_farthest_first():
    assert list(remote_rows(np.r_[20, 30, MEANS])) == [1, 0]


def test_a_tail_that_only_just_crosses_the_threshold_is_not_flagged():
    means = np.r_[MEANS, 12, 13, 14, 15, 16]
    assert RemoteThreshold.of(means).value() < 15
    assert list(remote_rows(means)) == []
