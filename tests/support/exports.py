"""A plant's readings, wide and as historians export them."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2026-03-16 08:00")


def wide(n_rows=240, seed=0, start=START):
    rng = np.random.default_rng(seed)
    flow = rng.normal(50, 3, n_rows)
    columns = {
        "flow": flow,
        "pressure": flow / 10 + rng.normal(0, 0.05, n_rows),
        "vibration": rng.normal(0.2, 0.01, n_rows),
    }
    times = pd.date_range(start, periods=n_rows, freq="min")
    return pd.DataFrame({"time": times, **{name: v.round(3) for name, v in columns.items()}})


def long(frame, jitter=True, seed=0):
    """With `jitter`, each reading comes at some second of its minute."""
    readings = frame.melt("time", var_name="tag")
    seconds = np.random.default_rng(seed).integers(0, 60, len(readings)) * jitter
    return readings.assign(time=readings["time"] + pd.to_timedelta(seconds, "s"))


def csv(frame, **options):
    return frame.to_csv(index=False, **options).encode()
