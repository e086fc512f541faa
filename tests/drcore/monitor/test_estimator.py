import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from drcore import NoveltyDetector
from tests.support.data import blobs


@parametrize_with_checks([NoveltyDetector()])
def test_scikit_learns_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # Without it, one check is skipped.
    check(estimator)


def test_it_clones_and_pickles_in_a_pipeline():
    pipeline = clone(make_pipeline(StandardScaler(), NoveltyDetector(false_alarm_rate=0.1)))
    fitted = pickle.loads(pickle.dumps(pipeline.fit(blobs(1000)[0])))
    points = blobs(2000, seed=1)[0]
    assert np.mean(fitted.predict(points) < 0) == pytest.approx(0.1, abs=0.04)
    assert (fitted.predict(3 * points) < 0).all()


@pytest.mark.parametrize("rate", [0, 0.6, "1%"])
def test_a_bad_rate_is_named(rate):
    with pytest.raises(ValueError, match="false_alarm_rate"):
        NoveltyDetector(false_alarm_rate=rate).fit(blobs()[0])
