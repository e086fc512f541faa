"""From a JSON or multipart body to a checked request.

FastAPI's own parsing takes one media type per route and is four times slower on matrices.
"""

from collections.abc import AsyncGenerator, Callable, Container
from functools import partial
from http import HTTPStatus
from pathlib import PurePath
from typing import Any, cast

import fastapi
from anyio import BrokenWorkerProcess, to_process, to_thread
from anyio.lowlevel import checkpoint
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.types import Message

from drcore.errors import InputError, LimitError, as_input_errors
from drcore.tables.readers.formats import parsing_cost
from drcore.tables.waveforms.reading import is_sound_file
from drcore.tables.writing import zip_bytes
from drmap_api.budget import Body, Budget, in_reader_process
from drmap_api.context import gateway_of
from drmap_api.decoding import decode
from drmap_backend.common.schemas import FieldKind, Request

# Up to this, even the most awkward body is read within its budget of time, so a thread will do.
_LIGHT_EFFORT = 128 << 10
_MAX_FIELD_BYTES = 64 << 20
_PIECE_BYTES = 64 << 10
_SMALL_BYTES = 128 << 10
# These fields may be repeated, and their files then make one table.
_SEVERAL_FILES = ("data", "points", "file", "history")


class _InMemoryParser(MultiPartParser):
    spool_max_size = 0  # Files are needed whole in memory, so a detour by disk only costs time.


async def request_of[SomeRequest: Request](
    http: fastapi.Request, request_type: type[SomeRequest]
) -> SomeRequest:
    body = await receive(http, by_file_name=request_type.fields_of(FieldKind.TABLES))
    return await decoded(body, partial(decode, request_type))


async def small_request_of[SomeRequest: Request](
    http: fastapi.Request, request_type: type[SomeRequest]
) -> SomeRequest:
    """For a JSON body without tables. Its nulls count as given, and it may be left out."""
    content = await limited(http, _SMALL_BYTES, "the limit for this call").body()
    with as_input_errors():
        return request_type.model_validate_json(content or b"{}")


async def receive(
    http: fastapi.Request, by_file_name: Container[str] = (), by_position: Container[str] = ()
) -> Body:
    """A form may repeat the given fields. Their parts are then called `field.name`."""
    limit = gateway_of(http).settings.max_body_bytes
    http = limited(http, limit, "DRMAP_MAX_BODY_BYTES")
    media_type = http.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type == "application/json":
        return await http.body()
    if media_type != "multipart/form-data":
        raise HTTPException(
            HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
            f"expected Content-Type application/json or multipart/form-data; got {media_type!r}",
        )
    try:
        form = await _InMemoryParser(
            http.headers, _yielding_to_the_loop(http.stream()), max_part_size=_MAX_FIELD_BYTES
        ).parse()
    except MultiPartException as error:
        raise InputError(f"body: not a valid form: {error.message}") from None
    fields: dict[str, str | bytes] = {}
    files: dict[str, list[tuple[str, bytes]]] = {}
    for name, value in form.multi_items():
        if name in by_file_name and isinstance(value, UploadFile):
            name += f".{PurePath(value.filename or 'embedding').name.split('.')[0]}"
        elif name in by_position:
            name += f".{len(fields)}.{getattr(value, 'filename', None) or ''}"
        if name in _SEVERAL_FILES and name not in fields and isinstance(value, UploadFile):
            files.setdefault(name, []).append(
                (PurePath(value.filename or "").name, _content(value))
            )
        elif name in fields or name in files:
            raise InputError(f"{name}: given twice; expected one value or one file")
        else:
            fields[name] = _content(value) if isinstance(value, UploadFile) else value
    for name, parts in files.items():
        is_alone = len(parts) == 1 and not is_sound_file(parts[0][1])  # A verdict needs its name.
        fields[name] = parts[0][1] if is_alone else await to_thread.run_sync(zip_bytes, parts)
    await form.close()
    return fields


async def _yielding_to_the_loop(chunks: AsyncGenerator[bytes]) -> AsyncGenerator[bytes]:
    """A form is parsed on the event loop, and chunks that have already arrived do not free it."""
    async for chunk in chunks:
        for start in range(0, len(chunk), _PIECE_BYTES):
            yield chunk[start : start + _PIECE_BYTES]
            await checkpoint()


def _content(upload: UploadFile) -> bytes:
    # `read` would copy it. Despite its name, `_file` is documented.
    spooled: Any = upload.file
    return cast(bytes, spooled._file.getvalue())


async def decoded[Decoded](body: Body, read: Callable[[Body, Budget], Decoded]) -> Decoded:
    """`read` on a thread, or for a heavy body in a process of its own."""
    parts = [body] if isinstance(body, bytes) else body.values()
    if sum(parsing_cost(p) if isinstance(p, bytes) else len(p) for p in parts) <= _LIGHT_EFFORT:
        return await to_thread.run_sync(read, body, Budget.of(body))
    try:
        return await to_process.run_sync(in_reader_process, read, body, cancellable=True)
    except BrokenWorkerProcess, MemoryError:
        raise LimitError("reading the body took more memory than the gateway has") from None


def limited(http: fastapi.Request, limit: int, name: str) -> fastapi.Request:
    """FastAPI's own limit answers in plain text, and does not say what the limit is."""
    declared = int(http.headers.get("content-length", 0))
    received = 0

    async def counting() -> Message:
        nonlocal received
        if declared <= limit:
            message = await http.receive()
            received += len(message.get("body", b""))
            if received <= limit:
                return message
        raise LimitError(f"the body is larger than {limit:,} bytes ({name})")

    return fastapi.Request(http.scope, counting)
