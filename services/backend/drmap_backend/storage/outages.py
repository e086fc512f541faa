"""What an error of Redis means for the caller."""

import os
import re
import shutil
import ssl
from contextlib import suppress

from redis import exceptions

from drmap_backend.common.problems import UnavailableError

# How Redis quotes the system when a write finds no room. A short write comes without a reason.
NO_ROOM = re.compile("No space left|quota exceeded|File too large|Short write", re.IGNORECASE)
REDIS_FOLDER_VARIABLE = "_DRMAP_REDIS_FOLDER"
"""Where Redis keeps its data, if that is on this machine."""
# Redis takes back the write that did not fit, so a full disk can show that much room.
_LEAST_ROOM_BYTES = 16 << 20


def is_transient(error: BaseException) -> bool:
    """Whether Redis is away or busy with its own trouble, as opposed to refusing this client."""
    if isinstance(error, exceptions.AuthenticationError) or _has_bad_certificate(error):
        return False
    away = exceptions.ConnectionError | exceptions.TimeoutError | exceptions.MasterDownError
    return isinstance(error, away) or _cannot_save(error) or str(error).startswith("BUSY ")


def unavailable(error: BaseException) -> UnavailableError:
    if isinstance(error, exceptions.AuthenticationError):
        cause = "Redis refused the login; check the user name and the password in the Redis URL"
    elif isinstance(error, exceptions.OutOfMemoryError):
        cause = "Redis is full; delete something or raise its maxmemory"
    elif NO_ROOM.search(str(error)):
        cause = f"Redis's disk is full: {error}"
    elif _cannot_save(error):
        cause = f"Redis cannot write to its disk, which may be full: {error}"
    elif is_transient(error) and _disk_is_full():
        cause = "Redis has stopped because the disk of the data folder is full"
    elif is_transient(error):
        cause = f"Redis does not answer: {error}"
    else:
        cause = f"Redis cannot take this call: {error}"
    return UnavailableError(cause)


def _disk_is_full() -> bool:
    """A Redis that syncs every write exits when one fails, and tells its clients nothing."""
    with suppress(KeyError, OSError):
        return shutil.disk_usage(os.environ[REDIS_FOLDER_VARIABLE]).free < _LEAST_ROOM_BYTES
    return False


def _cannot_save(error: BaseException) -> bool:
    return isinstance(error, exceptions.ResponseError) and "MISCONF" in str(error)


def _has_bad_certificate(error: BaseException) -> bool:
    return isinstance(error.__context__, ssl.SSLCertVerificationError)
