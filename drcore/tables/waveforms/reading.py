"""Telling recordings from tables, and opening them in whatever form they come."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np

from drcore.errors import InputError, prefix_errors
from drcore.tables.matrices import table_of
from drcore.tables.readers.damage import reporting_damage
from drcore.tables.readers.formats import read_file, unpacked
from drcore.tables.readers.npy import NPY_SIGNATURE, read_npy_array
from drcore.tables.readers.options import NO_OPTIONS, SPECTRUM_OPTIONS, ReadOptions
from drcore.tables.table import Table
from drcore.tables.waveforms.recordings import MOST_CHANNELS, Recording

_SOUND_START = re.compile(rb"(?s)(RIFF|RIFX|RF64)....WAVE|fLaC")
_SOUND_SUFFIXES = ".wav", ".flac"
_NAMES_A_BAND = re.compile(rb"\d to [\d.]+ k?Hz")
_ZIP_START = b"PK"
_START_BYTES = 1000
_NAMELESS = "recording"


class _Named(NamedTuple):
    name: str
    samples: Table


def is_sound_file(file: object) -> bool:
    """Whether it starts as WAV or FLAC does."""
    return _SOUND_START.match(_start_of(file)) is not None


def _holds_sound(file: object) -> bool:
    """Whether it is a WAV or FLAC file, or a zip archive that has any. Little of it is read."""
    if _start_of(file).startswith(_ZIP_START) and isinstance(file, bytes | str | os.PathLike):
        with (
            suppress(BadZipFile, NotImplementedError, ValueError, OSError),
            ZipFile(io.BytesIO(file) if isinstance(file, bytes) else Path(file)) as archive,
        ):
            return any(name.lower().endswith(_SOUND_SUFFIXES) for name in archive.namelist())
    return is_sound_file(file)


def is_recording(source: object, options: ReadOptions, like: ReadOptions = NO_OPTIONS) -> bool:
    """Whether a source of rows is sound or samples. `like` are the options of their basemap."""
    if isinstance(source, Table):
        return bool(options.sample_rate) and not source.origin.options.window
    first: Any = source[0] if isinstance(source, list | tuple) and source else source
    if options.sample_rate or _holds_sound(first):
        return True
    if isinstance(first, np.ndarray):
        return bool(like.window) and (first.ndim == 1 or first is not source)
    # Spectra that were saved as a table have their bands' names at the start, or are Parquet.
    start = _start_of(first) if like.window else b""
    return bool(start) and not start.startswith(b"PAR1") and not _NAMES_A_BAND.search(start)


def _start_of(file: object) -> bytes:
    """Nothing for a pipe, which can be read only once."""
    if isinstance(file, str | os.PathLike) and Path(file).is_file():
        with Path(file).open("rb") as stream:
            return stream.read(_START_BYTES)
    return file[:_START_BYTES] if isinstance(file, bytes) else b""


def read_recordings(sources: list[Any], options: ReadOptions, like: ReadOptions) -> Table:
    """Each source is a path, a file's bytes, samples or a `Recording`.

    If the options `like` are those of a table of spectra, this one gets the same columns.
    """
    from drcore.tables.waveforms.tabulating import tabulate  # SciPy is slow to import.

    if like.window:
        own = options.model_dump(include=SPECTRUM_OPTIONS, exclude_defaults=True)
        if other := [name for name, value in own.items() if value != getattr(like, name)]:
            raise InputError(f"{other[0]}: added recordings are read as the basemap's were")
        inherited = like.model_dump(include=SPECTRUM_OPTIONS)
        either = {n: getattr(options, n) or getattr(like, n) for n in ("sample_rate", "channels")}
        options = options.model_copy(update=inherited | either)
    recordings: list[Recording] = []
    for number, source in enumerate(sources, 1):
        name = f"{_NAMELESS} {number}" if len(sources) > 1 else _NAMELESS
        name = Path(source).name if isinstance(source, str | os.PathLike) else name
        recordings += _recordings_in(source, name, options)
    return tabulate(recordings, options)


def as_spectra(points: Table, like: ReadOptions) -> Table:
    """Points for a basemap of recordings. They may still be samples, or have other settings."""
    own = points.origin.options
    if not own.window:
        has_bands = _NAMES_A_BAND.search(" ".join(points.names or ()).encode(errors="replace"))
        is_wide = len(points.columns) > MOST_CHANNELS or not len(points)
        return points if has_bands or is_wide else read_recordings(_by_file(points), own, like)
    if all(getattr(own, name) == getattr(like, name) for name in SPECTRUM_OPTIONS):
        return points
    if not points.recordings:
        raise InputError(
            "these spectra have other settings than the basemap's; give the recordings themselves"
        )
    return read_recordings(list(points.recordings), ReadOptions(channels=own.channels), like)


def _by_file(samples: Table) -> list[Any]:
    """Several files that were read as one table are several recordings."""
    if not (files := samples.origin.files):
        return [samples]
    parts = np.split(np.arange(len(samples)), [first for first, *_ in files[1:]])
    return [
        _Named(name, samples.take(rows)) for (_, name, _), rows in zip(files, parts, strict=True)
    ]


def _recordings_in(source: Any, name: str, options: ReadOptions) -> Iterator[Recording]:
    if isinstance(source, Recording):
        yield source
        return
    is_path = isinstance(source, str | os.PathLike)
    if is_path and is_sound_file(source):
        members: Any = [("", Path(source).absolute())]
    elif is_path or isinstance(source, bytes):
        members = unpacked(Path(source).read_bytes() if is_path else source)
    else:
        members = [source if isinstance(source, _Named) else ("", source)]
    for member, content in members:
        with prefix_errors(member or name):
            recording = _recording(member or name, content, options)
        yield recording


def _recording(name: str, content: Any, options: ReadOptions) -> Recording:
    if is_sound_file(content):
        return Recording.of_sound(name, content)
    if name.lower().endswith(_SOUND_SUFFIXES):
        raise InputError("not a whole sound file: it does not start as WAV or FLAC does")
    if not (rate := options.sample_rate):
        raise InputError("expected a WAV or FLAC file, or samples with their `sample_rate`")
    if isinstance(content, bytes) and content.startswith(NPY_SIGNATURE):
        with reporting_damage(".npy"):
            content = read_npy_array(content)
    elif isinstance(content, bytes):
        content = read_file(content, options)
        content = content.table() if hasattr(content, "table") else content
    if not isinstance(content, Table) and hasattr(content, "columns"):
        content = table_of(content)
    if isinstance(content, Table):
        return Recording.of_table(name, content, rate)
    return Recording.of_array(name, np.asarray(content), rate)
