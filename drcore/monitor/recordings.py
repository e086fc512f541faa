"""Verdicts on sound and vibration, in Hz and dB: for each window, and for each recording.

A recording's mean spectrum is far steadier than a window's, so it shows a rise that no single
window does.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from drcore.errors import InputError
from drcore.monitor.results import AddplotResult, Contribution, RecordingVerdict, RowError, Window
from drcore.numerics.arrays import Flags, Floats, Ints
from drcore.numerics.clusters import cluster_means
from drcore.preprocessing.schema import Features, Schema
from drcore.tables.names import find_columns, match_names
from drcore.tables.table import Table, quoted_list
from drcore.tables.waveforms import FILE, SENSOR, TIME
from drcore.tables.waveforms.sensor_faults import FAULTS

# A window is silent too if half of a channel's bands lie this many dB under normal.
_SILENCE = 40.0
# A tone's level hardly varies within a recording, but does by about so many dB between two.
LEAST_DEVIATION = 0.5
# However long a recording is, its mean spectrum's shape is known only to so many dB.
_LEAST_ERROR = 0.15
# What changes slowly is measured between the normal recordings, or so many stretches of them.
_N_STRETCHES = 6
# A resonance may span so many neighbouring bands. It is a fault at so many standard errors.
_WIDEST_RISE = 3
_RISE_Z = 4.0
_FALL_Z = 2.5
# Anomalous windows make a recording anomalous if chance is this unlikely to give as many, had the
# false-alarm rate been this many times what was asked. So does one window with this score.
_UNLIKELY = 1e-3
_RATE_MARGIN = 2.0
_PLAIN_SCORE = 2.0
# Overlapping windows are worth as many independent ones as would fit end to end, over this.
_TAPERED_SHARE = 0.48
# A column is named if it is at least this share as far out as the first.
_NAMED_SHARE = 0.7
_MOST_NAMED = 3
# If all bands have moved alike, by more than so many dB, none is named.
_GAIN = 2.0


def sound_windows(table: Table) -> Flags:
    """The rows of a table of spectra that no sensor's fault has spoilt."""
    levels = [k for k, name in enumerate(table.columns) if name not in (FILE, TIME, SENSOR)]
    is_sound = ~np.isnan(table.values[:, levels]).any(axis=1)
    if 2 * is_sound.sum() < len(table):
        (sensor,) = find_columns([SENSOR], table.columns, "data")
        cause = table.cell(int(is_sound.argmin()), sensor)
        raise InputError(
            f"data: most windows have a sensor's fault ({cause}); record again, "
            "or choose other `channels`"
        )
    return np.asarray(is_sound)


