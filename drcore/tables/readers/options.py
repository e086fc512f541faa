"""The options for reading a table. Whatever is not given is worked out from it."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated, Literal, TypedDict

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from drcore.tables.durations import Duration
from drcore.tables.spellings import Decimal

Delimiter = Literal[",", ";", "tab", "|", "space"]
TimeUnit = Literal["ms", "s", "min", "h", "d"]
Taper = Literal["hann", "hamming"]
Hertz = Annotated[float, Field(ge=0, le=1e9)]


def _as_texts(words: object) -> object:
    """A single word, or a number, is accepted in place of a list of texts."""
    if words is None:
        return []
    return list(map(str, words if isinstance(words, list | tuple | set) else [words]))


_Texts = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]


class ReadOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    delimiter: Delimiter | None = None
    """For a text file: what separates its cells."""
    decimal: Decimal | None = None
    """For a text file: its decimal mark. The other one then separates thousands."""
    encoding: str | None = None
    """For a text file that is not in UTF-8: its encoding, such as `cp1252` or `utf-16`."""
    header: int | None = Field(None, ge=0)
    """For a text or xlsx file: the line that names the columns, from 1; 0 if there is none."""
    sheet: str | None = None
    """For an xlsx file: the name of the sheet."""
    matrix: str | None = None
    """For .npz: the array of the rows. For .h5ad: a key in `obsm` or `layers`, in place of `X`."""
    missing: _Texts = Field((), max_length=1000)
    """Further spellings of an empty cell, such as `Fault` or `-9999`."""
    day_first: bool | None = None
    """Whether 01/02/2026 is in February, if no other date shows it."""
    pivot: _Texts = Field((), max_length=10)
    """For a long table, with a row for each reading: the column or columns that name the tag."""
    every: Duration | None = None
    """With `pivot`: the step from one row to the next, such as `1min`."""
    max_age: Duration | None = None
    """With `pivot`: how long a reading holds; by default, ten times its tag's usual interval."""
    time_column: _Texts = Field((), max_length=6)
    """With `pivot`: the column of the times, or the columns of their parts from the date on."""
    time_unit: TimeUnit | None = None
    """With `pivot`: the unit of times that are plain numbers; `d` for a spreadsheet's days."""
    value_column: _Texts = Field((), max_length=100)
    """With `pivot`: the column or columns of the readings."""
    sample_rate: Hertz | None = Field(None, gt=0)
    """For samples that are not in a WAV or FLAC file: how many there are to a second."""
    channels: _Texts = Field((), max_length=32)
    """For recordings: the channels to read, by name or counted from 1; by default all."""
    window: Duration | None = None
    """For recordings: how long the stretch of each row is, such as `0.5s`."""
    overlap: float | None = Field(None, ge=0, le=0.95)
    """For recordings: the share of a window that the next one has too."""
    taper: Taper | None = None
    """For recordings: how a window fades in and out; by default `hann`."""
    min_frequency: Hertz | None = None
    """For recordings: where the lowest band starts, in Hz."""
    max_frequency: Hertz | None = Field(None, gt=0)
    """For recordings: where the highest band ends, in Hz; by default at 0.4 of the sample rate."""
    n_bands: int | None = Field(None, ge=1, le=4096)
    """For recordings: the number of bands of the spectrum."""


NO_OPTIONS = ReadOptions()
SPECTRUM_OPTIONS = {"window", "overlap", "taper", "min_frequency", "max_frequency", "n_bands"}
"""Those that decide the columns of a table of spectra, and what their levels mean."""


class ReadKeywords(TypedDict, total=False):
    """`ReadOptions` as keyword arguments."""

    delimiter: Delimiter | None
    decimal: Decimal | None
    encoding: str | None
    header: int | None
    sheet: str | None
    matrix: str | None
    missing: Sequence[str]
    day_first: bool | None
    pivot: str | Sequence[str]
    every: str | float | timedelta | None
    max_age: str | float | timedelta | None
    time_column: str | Sequence[str]
    time_unit: TimeUnit | None
    value_column: str | Sequence[str]
    sample_rate: float | None
    channels: str | int | Sequence[str | int]
    window: str | float | timedelta | None
    overlap: float | None
    taper: Taper | None
    min_frequency: float | None
    max_frequency: float | None
    n_bands: int | None
