"""The one entry point for reading: from files or rows, and the user's options, to one table."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Unpack

from drcore.errors import InputError, UnsettledError, as_input_errors, prefix_errors
from drcore.numerics.arrays import Numbers
from drcore.support.signatures import with_options
from drcore.tables.annotated import AnnotatedMatrix, as_annotated
from drcore.tables.assembly import concatenate_tables, with_missing
from drcore.tables.limits import check_budget, check_cells
from drcore.tables.matrices import Matrix, as_table, table_of
from drcore.tables.names import FILE_TAG
from drcore.tables.readers.damage import reporting_damage
from drcore.tables.readers.formats import decompress, read_file, unpacked
from drcore.tables.readers.json_text import is_json, read_json_value
from drcore.tables.readers.layout import NoRowsError
from drcore.tables.readers.npy import NPY_SIGNATURE, read_npy_array
from drcore.tables.readers.options import NO_OPTIONS, SPECTRUM_OPTIONS, ReadKeywords, ReadOptions
from drcore.tables.table import Provenance, Table, quoted_list
from drcore.tables.vectors import keyed_vector
from drcore.tables.waveforms.reading import is_recording, read_recordings

if TYPE_CHECKING:
    from drcore.tables.readers.cells import Cells
    from drcore.tables.readers.long_format import Series

File = bytes | str | os.PathLike[str] | BinaryIO
Source = File | Sequence[File] | Matrix

_NOTHING_SAID = Provenance()
_PIVOT_OPTIONS = ("every", "time_column", "time_unit", "value_column")


@with_options(ReadOptions)
def read_table(source: Source, field: str | None = None, **options: Unpack[ReadKeywords]) -> Table:
    r"""Read a table from CSV, TSV, JSON, Parquet, xlsx, .npy, .npz or .h5ad, gzipped or not.

    Most files need no option: whatever is None is worked out from the file's content. Sound is
    read as by `read_waveform`.

    Args:
        source: A path, the file's bytes, or an open file. A list of them, or a zip archive, makes
            one table. A data frame or rows are taken too, for `missing` and `pivot`.
        field: What errors call the file. The default is its path, or else "file".

    Returns:
        The table, which every function that takes data accepts. Its `origin.notes` say what
        was skipped or guessed.

    Raises:
        InputError: The file is no table, is damaged or too large, or is ambiguous. In the last
            case the message names the option that settles it.

    Example:
        >>> table = read_table(b"mode;flow\nidle;1,5\nrun;20,25\n")
        >>> table.columns
        ('mode', 'flow')
        >>> table.row(1)
        ['run', 20.25]
    """
    with as_input_errors():
        checked = ReadOptions.model_validate(options)
    return read_source(source, field, checked)


@with_options(ReadOptions)
def read_waveform(source: Source, **options: Unpack[ReadKeywords]) -> Table:
    """Read recordings of sound or vibration as a table of spectra, with a row for each window.

    Args:
        source: WAV or FLAC files, or with `sample_rate` CSV or .npy files or arrays of samples: one
            or a list, each as `read_table` takes it.

    Returns:
        The columns `file`, `time` and `sensor`, and then the levels in dB. A basemap that is fitted
        on it reads added recordings in the same way.

    Raises:
        InputError: A recording is damaged, has no known rate, or does not suit the options.

    Example:
        >>> import numpy as np
        >>> noise = np.random.default_rng(0).normal(size=48_000)
        >>> read_waveform(noise, sample_rate=12_000).columns[:4]
        ('file', 'time', 'sensor', '9 to 44 Hz')
    """
    with as_input_errors():
        checked = ReadOptions.model_validate(options)
    return read_recordings(_recorded(source), checked, NO_OPTIONS)


def read_source(
    source: Any, field: str | None, options: ReadOptions, like: Provenance = _NOTHING_SAID
) -> Table:
    """As `read_table`. Where the source leaves a question open, `like`'s options answer it."""
    found = read_annotated(source, field, options, like)
    if isinstance(found, Table):
        return found
    with prefix_errors(_name_of(source, field)):
        return with_options_applied(table_of(found), options, like)


