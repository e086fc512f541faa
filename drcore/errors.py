"""The errors that drcore raises.

DrmapError
├── InputError                  the caller can fix it
│   ├── LimitError              the input is past a stated limit
│   ├── FormatError             a basemap file cannot be opened
│   └── MethodUnavailableError  the method is not installed or not set up
└── MethodError                 a method ran, and gave no map
"""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError


class DrmapError(Exception):
    """The root of drmap's errors. `code` is a stable name for programs to act on."""

    code = "error"


class InputError(DrmapError, ValueError):
    code = "invalid_input"


class LimitError(InputError):
    code = "limit_exceeded"


class FormatError(InputError):
    code = "invalid_basemap_file"


class MethodUnavailableError(InputError):
    code = "method_unavailable"


class MethodError(DrmapError):
    code = "method_failed"


@contextmanager
def as_input_errors(*prefix: str) -> Iterator[None]:
    """Turn pydantic's errors into one InputError that names each field, below `prefix`."""
    try:
        yield
    except ValidationError as error:
        faults = [
            ".".join(map(str, (*prefix, *fault["loc"]))) + f": {fault['msg']}"
            for fault in error.errors()[:5]
        ]
        raise InputError("; ".join(faults)) from None


@contextmanager
def prefix_errors(field: str) -> Iterator[None]:
    """Put the input's name in front of what is wrong with it."""
    try:
        yield
    except InputError as error:
        error.args = (f"{field}: {error}",)
        raise
