"""The options for reading a file. Whatever is not given is worked out from the file."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypedDict

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from drcore.tables.spellings import Decimal

Delimiter = Literal[",", ";", "tab", "|", "space"]


def _as_texts(words: object) -> object:
    """A single spelling, or a number, is accepted in place of a list of texts."""
    return list(map(str, words if isinstance(words, list | tuple | set) else [words]))


class ReadOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    delimiter: Delimiter | None = None
    """For a text file: what separates its cells."""
    decimal: Decimal | None = None
    """For a text file: its decimal mark. The other one then separates thousands."""
    encoding: str | None = None
    """For a text file that is not in UTF-8, UTF-16 or Windows-1252: its encoding."""
    header: int | None = Field(None, ge=0)
    """For a text or xlsx file: the line that names the columns, from 1; 0 if there is none."""
    sheet: str | None = None
    """For an xlsx file: the name of the sheet."""
    missing: Annotated[tuple[str, ...], BeforeValidator(_as_texts)] = ()
    """For a text or xlsx file: further spellings of an empty cell, such as `Bad` or `-9999`."""


class ReadKeywords(TypedDict, total=False):
    """`ReadOptions` as keyword arguments."""

    delimiter: Delimiter | None
    decimal: Decimal | None
    encoding: str | None
    header: int | None
    sheet: str | None
    missing: Sequence[str]
