from typing import get_args

import numpy as np
import pytest

import drcore
from drcore import synthetic
from drcore.metrics.options import Group


@pytest.fixture(scope="module")
def case():
    made = synthetic.outliers(n_rows=3000, n_columns=30)
    return made.parts() | {"embedding": made.data[:, :2], "series": np.arange(3000) % 4}


def test_intervals_cover_the_exact_values(case):
    options = {"groups": get_args(Group), "bands": [10, 50]}
    exact = drcore.score(**case, **options)
    sampled = drcore.score(**case, **options, memory_gb=0)
    assert exact.exact
    assert exact.intervals.keys() == {"steadiness", "cohesiveness"}
    assert not sampled.exact
    assert sampled.metrics.keys() == exact.metrics.keys()
    covered = [low <= exact.metrics[n] <= high for n, (low, high) in sampled.intervals.items()]
    assert len(covered) > 30
    assert np.mean(covered) >= 0.9
    assert np.ptp(sampled.intervals["shepard_full"]) < 0.01
    for name in exact.metrics.keys() - sampled.intervals.keys():
        assert sampled.metrics[name] == pytest.approx(exact.metrics[name], abs=1e-7), name
    assert [f.code for f in sampled.findings] == [f.code for f in exact.findings]


def test_the_seed_fixes_the_sample(case):
    first, again, other = (
        drcore.score(case["data"], case["embedding"], groups=["shepard"], memory_gb=0, seed=seed)
        for seed in (1, 1, 2)
    )
    assert first == again
    assert first != other


def test_the_budget_decides(case):
    assert drcore.Scorer(case["data"], memory_gb=0.11).exact
    assert not drcore.Scorer(case["data"], memory_gb=0.10).exact
    assert drcore.Scorer(np.zeros((20_000, 1))).exact


def test_six_outliers_among_many_rows_are_measured_and_found():
    data = np.random.default_rng(0).normal(size=(300_000, 3))
    kinds = np.full(len(data), -1)
    kinds[1000:1006] = [0, 0, 1, 1, 2, 2]
    data[1000:1006, 2] = 5000
    report = drcore.score(data, data[:, :2], groups=["stress", "findings"])
    (buried,) = [finding for finding in report.findings if finding.code == "outliers_buried"]
    assert sorted(buried.rows) == list(range(1000, 1006))
    # Their pairs hold nearly all of Σd², and the embedding none of it.
    assert report.metrics["stress_full"] > 0.99
    report = drcore.score(data, data[:, 1:], outlier_kind=kinds, groups=["outliers"])
    assert report.metrics["outlier_shepard"] > 0.99
