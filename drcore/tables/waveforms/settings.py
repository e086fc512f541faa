"""How recordings are cut into windows and bands, where the user has not said."""

from collections.abc import Sequence
from math import floor, log2

from drcore.tables.readers.options import ReadOptions
from drcore.tables.waveforms.bands import LEAST_LINES
from drcore.tables.waveforms.recordings import Recording

# A window of about the first length holds a few turns of a shaft. Recordings that would still give
# so many windows get longer ones, up to the second length, since those are steadier.
_USUAL_SECONDS = 0.17
_LONGEST_SECONDS = 1.0
_MANY_WINDOWS = 200
# Short recordings get shorter windows, so that so many fit end to end.
_FEWEST_WINDOWS = 12
# Fewer than this many windows end to end overlap by the second share, and more by the first.
_FEW_WINDOWS = 100
_OVERLAPS = 0.5, 0.75
# The lengths of a window in samples. The shortest is for slow loggers.
_FEWEST_SAMPLES = 256
_LEAST_SAMPLES = 32
# A recorder's anti-aliasing filter, and any that resampled the sound, begins to act above this.
TOP_SHARE_OF_RATE = 0.4
# The lowest lines of a window's spectrum hold its slow drift.
_FIRST_LINE = 2
# Narrow bands are noisy, and hide a faint fault among them.
_LINES_PER_BAND = 25
_BAND_COUNTS = 16, 64


def with_defaults(options: ReadOptions, recordings: Sequence[Recording]) -> ReadOptions:
    """The options, with every one that shapes the table filled in."""
    rate = min(recording.rate for recording in recordings)
    total = sum(recording.seconds for recording in recordings)
    window = options.window or _window(rate, total, min(one.seconds for one in recordings))
    low = _FIRST_LINE / window if options.min_frequency is None else options.min_frequency
    high = options.max_frequency or TOP_SHARE_OF_RATE * rate
    lines = (high - low) * window
    fewest, most = _BAND_COUNTS
    count = min(max(lines // _LINES_PER_BAND, fewest), most, lines // LEAST_LINES)
    overlap = _OVERLAPS[total < _FEW_WINDOWS * window]
    chosen = {
        "window": window,
        "overlap": overlap if options.overlap is None else options.overlap,
        "taper": options.taper or "hann",
        "min_frequency": low,
        "max_frequency": high,
        "n_bands": options.n_bands or max(int(count), 1),
    }
    return options.model_copy(update=chosen)


def _window(rate: float, total: float, shortest: float) -> float:
    """In seconds. It has a power of two of samples."""

    def at_most(seconds: float) -> int:
        return floor(log2(max(seconds * rate, 1)))

    usual = max(round(log2(_USUAL_SECONDS * rate)), int(log2(_FEWEST_SAMPLES)))
    longer = at_most(min(total / _MANY_WINDOWS, _LONGEST_SECONDS, shortest))
    fitting = max(at_most(total / _FEWEST_WINDOWS), int(log2(_LEAST_SAMPLES)))
    return float(2 ** min(max(usual, longer), fitting) / rate)
