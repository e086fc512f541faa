"""Reading a zip archive's members within the sizes that it declares, which the limits go by."""

from copy import copy
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from drcore.errors import InputError


def read_member(archive: ZipFile, entry: str | ZipInfo) -> bytes:
    """`ZipFile.read` would unpack all that is there, and only then cut it to its declared size."""
    declared = archive.getinfo(entry) if isinstance(entry, str) else entry
    name = declared.filename
    # Python unpacks the other methods a whole block at a time, however large that turns out to be.
    if declared.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise InputError(f"{name!r:.80} is not packed with Deflate; pack it as an ordinary zip")
    longer = copy(declared)
    longer.file_size += 1
    with archive.open(longer) as member:
        content = member.read(longer.file_size)
    if len(content) > declared.file_size:
        raise BadZipFile(f"{name!r:.80} is larger than it declares")
    return content
