"""Points from standard input, in pieces as they come."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from drcore.errors import DrmapError, InputError
from drcore.monitor.results import RowError
from drcore.preprocessing.options import MEASURED_ROLES
from drcore.support.progress import no_progress
from drcore.tables.names import match_names
from drcore.tables.readers.delimiters import CHARACTERS
from drcore.tables.readers.options import Delimiter
from drcore.tables.spellings import is_number
from drcore.tables.table import quoted_list
from drmap.cli.engines import Local, Remote
from drmap_backend.points.schemas import AddplotReply

_READ = 1 << 18
# Rows are numbered over the whole input, so the place within one piece would mislead.
_PLACE = re.compile(r"^(points: )?(line|row) \d+,? ")


def replies_to(
    source: io.BufferedReader,
    engine: Local | Remote,
    roles: Mapping[str, str],
    options: dict[str, Any],
) -> Iterator[AddplotReply]:
    for content, n_lines, read_options in _pieces(source, roles, options):
        for reply in _replies(engine, content, n_lines, read_options):
            for row, result in enumerate(reply.results):
                if n_lines and isinstance(result, RowError):
                    reply.results[row] = RowError(_PLACE.sub("", result.error))
            yield reply


def _replies(
    engine: Local | Remote, content: bytes, n_lines: int, read_options: dict[str, Any]
) -> list[AddplotReply]:
    try:
        return [engine.addplot(content, read_options, no_progress)]
    except DrmapError as error:
        if not n_lines or error.code != InputError.code:
            raise
        if n_lines == 1:
            return [AddplotReply([RowError(str(error))], [])]
    lines = content.splitlines()  # One line must not take its neighbours with it.
    alone = (b"\n".join([*lines[:-n_lines], line]) for line in lines[-n_lines:])
    return [reply for line in alone for reply in _replies(engine, line, 1, read_options)]


def _pieces(
    source: io.BufferedReader, roles: Mapping[str, str], options: dict[str, Any]
) -> Iterator[tuple[bytes, int, dict[str, Any]]]:
    """A small file for the lines that have arrived, their number, and the options to read it."""
    start = source.peek(8)[:8]
    if (
        source.seekable()
        or b"\0" in start
        or start.startswith((b"[", b"PAR1", b"\x93NUMPY", b"RIFF"))
    ):
        if content := source.read():  # It is all there, or makes no sense before it is.
            yield content, 0, options
        return
    batches = _batches(source)
    first = list[bytes]()
    titles = max(options.get("header", 1) - 1, 0)
    while not any(map(bytes.strip, first[titles:])) and (more := next(batches, None)):
        first += more
    if not (first := [line for line in first[titles:] if line.strip()]):
        return
    header = b""
    if first[0].strip() == b"{":
        raise InputError("points: expected one JSON record to a line")
    if not first[0].lstrip().startswith(b"{"):
        delimiter = _header_delimiter(
            first[0].decode(options.get("encoding", "utf-8-sig"), "replace"), roles
        )
        named = bool(options.get("header", delimiter))
        header = first.pop(0) + b"\n" if named else b""
        options = {"delimiter": delimiter, **options, "header": int(named)}
    for lines in chain([first], batches):
        if lines := [line for line in lines if line.strip()]:
            yield header + b"\n".join(lines) + b"\n", len(lines), options


def _batches(source: io.BufferedReader) -> Iterator[list[bytes]]:
    rest = b""
    while arrived := source.read1(_READ):
        whole, _, rest = (rest + arrived).rpartition(b"\n")
        if lines := whole.splitlines():
            yield lines
    if rest.strip():
        yield rest.splitlines()


def _header_delimiter(line: str, roles: Mapping[str, str]) -> Delimiter | None:
    """None if the line does not name the basemap's columns."""
    needed = tuple(name for name, role in roles.items() if role in MEASURED_ROLES)
    splits = {d: next(csv.reader([line], delimiter=mark)) for d, mark in CHARACTERS.items()}
    absent = {
        delimiter: [
            n for n, k in zip(needed, match_names(needed, tuple(cells)), strict=True) if k is None
        ]
        for delimiter, cells in splits.items()
    }
    best = min(absent, key=lambda delimiter: len(absent[delimiter]))
    if not absent[best]:
        return best
    wordy = not any(is_number(cell.strip()) for cells in splits.values() for cell in cells)
    if "vector" in roles.values():  # It may come spread over columns of other names.
        return max(splits, key=lambda delimiter: len(splits[delimiter])) if wordy else None
    if wordy or not all(map(is_number, set(needed) - set(absent[best]))):
        raise InputError(f"points: the basemap's columns {quoted_list(absent[best])} are absent")
    return None
