"""Made-up machines, as streams of rows."""

from datetime import datetime, timedelta

import numpy as np
from scipy.signal import lfilter

from drcore import Basemap, Stream

COLUMNS = ["flow", "pressure", "heat", "speed"]
MONDAY = datetime(2026, 3, 2)


def noise(n_rows, width=4, seed=0, memory=0.0):
    """Columns of variance 1, each with this autocorrelation."""
    shocks = np.random.default_rng(seed).normal(size=(n_rows, width))
    return lfilter([(1 - memory**2) ** 0.5], [1, -memory], shocks, axis=0)


def machine(n_rows, seed=0, memory=0.7):
    """Its pressure follows its flow."""
    flow, error, heat, speed = noise(n_rows, seed=seed, memory=memory).T
    return np.c_[50 + 5 * flow, 5 + 0.5 * flow + 0.05 * error, 70 + 2 * heat, 900 + 10 * speed]


def fit(rows, **options):
    return Basemap.fit(rows, method="pca", **options)


def follow(basemap, rows, timestamps=None, **options):
    """Whether each row's alarm is on, and the incidents."""
    results = basemap.addplot(rows, stream=(stream := Stream(**options)), timestamps=timestamps)
    return np.array([result.alarm.on for result in results]), stream.incidents


def brief(incidents):
    return [(incident.kind, incident.contributions[0].column) for incident in incidents]


def minutes(count, start=MONDAY, step=1):
    return [start + timedelta(minutes=step * number) for number in range(count)]
