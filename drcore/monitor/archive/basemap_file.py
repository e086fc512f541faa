"""Writing a basemap in the current format, and reading one in any."""

import json
import os
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np

from drcore.errors import FormatError
from drcore.monitor.archive import (
    FORMAT_VERSION,
    File,
    derived_part,
    has_current_derived_part,
    kept_part,
    open_archive,
    version_1,
)
from drcore.support.saving import atomic_write

if TYPE_CHECKING:
    from drcore.monitor.basemap import Basemap

_DOCUMENT = "document"


def write_basemap(basemap: Basemap, target: File) -> None:
    """A path is replaced only once the whole file is written."""
    document, arrays = kept_part.to_members(basemap)
    members: dict[str, Any] = {
        _DOCUMENT: np.frombuffer(json.dumps(document.model_dump()).encode(), np.uint8),
        **arrays,
        **derived_part.to_members(basemap.derived),
    }
    with ExitStack() as stack:
        if isinstance(target, str | os.PathLike):
            target = stack.enter_context(atomic_write(target))
        np.savez(target, allow_pickle=False, **members)


def read_basemap(kind: type[Basemap], source: File) -> Basemap:
    """The derived part is fitted again only if `is_current` is false."""
    with open_archive(source) as archive:
        document = json.loads(archive[_DOCUMENT].tobytes())
        arrays = archive
        if (version := document["format_version"]) == 1:
            document, arrays = version_1.migrate(document, archive)
        elif version != FORMAT_VERSION:
            raise FormatError(
                f"the basemap has format version {version!r:.40}, and this release of drmap "
                f"reads versions 1 to {FORMAT_VERSION}; upgrade drmap"
            )
        derived = derived_part.from_members(archive) if has_current_derived_part(archive) else None
        return kept_part.from_members(kind, document, arrays, derived)
