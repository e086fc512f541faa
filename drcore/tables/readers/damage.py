"""One message for a damaged file, whichever library met the damage."""

from collections.abc import Iterator
from contextlib import contextmanager

from drcore.errors import DrmapError, InputError


@contextmanager
def reporting_damage(format_name: str) -> Iterator[None]:
    try:
        yield
    except DrmapError, ImportError, MemoryError:
        raise
    except Exception as error:  # These formats' libraries meet damage with errors of many types.
        raise InputError(f"not a whole {format_name} file ({error!s:.200})") from error
