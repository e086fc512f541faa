"""From columns, whatever they were read from, to a table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from drcore.errors import InputError
from drcore.numerics.arrays import Floats
from drcore.parallel import chunk_slices, parallel_map
from drcore.tables.limits import check_cells
from drcore.tables.names import match_names
from drcore.tables.spellings import ID_DIGITS, Decimal, is_missing, parse_number
from drcore.tables.table import Provenance, Table, Text, default_names, quoted_list

Column = Floats | Text

# What pandas calls a row index as it saves one, and as it reads that file again.
INDEX_NAMES = ("", "Unnamed: 0")
# Columns are transposed into rows in blocks that fit the processor's cache.
_BLOCK_CELLS = 1 << 17
_MIN_BLOCK_ROWS = 512


def infer_type(text: Text, decimal: Decimal | None = None) -> Column:
    """The column as numbers if every word is a number or a missing value, and else unchanged."""
    numbers = []
    for word in text.words:
        number = np.nan if is_missing(word) else parse_number(word, decimal)
        if number is None or ID_DIGITS.fullmatch(word):
            return text
        numbers.append(number)
    # A column that only says "None" is not empty: it gives an answer, such as that no alarm is on.
    only_none = [word.casefold() for word in text.words] == ["none"]
    return text if only_none else text.decode(numbers, np.nan)


def strip_words(text: Text) -> Text:
    """Strip the padding. Words that are then equal are merged, and blank ones become empty."""
    words = [word.strip() for word in text.words]
    codes = {word: code for code, word in enumerate(dict.fromkeys(filter(None, words)))}
    return Text(text.decode([codes.get(word, np.nan) for word in words], np.nan), tuple(codes))


def assemble(columns: Sequence[Column], names: Sequence[str] | None, origin: Provenance) -> Table:
    """A table of the columns, with distinct names, and without those that only saving added."""
    if names is not None:
        columns, names, origin = _without_artefacts(columns, names, origin)
        names, origin = _with_distinct_names(names, origin)
    words = {k: column.words for k, column in enumerate(columns) if isinstance(column, Text)}
    arrays = [column.codes if isinstance(column, Text) else column for column in columns]
    return Table(_column_stack(arrays), explicit_names(names), words, origin)


def concatenate_tables(tables: Sequence[Table]) -> Table:
    """The rows of tables that have the same columns, in any order."""
    if len(tables) == 1:
        return tables[0]
    if not tables:
        raise InputError("expected at least one table")
    first = tables[0]
    matches = [match_names(first.columns, table.columns) for table in tables]
    for table, found in zip(tables, matches, strict=True):
        if None in found or len(found) != len(table.columns):
            raise InputError(
                f"the columns {quoted_list(table.columns)} differ from {quoted_list(first.columns)}"
            )
    check_cells(sum(map(len, tables)), len(first.columns))
    columns = [
        _concatenate_column(tables, [source or 0 for source in sources])
        for sources in zip(*matches, strict=True)
    ]
    origin = Provenance(decimal=first.origin.decimal, left_out=first.origin.left_out)
    return replace(assemble(columns, first.names, origin), origin=origin)


def explicit_names(names: Sequence[str] | None) -> tuple[str, ...] | None:
    """The names, or None if they are only the numbers that pandas gives to unnamed columns."""
    return None if names is None or tuple(names) == default_names(len(names)) else tuple(names)


def _without_artefacts(
    columns: Sequence[Column], names: Sequence[str], origin: Provenance
) -> tuple[list[Column], list[str], Provenance]:
    """Leave out a row index, and the empty, nameless columns that trailing separators give."""
    names = [name.strip() for name in names]
    kept = [k for k, column in enumerate(columns) if names[k] or not _is_blank(column)] or [0]
    if len(kept) > 1 and names[kept[0]] in INDEX_NAMES:
        if _is_integral(columns[kept[0]]):
            origin = origin.with_note("the first column has no name, and was taken for an index")
            del kept[0]
        else:
            names[kept[0]] = "index"
    origin = replace(origin, left_out=tuple(sorted({*range(len(columns))} - {*kept})))
    return [columns[k] for k in kept], [names[k] or str(n) for n, k in enumerate(kept)], origin


def _with_distinct_names(names: list[str], origin: Provenance) -> tuple[list[str], Provenance]:
    """A second `flow` becomes `flow (2)`, or gets the next number if a column has that name."""
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if not repeated:
        return names, origin
    taken = set(names)
    uses = Counter[str]()
    distinct = []
    for name in names:
        uses[name] += 1
        while uses[name] > 1 and f"{name} ({uses[name]})" in taken:
            uses[name] += 1
        distinct.append(name if uses[name] == 1 else f"{name} ({uses[name]})")
    note = f"the names {quoted_list(repeated)} repeat, and were numbered"
    return distinct, origin.with_note(note)


def _column_stack(arrays: list[Floats]) -> Floats:
    """As `np.column_stack`, but in blocks and on all threads."""
    values = np.empty((len(arrays[0]), len(arrays)))

    def fill(rows: slice) -> None:
        values[rows] = np.array([array[rows] for array in arrays]).T

    parallel_map(fill, chunk_slices(len(values), max(_MIN_BLOCK_ROWS, _BLOCK_CELLS // len(arrays))))
    return values


def _concatenate_column(tables: Sequence[Table], sources: Sequence[int]) -> Column:
    """One column of each table, joined. The result is text if any of them is."""
    parts = list(zip(tables, sources, strict=True))
    if not any(source in table.words for table, source in parts):
        return np.concatenate([table.numbers(source) for table, source in parts])
    codes = []
    words: list[str] = []
    for table, source in parts:
        text = table.text(source)
        codes.append(text.codes + len(words))
        words += text.words
    return strip_words(Text(np.concatenate(codes), tuple(words)))


def _is_blank(column: Column) -> bool:
    return not isinstance(column, Text) and bool(np.isnan(column).all())


def _is_integral(column: Column) -> bool:
    if isinstance(column, Text):
        return False
    return bool(np.all((column == np.rint(column)) | np.isnan(column)))
