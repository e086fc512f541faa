"""Telling a repeat of a call from another call with the same `Idempotency-Key`.

The first call claims the key: it stores its digest, a space, and the id of its job if it has one.
"""

import zlib
from hashlib import sha256

from pydantic_core import to_json

from drcore.numerics.arrays import bytes_of
from drcore.tables.table import Table
from drmap_backend.common.schemas import Request
from drmap_backend.common.sources import tables_of
from drmap_backend.jobs.inputs import files_of, options_of
from drmap_backend.jobs.schemas import Kind

KEY_REUSED = "Idempotency-Key: it was already used for a different call"


def digest_of(kind: Kind, request: Request) -> str:
    digest = sha256(options_of(request))
    for name, value in (tables_of(request) | files_of(request)).items():
        if isinstance(value, Table):
            cells = 0
            for array in value.values, *value.lists.values():
                cells = zlib.crc32(bytes_of(array), cells)
            digest.update(to_json([name, cells, value.names, value.words]))
        elif isinstance(value, bytes):
            digest.update(to_json([name, zlib.crc32(value)]))
        else:
            digest.update(to_json([name, value]))
    return f"{kind} {digest.hexdigest()}"
