"""Windows that say more of the sensor than of the machine: silent ones and clipped ones."""

import numpy as np

from drcore.numerics.arrays import Flags, Ints, Singles

FAULTS = "ok", "silence", "clipping"
# A window is silent if its samples span at most so many steps of their converter.
_SILENT_STEPS = 2
# It is clipped if this share of its samples, and so many, lie flat on its highest or lowest value.
_CLIPPED_SHARE = 0.002
_FEWEST_CLIPPED = 8
# A slow or coarse wave has flat tops too, but about as many samples just under them: within this
# share of the window's range, or at the next value. A clipped one has many times more on top.
_JUST_UNDER = 0.005
_PILE = 2


def sensor_faults(windows: Singles, step: float) -> Ints:
    """For each window, its place in `FAULTS`."""
    ends = windows.min(axis=1), windows.max(axis=1)
    faults = (ends[1] - ends[0] <= _SILENT_STEPS * step).astype(np.int64)
    fewest = max(_CLIPPED_SHARE * windows.shape[1], _FEWEST_CLIPPED)
    for end in ends:
        for row in np.flatnonzero(faults == 0).tolist():
            is_at_end = windows[row] == end[row]
            if np.count_nonzero(is_at_end) >= fewest and _is_piled(windows[row], is_at_end):
                faults[row] = FAULTS.index("clipping")
    return faults


def _is_piled(samples: Singles, is_at_end: Flags) -> bool:
    gaps = np.abs(samples[~is_at_end] - samples[is_at_end][0])
    n_under = np.count_nonzero(gaps <= max(_JUST_UNDER * gaps.max(), gaps.min()))
    # A tone that divides the sample rate meets its peak in every period, but never twice running.
    is_flat = (is_at_end[1:] & is_at_end[:-1]).any() or len(np.unique(gaps)) > len(gaps) / 2
    return bool(is_flat and np.count_nonzero(is_at_end) > _PILE * n_under + _FEWEST_CLIPPED)
