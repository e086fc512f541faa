"""The basemap file: a NumPy .npz archive of plain arrays and one JSON document. Never a pickle.

The document holds the format version and a tree of fields, in which `{"$array": name}` stands
for a member of the archive.
"""

import dataclasses
import json
from collections.abc import Hashable
from functools import cache
from types import GenericAlias
from typing import IO, Any, TypeVar, cast

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from drcore.errors import FormatError
from drcore.numerics.arrays import Numbers

FORMAT_VERSION = 1
_DOCUMENT = "document"

Stored = TypeVar("Stored")


def write_archive(stored: object, file: IO[bytes]) -> None:
    """Write a tree of dataclasses and named tuples whose leaves are JSON values and arrays."""
    arrays: dict[str, Any] = {}

    def encode(value: Any) -> object:
        if isinstance(value, np.ndarray):
            arrays[name := str(len(arrays))] = value
            return {"$array": name}
        if dataclasses.is_dataclass(value):
            return {f.name: encode(getattr(value, f.name)) for f in dataclasses.fields(value)}
        if hasattr(value, "_asdict"):
            return {name: encode(part) for name, part in value._asdict().items()}
        if isinstance(value, tuple) and value and dataclasses.is_dataclass(value[0]):
            return list(map(encode, value))
        return value

    document = json.dumps({"format_version": FORMAT_VERSION, "fields": encode(stored)})
    arrays[_DOCUMENT] = np.frombuffer(document.encode(), np.uint8)
    np.savez(file, allow_pickle=False, **arrays)


def read_archive(kind: type[Stored], file: IO[bytes]) -> Stored:
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            if archive.zip and any(member.compress_type for member in archive.zip.infolist()):
                raise ValueError("it is compressed")  # And could unpack to any size.
            text = archive[_DOCUMENT].tobytes()
            if (version := json.loads(text)["format_version"]) != FORMAT_VERSION:
                raise FormatError(
                    f"the basemap has format version {version!r}, and this release of drmap "
                    f"reads version {FORMAT_VERSION}; upgrade drmap"
                )

            member = cache(archive.__getitem__)  # However often it is named, it is read once.

            def decode(node: dict[str, Any]) -> dict[str, Any] | Numbers:
                # Users' names are keys only of weights, whose values are numbers and never text.
                name = node.get("$array")
                return member(name) if isinstance(name, str) else node

            fields = json.loads(text, object_hook=decode)["fields"]
        stored: Stored = _adapter(cast(Hashable, kind)).validate_python([fields])[0]
    except FormatError:
        raise
    except Exception as error:  # zipfile and NumPy meet damage with errors of many types.
        raise FormatError(f"this is not a whole drmap basemap file: {error!s:.300}") from error
    return stored


@cache
def _adapter(kind: Hashable) -> TypeAdapter[Any]:
    # pydantic takes settings for a list of dataclasses, but not for a bare one.
    listed: Any = GenericAlias(list, kind)
    config = ConfigDict(arbitrary_types_allowed=True, hide_input_in_errors=True)
    return TypeAdapter(listed, config=config)
