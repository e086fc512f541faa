"""Recordings, whose samples are read block by block: sound files, and arrays with a stated rate."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from drcore.errors import InputError, LimitError
from drcore.numerics.arrays import Floats, Numbers, Singles
from drcore.tables.names import TIME_NAME
from drcore.tables.readers.damage import reporting_damage
from drcore.tables.table import Table
from drcore.tables.writing import parquet_bytes

MOST_CHANNELS = 32
# Against decompression bombs: a file may have so many samples, or this many for each of its bytes.
_ALWAYS_ALLOWED_SAMPLES = 1 << 26
_SAMPLES_PER_BYTE = 100
# libsndfile reads what is left of a file that is cut short, and says so only in its log.
_CUT_SHORT = re.compile(r"\bdata : \d+ \(should be|frame count \d+ does not match")
_CLAIMS_MORE = "the file is cut short: it holds less than its header claims"
_COUNTER_SHARE = 0.9
# In seconds, the units in which a column may count the time.
_TIME_UNITS = 1e-9, 1e-6, 1e-3, 1, 60, 3600, 86_400
_RATE_TOLERANCE = 0.03
_STEPS = {"PCM_S8": 2.0**-7, "PCM_U8": 2.0**-7, "PCM_16": 2.0**-15, "PCM_24": 2.0**-23}


@dataclass(frozen=True, eq=False)
class Recording:
    name: str
    source: Path | bytes | Numbers
    """A sound file, or samples with a column for each channel."""
    rate: float
    n_frames: int
    channels: tuple[str, ...]
    """Their names."""
    step: float = 0.0
    """The difference between two neighbouring values of a sample; 0 for floats."""
    table: Table | None = None
    """That of the samples, if they came in one."""

    def __post_init__(self) -> None:
        if len(self.channels) > MOST_CHANNELS:
            raise LimitError(
                f"it has {len(self.channels):,} channels; the limit is {MOST_CHANNELS}"
            )

    @classmethod
    def of_sound(cls, name: str, source: Path | bytes) -> Recording:
        with _opened(source) as file:
            if _CUT_SHORT.search(file.extra_info):
                raise InputError(
                    f"{_CLAIMS_MORE}, and ends after {file.frames / file.samplerate:.3g} s"
                )
            size = len(source) if isinstance(source, bytes) else source.stat().st_size
            count = file.frames * file.channels
            if count > max(_ALWAYS_ALLOWED_SAMPLES, _SAMPLES_PER_BYTE * size):
                raise LimitError(
                    f"its header claims {count:,} samples, too many for {size:,} bytes"
                )
            channels = _numbered(file.channels)
            step = _STEPS.get(file.subtype, 0.0)
            return cls(name, source, file.samplerate, file.frames, channels, step)

    @classmethod
    def of_array(cls, name: str, samples: Numbers, rate: float) -> Recording:
        """Whole numbers of 16 bits are scaled as a WAV file's are."""
        if samples.ndim not in (1, 2) or samples.dtype.kind not in "fiu" or not samples.size:
            raise InputError(f"expected samples; got {samples.dtype} of shape {samples.shape}")
        samples = samples.reshape(len(samples), -1)
        samples = samples.T if len(samples) < samples.shape[1] else samples
        step = _STEPS["PCM_16"] if samples.dtype == np.int16 else 0.0
        samples = samples * np.float32(step) if step else samples
        return cls(name, samples, rate, len(samples), _numbered(samples.shape[1]), step)

    @classmethod
    def of_table(cls, name: str, table: Table, rate: float) -> Recording:
        """Columns of text, and those that only rise, are times or counts and no channels."""
        table = table.with_empty_rows()
        table.check_well_formed("samples")
        columns = {}
        for column, title in enumerate(_titles(table)):
            samples = table.numbers(column)
            is_number = np.isfinite(samples)
            if 2 * is_number.sum() < len(samples):
                continue
            if _is_a_clock(steps := np.diff(samples[is_number])):
                if TIME_NAME.fullmatch(title):
                    _check_rate(title, steps, rate)
                continue
            if not is_number.all():
                raise InputError(
                    f"{table.describe(int(is_number.argmin()), column)}; expected a sample"
                )
            columns[title] = samples
        if not columns:
            raise InputError("none of its columns holds samples")
        samples = np.transpose(list(columns.values()))
        return cls(name, samples, rate, len(table), tuple(columns), table=table)

    @property
    def numbers(self) -> list[int]:
        """The channels', from 1. In a table they are those of the file's columns."""
        if self.table is None:
            return list(range(1, len(self.channels) + 1))
        unread = self.table.origin.left_out
        places = np.delete(np.arange(len(self.table.columns) + len(unread)), unread)
        titles = _titles(self.table)
        return [int(places[titles.index(name)]) + 1 for name in self.channels]

    @property
    def seconds(self) -> float:
        return self.n_frames / self.rate

    def file(self) -> bytes:
        """A sound file's content, or the samples as Parquet."""
        if isinstance(self.source, np.ndarray):
            return parquet_bytes(self.table or Table(self.source.astype(np.float32)))
        return self.source if isinstance(self.source, bytes) else self.source.read_bytes()

    def blocks(self, size: int, overlap: int) -> Iterator[Singles]:
        """By frame and channel. Each starts with the last `overlap` frames of the one before."""
        starts = range(0, self.n_frames - overlap, size - overlap)
        if isinstance(self.source, np.ndarray):
            for start in starts:
                with np.errstate(over="ignore"):
                    block = self.source[start : start + size].astype(np.float32)
                yield block
            return
        with _opened(self.source) as file:
            block = file.read(overlap, "float32", always_2d=True)
            for start in starts:
                kept = block[len(block) - overlap :]
                block = np.empty((min(size, self.n_frames - start), file.channels), np.float32)
                block[:overlap] = kept
                if overlap + len(file.read(out=block[overlap:])) < len(block):
                    raise InputError(_CLAIMS_MORE)
                yield block


def _titles(table: Table) -> tuple[str, ...]:
    return table.names or _numbered(len(table.columns))


def _is_a_clock(steps: Floats) -> bool:
    """Whether a column only rises, or is a counter that wraps round."""
    return bool(steps.any() and ((steps >= 0).all() or np.mean(steps == 1) > _COUNTER_SHARE))


def _check_rate(title: str, steps: Floats, rate: float) -> None:
    """Rounded times show the step only on average, and times with a gap only by their median."""
    usual = np.array([steps.mean(), np.median(steps)])
    ratios = np.outer(usual, _TIME_UNITS) * rate
    if usual[1] != 1 and not (np.abs(ratios - 1) < _RATE_TOLERANCE).any():
        raise InputError(
            f"its column {title!r:.80} goes up by {usual[1] or usual[0]:.4g} in each row, which "
            f"does not suit a sample rate of {rate:,g} Hz; give its own `sample_rate`"
        )


def _numbered(count: int) -> tuple[str, ...]:
    return tuple(f"channel {number + 1}" for number in range(count))


@contextmanager
def _opened(source: Path | bytes) -> Iterator[Any]:
    from soundfile import SoundFile

    with (
        io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as stream,
        reporting_damage("sound"),
        SoundFile(stream) as file,
    ):
        yield file
