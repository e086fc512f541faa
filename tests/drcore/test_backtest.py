import html
import re
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest

import drcore
from tests.support.streams import COLUMNS, brief, fit, follow, machine, minutes


@pytest.fixture(scope="module")
def history():
    """Four days, with a trip on the first, a fault on the third and a dead sensor on the last."""
    rows = machine(4 * 1440)
    rows[500:600] = 0
    rows[3000:3100, 2] += 16
    rows[5000:5200, 3] = np.nan
    return pd.DataFrame(rows, columns=COLUMNS).assign(time=minutes(len(rows)))


def test_a_backtest_is_a_fit_and_a_stream(history, monkeypatch):
    monkeypatch.setattr("drcore.backtesting.replay._MOST_BATCH_ROWS", 700)
    found = drcore.backtest(
        history, train=1440, exclude=(500, 600), stream=drcore.Stream(on_delay=3), method="pca"
    )
    on, incidents = follow(fit(history[:1440].drop(range(500, 600))), history[1440:], on_delay=3)
    assert found.alarms.tolist() == on.tolist()
    assert brief(found.incidents) == brief(incidents) == [("fault", "heat"), ("dropout", "speed")]
    assert [incident.start for incident in found.incidents] == [3002, 5000]
    assert found.incidents[0].start_time == datetime(2026, 3, 4, 2, 2, tzinfo=UTC)
    assert found.per_day == pytest.approx(2 / 3, rel=0.01)
    assert found.columns == {"heat": 1, "speed": 1}

    trends = found.trends
    during = (trends.rows >= 3000) & (trends.rows < 3096)
    assert trends.actual[during, 2].mean() == pytest.approx(86, abs=1.5)
    assert trends.expected[during, 2].mean() == pytest.approx(70, abs=1.5)
    assert np.nanmax(trends.highest[:, 2]) == history.heat.max()
    assert np.isnan(trends.actual[(trends.rows >= 5000) & (trends.rows < 5196), 3]).all()


@pytest.mark.parametrize(
    "train",
    [
        ("2026-03-03", "2026-03-04"),
        [(date(2026, 3, 3), "03.03.2026 12:00"), (2160, pd.Timestamp("2026-03-04"))],
        [["2026-03-03T01:00+01:00", 2880]],
    ],
)
def test_the_training_period_may_be_ranges_of_time(history, train):
    found = drcore.backtest(history, train, exclude=(None, "2026-03-02 12:00"), method="pca")
    assert found.rows.tolist() == [*range(720, 1440), *range(2880, 5760)]
    assert len(found.basemap.table) == 1440


def test_the_page_shows_each_sensor_and_keeps_text_as_text(history, tmp_path):
    named = history.rename(columns={"heat": "<b>$heat_$</b>"})
    drcore.backtest(
        named, 1440, running="speed > 100", stream=drcore.Stream(on_delay=3), method="pca"
    ).save_html(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    names = list(map(html.unescape, re.findall(r'<img[^>]* alt="([^"]*)"', page)))
    assert names[1:] == ["<b>$heat_$</b>", "speed", "flow", "pressure"]
    assert "2 incidents in 4,320 rows" in page
    assert "<b>$" not in page


def test_rows_without_times_and_one_that_cannot_be_read():
    rows = machine(1200)
    rows[1100, 0] = np.inf
    found = drcore.backtest(rows, train=1000, method="pca")
    assert found.per_day is None
    assert np.flatnonzero(np.isnan(found.scores)).tolist() == [100]
    assert "the first is row 1100" in found.notes[-1]
    assert "0 incidents" in found.html()


@pytest.mark.parametrize(
    ("train", "message"),
    [
        (9999, "leaves none"),
        (("2030-01-01", None), "no row lies"),
        (("soon", None), "expected a row's number, or a time"),
        (0.5, "expected ranges"),
    ],
)
def test_a_wrong_training_period_is_refused(history, train, message):
    with pytest.raises(drcore.InputError, match=message):
        drcore.backtest(history, train)


def test_a_history_with_its_newest_row_first_gives_the_same(history):
    forward, backward = (
        drcore.backtest(rows, 1440, method="pca") for rows in (history, history[::-1])
    )
    assert backward.incidents == forward.incidents != []
    assert "newer row first" in backward.notes[0]
