import io
import subprocess
import sys

import numpy as np
import pytest

from drcore import Basemap, InputError
from tests.support.data import blobs


@pytest.fixture(scope="module")
def basemap():
    rows, labels = blobs(600)
    return Basemap.fit(rows, labels=np.array(["a", "b", "c"])[labels], columns=list("stuvwxyz"))


def saved(basemap):
    file = io.BytesIO()
    basemap.save(file)
    return file.getvalue()


def test_a_shifted_column_is_flagged_named_and_drawn_outside(basemap):
    point = blobs(2, seed=1)[0][1]
    point[5] += 15
    (result,) = basemap.addplot([point])
    assert result.anomaly
    assert result.source.label == "b"
    assert result.contributions[0].column == "x"
    assert abs(result.contributions[0].expected) < 3
    centroid = basemap.coordinates.mean(axis=0)
    edge = np.linalg.norm(basemap.coordinates - centroid, axis=1).max()
    assert np.linalg.norm([result.x, result.y] - centroid) > edge


@pytest.mark.parametrize("rate", [0.01, 0.1])
def test_normal_points_alarm_at_the_rate_asked(basemap, rate):
    results = basemap.addplot(blobs(4000, seed=2)[0], false_alarm_rate=rate)
    assert rate / 3 < np.mean([result.anomaly for result in results]) < 2 * rate


def test_a_point_gets_the_same_answer_alone_batched_or_shuffled(basemap):
    points = 1.2 * blobs(41, seed=3)[0]
    before, batch = saved(basemap), basemap.addplot(points)
    assert [basemap.addplot([point])[0] for point in points] == batch
    assert basemap.addplot(points[::-1])[::-1] == batch
    assert saved(basemap) == before


def test_named_columns_are_matched_in_any_order(basemap):
    point = blobs(1, seed=4)[0][0]
    record = dict(reversed(list(zip(basemap.columns, point, strict=True))))
    assert basemap.addplot([record]) == basemap.addplot([point])
    del record["u"]
    with pytest.raises(InputError, match="'u'"):
        basemap.addplot([record])


def test_a_saved_basemap_answers_the_same_in_a_new_process(basemap, tmp_path):
    basemap.save(tmp_path / "map")
    program = "import drcore; print(drcore.Basemap.load('map').addplot([[3.0] * 8]))"
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.strip() == str(basemap.addplot([[3.0] * 8]))


def test_the_basemap_does_not_share_the_callers_rows():
    rows, _ = blobs(60)
    basemap = Basemap.fit(rows, method="pca")
    before = saved(basemap)
    rows += 1
    assert saved(basemap) == before


@pytest.mark.parametrize(
    "rows",
    [np.ones((20, 3)), np.eye(3), np.arange(30.0)[:, None], np.c_[blobs(40)[0], np.full(40, 0.1)]],
    ids=["identical rows", "three rows", "one column", "a constant column"],
)
def test_odd_data_gives_finite_answers(rows):
    basemap = Basemap.fit(rows)
    assert basemap.addplot([]) == []
    usual, far = basemap.addplot([rows[1], rows[1] + 1000])
    assert not usual.anomaly
    assert far.anomaly
    assert np.isfinite([[r.x, r.y, r.score, r.radius_ratio] for r in (usual, far)]).all()
