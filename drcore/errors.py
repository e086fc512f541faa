"""The errors that drcore raises.

DrmapError
├── InputError                  the caller can fix it
│   ├── LimitError              the input is past a stated limit
│   ├── UnsettledError          a file needs a reading option
│   ├── FormatError             a basemap file cannot be opened
│   └── MethodUnavailableError  the method is not installed or not set up
└── MethodError                 a method ran, and gave no map
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

_MAX_FAULTS_SHOWN = 5


class DrmapError(Exception):
    """The base class of all errors that drmap raises."""

    code = "error"
    """A stable name for the kind of error, which programs can act on. The HTTP API uses it too."""


class InputError(DrmapError, ValueError):
    """The data or an option is wrong. The message names the input and what was expected."""

    code = "invalid_input"


class LimitError(InputError):
    """The input is larger than a documented limit allows."""

    code = "limit_exceeded"


class UnsettledError(InputError):
    """A file can be read in more than one way. The message names the option that says which."""

    def __init__(self, message: str, option: str = "") -> None:
        super().__init__(message)
        self.option = option


class FormatError(InputError):
    """A file is no basemap, is damaged, or has a format version that this release cannot read."""

    code = "invalid_basemap_file"


class MethodUnavailableError(InputError):
    """The method needs a package that is not installed, or a setting that is not made."""

    code = "method_unavailable"


class MethodError(DrmapError):
    """A method ran on valid input, but failed or returned no usable map."""

    code = "method_failed"


@contextmanager
def as_input_errors(*prefix: str) -> Iterator[None]:
    """Turn pydantic's errors into one InputError that names each field, below `prefix`."""
    try:
        yield
    except ValidationError as error:
        faults = [
            ": ".join(filter(None, [".".join(map(str, (*prefix, *fault["loc"]))), fault["msg"]]))
            for fault in error.errors()[:_MAX_FAULTS_SHOWN]
        ]
        raise InputError("; ".join(faults)) from None


@contextmanager
def prefix_errors(field: str) -> Iterator[None]:
    """Put the name of an input in front of the message of any InputError."""
    try:
        yield
    except InputError as error:
        error.args = (f"{field}: {error}",)
        raise
