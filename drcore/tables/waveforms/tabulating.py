"""The table of some recordings: a row for each window, with its file, time and levels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import batched

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from drcore.errors import InputError, prefix_errors
from drcore.numerics.arrays import Floats, Singles
from drcore.parallel import parallel_map
from drcore.tables.limits import check_cells, leave_to_a_worker
from drcore.tables.readers.options import ReadOptions
from drcore.tables.table import Provenance, Table, quoted_list
from drcore.tables.waveforms import FILE, SENSOR, TIME
from drcore.tables.waveforms.bands import Bands
from drcore.tables.waveforms.recordings import Recording
from drcore.tables.waveforms.sensor_faults import FAULTS, sensor_faults
from drcore.tables.waveforms.settings import with_defaults
from drcore.tables.waveforms.spectra import levels

# A block's windows have about this many samples, which the processor's cache holds.
_BLOCK_SAMPLES = 1 << 18
_BLOCKS_AT_ONCE = 16
# The squares of larger samples would overflow single precision.
_LARGEST_SAMPLE = 1e12


def tabulate(recordings: Sequence[Recording], options: ReadOptions) -> Table:
    """A sensor's fault leaves its channel's levels empty."""
    leave_to_a_worker()
    options = with_defaults(options, recordings)
    low, high = options.min_frequency or 0, options.max_frequency or 0
    bands = Bands(options.window or 0, low, high, options.n_bands or 1)
    with prefix_errors(recordings[0].name):
        channels = _chosen(recordings[0], options)
    prefixes = [f"{name}: " for name in channels] if len(channels) > 1 else [""]
    names = [prefix + name for prefix in prefixes for name in bands.names]
    for recording in recordings:
        with prefix_errors(recording.name):
            _check_fits(recording, options, channels, recordings[0].name)
    counts = [_count_windows(one, *_lengths(one, options)) for one in recordings]
    check_cells(sum(counts), len(names))
    values = np.empty((sum(counts), 3 + len(names)))
    conditions = {FAULTS[0]: 0}
    parts = np.split(values, np.cumsum(counts)[:-1])
    for number, (recording, rows) in enumerate(zip(recordings, parts, strict=True)):
        with prefix_errors(recording.name):
            measured = _measure(recording, options, bands, channels)
        faults, rows[:, 3:] = np.hsplit(measured, [len(channels)])
        rows[:, 0] = number
        rows[:, 1] = np.arange(len(rows)) * _lengths(recording, options)[1] / recording.rate
        kinds, codes = np.unique(faults.astype(np.int64), axis=0, return_inverse=True)
        words = (_condition(kind.tolist(), prefixes) for kind in kinds)
        rows[:, 2] = np.take([conditions.setdefault(w, len(conditions)) for w in words], codes)
    return Table(
        values,
        (FILE, TIME, SENSOR, *names),
        {0: _distinct([recording.name for recording in recordings]), 2: tuple(conditions)},
        Provenance(options=options, units={TIME: "s"} | dict.fromkeys(names, "dB")),
        recordings=tuple(recordings),
    )


def _chosen(recording: Recording, options: ReadOptions) -> dict[str, int]:
    """The numbers of the channels to read, by their names."""
    numbers = {name: number for number, name in enumerate(recording.channels)}
    if not options.channels:
        return numbers
    by_place = dict(zip(map(str, recording.numbers), recording.channels, strict=True))
    wanted = [name if name in numbers else by_place.get(name) for name in options.channels]
    if None in wanted:
        absent = options.channels[wanted.index(None)]
        raise InputError(f"it has no channel {absent!r:.80}, but {quoted_list(numbers)}")
    return {name: numbers[name] for name in wanted if name}


def _check_fits(one: Recording, options: ReadOptions, channels: dict[str, int], first: str) -> None:
    own = _chosen(one, options)
    if own.keys() != channels.keys() and max(len(own), len(channels)) > 1:
        raise InputError(f"it has {quoted_list(own)}, but {first} has {quoted_list(channels)}")
    if (top := options.max_frequency or 0) > one.rate / 2:
        raise InputError(
            f"a sample rate of {one.rate:,g} Hz cannot cover the bands, which go up to {top:,g} Hz"
        )
    if one.n_frames < _lengths(one, options)[0]:
        raise InputError(
            f"it lasts {one.seconds:.3g} s, and is shorter than a window of {options.window:.3g} s"
        )


def _lengths(recording: Recording, options: ReadOptions) -> tuple[int, int]:
    """The samples in a window, and those from one window to the next.

    A window lasts equally long at any rate, so its spectrum has the same lines as if the recording
    had been resampled.
    """
    size = round((options.window or 0) * recording.rate)
    return size, max(round(size * (1 - (options.overlap or 0))), 1)


def _count_windows(recording: Recording, size: int, hop: int) -> int:
    return (recording.n_frames - size) // hop + 1


def _measure(
    recording: Recording, options: ReadOptions, bands: Bands, channels: dict[str, int]
) -> Floats:
    """By window: each channel's place in `FAULTS`, and then each channel's levels."""
    size, hop = _lengths(recording, options)
    own = _chosen(recording, options)
    numbers = [own[name] for name in channels] if len(own) > 1 else list(own.values())
    taper = {"hann": np.hanning, "hamming": np.hamming}[options.taper or "hann"](size + 1)[:-1]
    measure = partial(_of_block, taper.astype(np.float32), hop, bands, recording.step)
    per_block = max(_BLOCK_SAMPLES // size // len(recording.channels), 1)
    used = replace(recording, n_frames=size + (_count_windows(recording, size, hop) - 1) * hop)
    blocks = used.blocks(size + (per_block - 1) * hop, size - hop)
    measured = []
    parts = ((per_block * n, [block[:, k] for k in numbers]) for n, block in enumerate(blocks))
    for some in batched(parts, _BLOCKS_AT_ONCE, strict=False):
        measured += parallel_map(lambda part: measure(*part), some)
    return np.concatenate(measured)


def _of_block(
    taper: Singles, hop: int, bands: Bands, step: float, first: int, channels: list[Singles]
) -> Floats:
    """As `_measure`, for the windows from number `first` on."""
    faults = []
    found = []
    for samples in map(np.ascontiguousarray, channels):
        if not max(samples.max(), -samples.min()) <= _LARGEST_SAMPLE:
            raise InputError(f"a sample is NaN, or larger than {_LARGEST_SAMPLE:g}")
        windows = sliding_window_view(samples, len(taper))[::hop]
        faults.append(sensor_faults(windows, step)[:, None])
        found.append(np.where(faults[-1], np.nan, levels(windows, first, taper, bands)))
    return np.hstack(faults + found)


def _condition(faults: list[int], prefixes: list[str]) -> str:
    named = (
        prefix + FAULTS[fault] for prefix, fault in zip(prefixes, faults, strict=True) if fault
    )
    return ", ".join(named) or FAULTS[0]


def _distinct(names: list[str]) -> tuple[str, ...]:
    """Files of one name from different folders are numbered."""
    is_distinct = len(set(names)) == len(names)
    return tuple(name if is_distinct else f"{n}: {name}" for n, name in enumerate(names, 1))
