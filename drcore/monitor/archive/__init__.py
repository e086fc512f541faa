"""The basemap file: a NumPy .npz archive of plain arrays and one JSON document. Never a pickle.

docs/basemap-file.md gives the schema. This module opens archives and knows their versions, without
loading numba. `basemap_file` reads and writes whole basemaps.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from drcore.errors import FormatError
from drcore.numerics.arrays import Numbers, check_shapes

# The version of the kept part. A change to that part needs a migration.
FORMAT_VERSION = 2
# Raise this with any change to the derived part's members, or to how they are fitted or used. No
# migration is needed: the part is derived again for a file that has another number.
DERIVED_VERSION = 5

File = str | os.PathLike[str] | IO[bytes]


def is_current(file: File) -> bool:
    """Whether loading the file will do without a fit. This reads a few bytes, whatever its size.

    Args:
        file: A path, or a binary file that can seek. It can be loaded afterwards as it is.

    Returns:
        False for format version 1, and for a derived part that is absent or of another version.
        If it is true, `Basemap.load` fits nothing, though it may still find the file damaged.

    Raises:
        FormatError: The file is not a whole, uncompressed archive.
    """
    with open_archive(file) as archive:
        return has_current_derived_part(archive)


def has_current_derived_part(archive: Mapping[str, Numbers]) -> bool:
    """`is_current`, for an open archive."""
    if (version := archive.get("derived/version")) is None:
        return False
    check_shapes(np.int64, (1,), version)
    return bool(version.item() == DERIVED_VERSION)


@contextmanager
def open_archive(source: File) -> Iterator[Mapping[str, Numbers]]:
    """The members, each read when it is asked for. Any error in the block is taken for damage."""
    with ExitStack() as stack:
        if isinstance(source, str | os.PathLike):
            source = stack.enter_context(Path(source).open("rb"))
        try:
            with np.lib.npyio.NpzFile(source, allow_pickle=False) as archive:
                if archive.zip and any(member.compress_type for member in archive.zip.infolist()):
                    raise ValueError("it is compressed")  # And could unpack to any size.
                yield archive
        except FormatError:
            raise
        except Exception as error:  # zipfile and NumPy meet damage with errors of many types.
            raise FormatError(f"this is not a whole drmap basemap file: {error!s:.300}") from error
