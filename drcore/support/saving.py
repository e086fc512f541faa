"""Writing a file so that a failure leaves an older one at its path intact."""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING

from drcore.errors import DrmapError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# For the user, a quota or a limit on a file's size comes to the same as a full disk.
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_DOTS_PER_INCH = 150


@contextmanager
def writing_to(place: str) -> Iterator[None]:
    """Turn the system's errors into one that names the place and the cause."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        if error.errno in _NO_ROOM:
            cause = f"the disk is full ({cause})"
        raise DrmapError(f"cannot write to {place}: {cause}") from error


@contextmanager
def atomic_write(target: str | os.PathLike[str], *, private: bool = False) -> Iterator[IO[bytes]]:
    """Write to a temporary file, which replaces `target` only if the block succeeds.

    The new file keeps the older one's permissions. With `private`, only its owner can read it.
    """
    path = Path(target)
    if path.exists() and not path.is_file():  # A pipe or a device, such as /dev/stdout.
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    with TemporaryDirectory(dir=path.parent) as folder:
        with (draft := Path(folder, "draft")).open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())  # Else a power cut could leave the new name with no content.
        if private:
            draft.chmod(0o600)
        else:
            with suppress(FileNotFoundError):
                shutil.copymode(path, draft)
        draft.replace(path)


def save_text(target: Path, chunks: Iterable[str]) -> None:
    """Write the text atomically, in UTF-8."""
    with atomic_write(target) as file:
        file.writelines(chunk.encode() for chunk in chunks)


def save_figure(target: Path, figure: Figure) -> None:
    """Write the figure atomically, in the format that the path's suffix names."""
    with atomic_write(target) as file:
        figure.savefig(file, format=target.suffix[1:], dpi=_DOTS_PER_INCH)