def read_annotated(
    source: Any, field: str | None, options: ReadOptions, like: Provenance = _NOTHING_SAID
) -> Table | AnnotatedMatrix:
    """As `read_source`, but a sparse matrix stays sparse, and named arrays stay with theirs."""
    files = source if isinstance(source, list | tuple) else [source]
    if are_files := bool(files) and all(map(_is_file, files)):
        source = files = _with_contents(files)
    if is_recording(source, options, like.options):
        with prefix_errors(field) if field else nullcontext():  # Errors name their recording.
            return read_recordings(_recorded(source), options, like.options)
    if not are_files:
        if options.matrix and (annotated := as_annotated(source)):
            source = replace(annotated, key=options.matrix)
        table = as_table(source, field := field or "data")
        with prefix_errors(field):
            return with_options_applied(table, options, like)
    with prefix_errors(_name_of(source, field)):
        return _settled(partial(_read_files, list(files), like=like), options, like)


def _recorded(source: Any) -> list[Any]:
    """A list of files or of arrays is several recordings, and anything else is one."""
    parts = source if isinstance(source, list | tuple) else []
    is_several = bool(parts) and (_is_file(parts[0]) or bool(getattr(parts[0], "shape", ())))
    return _with_contents(parts if is_several else [source])


def _with_contents(files: Sequence[Any]) -> list[Any]:
    """An open file is read only once, however many attempts it takes."""
    return [_content_of(file) if hasattr(type(file), "read") else file for file in files]


def _name_of(source: Any, field: str | None) -> str:
    files = source if isinstance(source, list | tuple) else [source]
    is_one_path = len(files) == 1 and isinstance(files[0], str | os.PathLike)
    return field or (os.fspath(files[0]) if is_one_path else "file")


def with_options_applied(table: Table, options: ReadOptions, like: Provenance) -> Table:
    """Apply those options that do not depend on a file. To do so twice changes nothing."""
    if options is NO_OPTIONS:
        return table
    earlier = table.origin.options
    if options.pivot and not earlier.pivot:
        table.check_well_formed("pivot")
        table = _settled(lambda chosen: _pivoted([("", table)], chosen, like), options, like)
    elif not earlier.pivot and (stray := [n for n in _PIVOT_OPTIONS if getattr(options, n)]):
        raise InputError(f"{stray[0]}: expected `pivot` with it, to name the column of the tags")
    if not earlier.window and (stray := sorted(n for n in SPECTRUM_OPTIONS if getattr(options, n))):
        raise InputError(f"{stray[0]}: expected a WAV or FLAC file with it, or a `sample_rate`")
    if options.missing:
        table = with_missing(table, options.missing)
    missing = tuple(dict.fromkeys(earlier.missing + options.missing))
    said = options.model_dump(exclude_defaults=True, exclude=SPECTRUM_OPTIONS)
    merged = table.origin.options.model_copy(update=said | {"missing": missing})
    return replace(table, origin=replace(table.origin, options=merged))


def read_vector(
    content: bytes, field: str, n_rows: int, like: Provenance = _NOTHING_SAID
) -> Numbers | Table:
    """Read a file with a value for each of `n_rows` rows. With ids or an index, it is a table."""
    with prefix_errors(field):
        content = decompress(content)
        if content.startswith(NPY_SIGNATURE):
            with reporting_damage(".npy"):
                values: object = read_npy_array(content)
        elif is_json(content):
            values = read_json_value(content.removeprefix(b"\xef\xbb\xbf"))
        else:
            values = _read_column(content, n_rows, like)
    return keyed_vector(values, field)


def _is_file(source: object) -> bool:
    return isinstance(source, bytes | str | os.PathLike) or hasattr(type(source), "read")


def _content_of(file: Any) -> bytes:
    content: bytes | str = file.read()
    return content.encode() if isinstance(content, str) else content