@dataclass(frozen=True)
class Listener:
    """What a basemap of recordings knows of its levels."""

    schema: Schema
    table: Table
    clusters: Ints

    def check_channels(self, points: Table) -> None:
        if not points.recordings:
            return
        own, theirs = (
            [prefix.removesuffix(": ") for prefix in channels]
            for channels in (self._channels, _bands_by_channel(points.columns))
        )
        if not set(own) <= set(theirs):
            has, expected = (quoted_list(n) if any(n) else "one channel" for n in (theirs, own))
            raise InputError(
                f"points: the recording has {has}, but the basemap has {expected}; see `channels`"
            )

    def annotate(self, results: Sequence[AddplotResult | RowError], points: Features) -> None:
        """Set each result's `window`."""
        table = points.table
        file, time, sensor = match_names((FILE, TIME, SENSOR), table.columns)
        levels = points.values[:, self._features]
        for position, result in enumerate(results):
            if isinstance(result, RowError):
                continue
            name, start, condition = (
                None if k is None else table.cell(position, k) for k in (file, time, sensor)
            )
            offsets = levels[position] - self._means[result.source.cluster]
            fault = None if condition in (None, FAULTS[0]) else str(condition)
            result.window = window = Window(
                None if name is None else str(name), start if isinstance(start, float) else None
            )
            if not result.anomaly:
                continue
            if fault := fault or self._silence(offsets):
                window.fault = fault
                window.reason = f"sensor fault: {fault}"
                result.contributions = [Contribution(SENSOR, 1.0, fault, FAULTS[0])]
                result.empty = []
            else:
                window.reason = self._reason(offsets, np.abs(offsets) / self._deviations)
                pairs = zip(self._names, levels[position].round(1).tolist(), strict=True)
                window.levels = {name: level for name, level in pairs if _is_band(name)}

    def verdicts(
        self, results: Sequence[AddplotResult | RowError], points: Features, rate: float
    ) -> list[RecordingVerdict]:
        """One for each file among the points, whose results have their windows."""
        by_file: dict[str | None, dict[int, AddplotResult]] = {}
        for position, result in enumerate(results):
            if isinstance(result, AddplotResult) and result.window and not result.stopped:
                by_file.setdefault(result.window.file, {})[position] = result
        return [
            self._verdict(file, list(own.values()), points.values[list(own)], rate)
            for file, own in by_file.items()
        ]

    def _verdict(
        self, file: str | None, results: list[AddplotResult], values: Floats, rate: float
    ) -> RecordingVerdict:
        faults = [result.window.fault if result.window else None for result in results]
        is_faulty = np.array(list(map(bool, faults)))
        # A window that shares samples with a faulty one is spoilt as well.
        reach = int(np.ceil(1 / (1 - self._overlap)))
        is_near = np.convolve(is_faulty, np.ones(2 * reach + 1))[reach:-reach] > 0
        kept = np.flatnonzero(~is_near & ~np.isnan(values).any(axis=1))
        n_anomalies = sum(result.anomaly for result in results)
        normal = RecordingVerdict(file, "normal", "", len(results), n_anomalies)
        verdict: Literal["anomaly", "sensor_fault"] = "anomaly"
        reason = self._anomaly([results[n] for n in kept], values[kept], rate) if len(kept) else ""
        if is_faulty.any() and (not reason or is_near.mean() > 1 / 2):
            named = ", ".join(dict.fromkeys(filter(None, faults)))
            verdict, reason = "sensor_fault", f"{named} in {is_faulty.sum():,} window(s)"
        return replace(normal, verdict=verdict, reason=reason) if reason else normal

    def _anomaly(self, results: list[AddplotResult], values: Floats, rate: float) -> str:
        """Why these windows are anomalous as a whole; empty if they are not."""
        from scipy.special import pdtrc

        offsets = values[:, self._features] - self._means[[r.source.cluster for r in results]]
        scores = np.array([result.score for result in results])
        rate = _RATE_MARGIN * max(rate, 1 / (len(self.table) + 1))
        found, usual = np.array([np.sum(scores > 1), rate * len(scores)]) / self._redundancy
        if scores.max() > _PLAIN_SCORE or (found >= 1 and pdtrc(found - 1, usual) < _UNLIKELY):
            means = offsets[scores > 1].mean(axis=0)
            reason = self._reason(means, np.abs(means) / self._deviations)
            return f"in {np.sum(scores > 1):,} of {len(scores):,} windows, {reason}"
        means = offsets.mean(axis=0)
        chance = self._redundancy * (1 / len(results) + 1 / len(self.table))
        errors = np.sqrt(chance * self._deviations**2 + self._slow_variances + _LEAST_ERROR**2)
        rises = self._rises(means, errors)
        return f"on average, {self._reason(means, rises)}" if rises.max() > _RISE_Z else ""

    def _rises(self, means: Floats, errors: Floats) -> Floats:
        """For each level, the z-score of the plainest run of bands in which it is the highest."""
        rises = means / errors
        for bands in self._channels.values():
            # A sensor that is mounted anew changes all bands alike.
            own = (means[bands] - np.median(means[bands]).clip(0)) / errors[bands]
            # A tone that has only moved leaves a fall in the next band.
            falls = np.pad(own, 1) < -_FALL_Z
            own[(falls[:-2] | falls[2:]) & (own > 0)] = 0
            rises[bands] = own
            for width in range(2, min(_WIDEST_RISE, len(bands)) + 1):
                runs = np.lib.stride_tricks.sliding_window_view(own, width)
                peaks = bands[np.arange(len(runs)) + runs.argmax(axis=1)]
                np.maximum.at(rises, peaks, runs.sum(axis=1) / np.sqrt(width))
        return rises

    def _reason(self, offsets: Floats, z_scores: Floats) -> str:
        for prefix, bands in self._channels.items():
            gain = float(np.median(offsets[bands]))
            if abs(gain) > _GAIN and np.abs(offsets[bands] - gain).max() < abs(gain):
                return f"{prefix}all bands are about {_against_normal(gain)}"
        order = np.argsort(-np.nan_to_num(z_scores), stable=True)[:_MOST_NAMED]
        named = order[z_scores[order] >= _NAMED_SHARE * z_scores[order[0]]]
        return "; ".join(f"{self._names[k]} is {_against_normal(offsets[k])}" for k in named)

    def _silence(self, offsets: Floats) -> str | None:
        """A sensor that has come off still has its amplifier's noise."""
        quiet = (p for p, own in self._channels.items() if np.median(offsets[own]) < -_SILENCE)
        return ", ".join(prefix + FAULTS[1] for prefix in quiet) or None

    @cached_property
    def _features(self) -> Ints:
        return np.flatnonzero(self.schema.is_number)

    @cached_property
    def _names(self) -> list[str]:
        return [self.schema.columns[k] for k in self.schema.columns_with("number")]

    @cached_property
    def _channels(self) -> dict[str, Ints]:
        return _bands_by_channel(self._names)

    @cached_property
    def _levels(self) -> Floats:
        """The normal rows'. A taught row may have gaps."""
        levels = self.table.values[:, self.schema.columns_with("number")]
        return np.where(np.isnan(levels), np.nanmedian(levels, axis=0), levels)

    @cached_property
    def _means(self) -> Floats:
        """By cluster, since a machine may run at several speeds."""
        return cluster_means(self._levels, self.clusters)

    @property
    def _offsets(self) -> Floats:
        """Each normal row's levels less its cluster's."""
        return np.asarray(self._levels - self._means[self.clusters])

    @cached_property
    def _deviations(self) -> Floats:
        return np.asarray(np.maximum(self._offsets.std(axis=0), LEAST_DEVIATION))

    @cached_property
    def _slow_variances(self) -> Floats:
        """How much stretches of the normal rows differ, beyond what chance makes them."""
        n_rows = len(self.table)
        stretches = np.arange(n_rows) * min(_N_STRETCHES, n_rows) // n_rows
        files = np.nan_to_num(self.table.values[:, self.table.columns.index(FILE)])
        offsets = self._offsets
        largest = np.zeros(len(self._names))
        for parts in stretches, np.unique(files, return_inverse=True)[1]:
            if parts.max() > 0:
                chance = self._deviations**2 * self._redundancy * np.mean(1 / np.bincount(parts))
                variances = cluster_means(offsets, parts).var(axis=0, ddof=1)
                largest = np.maximum(largest, variances - chance)
        return largest

    @property
    def _overlap(self) -> float:
        return self.table.origin.options.overlap or 0

    @property
    def _redundancy(self) -> float:
        """How many windows are worth one independent one."""
        return max(_TAPERED_SHARE / (1 - self._overlap), 1)


def _against_normal(offset: float) -> str:
    size = f"{abs(offset):.{int(abs(offset) < 3)}f}"
    return f"{size} dB {'above' if offset > 0 else 'below'} normal"


def _bands_by_channel(names: Sequence[str]) -> dict[str, Ints]:
    """The places of each channel's bands among the names, by the start of theirs."""
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        if _is_band(name):
            places.setdefault("".join(name.rpartition(": ")[:2]), []).append(place)
    return {prefix: np.array(own) for prefix, own in places.items()}


def _is_band(name: str) -> bool:
    return name.rpartition(": ")[2][:1].isdigit()