def _settled[Read](
    read: Callable[[ReadOptions], Read], options: ReadOptions, like: Provenance
) -> Read:
    try:
        return read(options)
    except UnsettledError as error:
        answer = getattr(like.options, error.option)
        if answer is None or getattr(options, error.option) is not None:
            raise
        return _settled(read, options.model_copy(update={error.option: answer}), like)


def _read_files(
    files: list[Any], options: ReadOptions, like: Provenance
) -> Table | AnnotatedMatrix:
    empty: list[str] = []
    parts = _parts(files, options, empty)
    if options.pivot:
        table = _pivoted(parts, options, like)
    else:
        names = []
        tables = []
        for name, part in parts:
            if isinstance(part, AnnotatedMatrix):
                if not name and not options.missing:  # It is the only file.
                    return part
                part = table_of(part)
            names.append(name)
            tables.append(part if isinstance(part, Table) else part.table())
            check_cells(sum(map(len, tables)), len(tables[0].columns))
        table = concatenate_tables(tables, names)
    if empty:
        table = replace(table, origin=table.origin.with_note(f"{quoted_list(empty)} had no rows"))
    return with_options_applied(table, options, like)


def _parts(
    files: list[Any], options: ReadOptions, empty: list[str]
) -> Iterator[tuple[str, Table | Cells | AnnotatedMatrix]]:
    """One file at a time, so that the bytes of many are never held at once.

    The names of those without rows go to `empty`, as of a day on which the plant stood still.
    """
    failure: NoRowsError | None = None
    has_rows = False
    for number, file in enumerate(files, 1):
        is_path = not isinstance(file, bytes)
        own = "" if len(files) == 1 else Path(file).name if is_path else f"file {number}"
        members = unpacked(Path(file).read_bytes() if is_path else file)
        for member, content in members:
            name = member or own
            try:
                with prefix_errors(name) if name else nullcontext():
                    part = read_file(content, options)
            except NoRowsError as error:
                failure = error
                empty.append(name)
                continue
            has_rows = True
            if not member:  # It is no archive, so its bytes can go before its cells are worked on.
                members.close()
                del content
            yield name, part
    if failure and not has_rows:
        raise failure


def _pivoted(
    parts: Iterator[tuple[str, Table | Cells | AnnotatedMatrix]] | list[tuple[str, Table]],
    options: ReadOptions,
    like: Provenance,
) -> Table:
    # Arrow is slow to import.
    from drcore.tables.readers.cells import Cells
    from drcore.tables.readers.long_format import series_in
    from drcore.tables.readers.pivot import pivot

    series: list[Series] = []
    origins = []
    for name, part in parts:
        part = table_of(part) if isinstance(part, AnnotatedMatrix) else part
        if isinstance(part, Table) and part.origin.options.pivot:
            return part
        cells = Cells.of(part) if isinstance(part, Table) else part
        if FILE_TAG in options.pivot and FILE_TAG not in (cells.names or ()):
            cells = cells.with_constant(FILE_TAG, Path(name.removesuffix(".gz")).stem)
        origins.append(cells.origin)
        with prefix_errors(name) if name else nullcontext():
            series += series_in(cells, options)
        check_budget(sum(2 * one.seconds.nbytes for one in series))
        del cells, part  # They take as much memory as the rows that are made below.
    notes = tuple(dict.fromkeys(note for origin in origins for note in origin.notes))
    return pivot(series, options, replace(origins[0], notes=notes), like.ages)


def _read_column(content: bytes, n_rows: int, like: Provenance) -> Table:
    """A column of text cannot show whether its first line is a header, but the row count can."""

    def read(header: int) -> Table:
        found = _settled(
            partial(_read_files, [content], like=like), ReadOptions(header=header), like
        )
        table = found if isinstance(found, Table) else table_of(found)
        return table if len(table) == n_rows else table.with_empty_rows()

    table = read(0)
    if table.names:  # Only a format that names its columns itself, such as Parquet, has any here.
        return table
    if n_rows + 1 in (len(table), len(table) - len(table.origin.restored_rows)):
        first, *rest = table.cells(table.values.shape[1] - 1)
        if first in (0, "0") or first not in rest:  # pandas writes "0" as a header.
            return read(1)
    return table
