"""From columns, whatever they were read from, to a table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from drcore.errors import InputError
from drcore.numerics.arrays import Floats, Numbers
from drcore.parallel import chunk_slices, parallel_map
from drcore.tables.limits import check_cells
from drcore.tables.lists import LONG_LIST, Lists, is_list
from drcore.tables.names import match_names
from drcore.tables.spellings import (
    ID_DIGITS,
    Decimal,
    commonest_unit,
    is_missing,
    is_no_reading,
    parse_number,
)
from drcore.tables.table import Provenance, Table, Text, default_names, quoted_list
from drcore.tables.times import is_time

Scalars = Floats | Text
Column = Scalars | Lists

# What pandas calls a row index as it saves one, and as it reads that file again.
INDEX_NAMES = ("", "Unnamed: 0")
# This many levels are plausible for a category, however few rows each has.
FEW_LEVELS = 12
# Columns are transposed into rows in blocks that fit the processor's cache.
_BLOCK_CELLS = 1 << 17
_MIN_BLOCK_ROWS = 512


def infer_type(text: Text, decimal: Decimal | None = None) -> Scalars:
    """The column as numbers if every word is a number or stands for none, and else unchanged."""
    numbers = []
    for word in text.words:
        number = np.nan if is_no_reading(word) else parse_number(word, decimal)
        if number is None or ID_DIGITS.fullmatch(word):
            return text
        numbers.append(number)
    # With no number among them, `None` and `Bad` are answers, such as that no alarm is on.
    answers = any(word.casefold() == "none" or not is_missing(word) for word in text.words)
    return text if answers and np.isnan(numbers).all() else text.decode(numbers, np.nan)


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
    columns = list(map(_with_lists_parsed, columns))
    columns, units = zip(*(_without_unit(c, origin.decimal) for c in columns), strict=True)
    if any(units):
        pairs = zip(names or default_names(len(units)), units, strict=True)
        origin = replace(origin, units=origin.units | {name: unit for name, unit in pairs if unit})
    return table_of_columns(columns, explicit_names(names), origin)


def with_missing(table: Table, missing: Sequence[str]) -> Table:
    """The table with these words made empty in any letter case, and -9999 in any spelling."""
    words = {word.strip().casefold() for word in missing}
    numbers = [n for word in words if (n := parse_number(word, None)) is not None]

    def without_numbers(values: Floats) -> Floats:
        return np.where(np.isin(values, numbers), np.nan, values)

    def blanked(column: Column) -> Column:
        if isinstance(column, Text):
            kept = ("" if word.casefold() in words else word for word in column.words)
            column = infer_type(strip_words(Text(column.codes, tuple(kept))), table.origin.decimal)
        return without_numbers(column) if isinstance(column, np.ndarray) else column

    if not table.words and not table.lists:
        return replace(table, values=without_numbers(table.values)) if numbers else table
    return table_of_columns(list(map(blanked, columns_of(table))), table.names, table.origin)


def columns_of(table: Table) -> list[Column]:
    return [column_of(table, column) for column in range(len(table.columns))]


def column_of(table: Table, column: int) -> Column:
    if column in table.lists:
        return table.as_lists(column)
    return table.text(column) if column in table.words else table.numbers(column)


def concatenate_tables(tables: Sequence[Table], names: Sequence[str]) -> Table:
    """The rows of tables that have the same columns, in any order. `names` are for messages."""
    if len(tables) == 1:
        return tables[0]
    if not tables:
        raise InputError("expected at least one table")
    first = tables[0]
    parts = []
    units: dict[str, str] = {}
    for table, name in zip(tables, names, strict=True):
        found = match_names(first.columns, table.columns)
        if None in found or len(found) != len(table.columns):
            odd = sorted({*table.columns} ^ {*first.columns})
            raise InputError(f"{name} and {names[0]} differ in the columns {quoted_list(odd)}")
        own = columns_of(table)
        parts.append([own[k or 0] for k in found])
        merge_units(units, table.origin.units, name)
    check_cells(sum(map(len, tables)), len(first.columns))
    starts = np.cumsum([0, *map(len, tables[:-1])]).tolist()
    files = tuple(zip(starts, names, (table.origin for table in tables), strict=True))
    empty_rows = [start + row for start, _, o in files for row in o.empty_rows]
    for end, table in zip(starts[1:], tables, strict=False):
        empty_rows += table.origin.last_empty_rows * [end]
    origin = replace(
        first.origin.without_places(),
        notes=tuple(dict.fromkeys(f"{name}: {n}" for _, name, o in files for n in o.notes))[:20],
        left_out=first.origin.left_out,
        units=units,
        files=files,
        broken={start + row: why for start, _, o in files for row, why in o.broken.items()},
        empty_rows=tuple(sorted(empty_rows)),
    )
    columns = [concatenate_columns(pieces) for pieces in zip(*parts, strict=True)]
    return table_of_columns(columns, first.names, origin)


def concatenate_columns(pieces: Sequence[Column]) -> Column:
    """The result is lists if any piece is."""
    scalars = [piece for piece in pieces if not isinstance(piece, Lists)]
    if len(scalars) == len(pieces):
        return concatenate_scalars(scalars)
    tables = (table_of_columns([piece], None, Provenance()) for piece in pieces)
    return Lists.concatenate([table.as_lists(0) for table in tables])


def concatenate_scalars(pieces: Sequence[Scalars]) -> Scalars:
    """The result is text if any piece is."""
    if len(pieces) == 1:
        return pieces[0]
    if len(arrays := [piece for piece in pieces if not isinstance(piece, Text)]) == len(pieces):
        return np.concatenate(arrays)
    codes = []
    words: list[str] = []
    for piece in pieces:
        text = piece if isinstance(piece, Text) else Table(piece[:, None]).text(0)
        codes.append(text.codes + len(words))
        words += text.words
    return infer_type(strip_words(Text(np.concatenate(codes), tuple(words))))


def merge_units(units: dict[str, str], more: Mapping[str, str], source: str) -> None:
    """Add to `units`. Numbers in different units must not meet in one column."""
    for column, unit in more.items():
        if units.setdefault(column, unit) != unit:
            raise InputError(f"{source} has {column!r} in {unit!r}; expected {units[column]!r}")


def explicit_names(names: Sequence[str] | None) -> tuple[str, ...] | None:
    """The names, or None if they are only the numbers that pandas gives to unnamed columns."""
    return None if names is None or tuple(names) == default_names(len(names)) else tuple(names)


def shuffled_index(numbers: Numbers) -> tuple[int, ...]:
    """A row index, if it says that the rows once had another order."""
    if (numbers[1:] >= numbers[:-1]).all() or not np.isfinite(numbers).all():
        return ()
    return tuple(map(int, numbers.tolist())) if len(np.unique(numbers)) == len(numbers) else ()


def _without_artefacts(
    columns: Sequence[Column], names: Sequence[str], origin: Provenance
) -> tuple[list[Column], list[str], Provenance]:
    """Leave out a row index, and the empty, nameless columns that trailing separators give."""
    names = [name.strip() for name in names]
    kept = [k for k, column in enumerate(columns) if names[k] or not _is_blank(column)] or [0]
    if len(kept) > 1 and names[kept[0]] in INDEX_NAMES:
        if isinstance(first := columns[kept[0]], np.ndarray) and _is_integral(first):
            origin = replace(origin, index=shuffled_index(first))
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


def table_of_columns(
    columns: Sequence[Column], names: tuple[str, ...] | None, origin: Provenance
) -> Table:
    words = {k: column.words for k, column in enumerate(columns) if isinstance(column, Text)}
    lists = {k: column.numbers for k, column in enumerate(columns) if isinstance(column, Lists)}
    arrays = [column if isinstance(column, np.ndarray) else column[0] for column in columns]
    return Table(_column_stack(arrays), names, words, origin, lists)


def _with_lists_parsed(column: Column) -> Column:
    """Text stays if a cell of it is no list, so that an error can show that cell."""
    if not isinstance(column, Text) or not any(is_list(w, LONG_LIST) for w in column.words[:2]):
        return column
    lists = column.as_lists()
    return column if (lists.lengths == 1).any() else lists


def _without_unit(column: Column, decimal: Decimal | None) -> tuple[Column, str]:
    """Many different quantities in one unit become numbers. A few, such as doses, may be levels."""
    if not isinstance(column, Text) or len(column.words) <= FEW_LEVELS:
        return column, ""
    if not (unit := commonest_unit(column.words[:FEW_LEVELS])) or is_time(column.words[0]):
        return column, ""
    bare = Text(column.codes, tuple(word.removesuffix(unit).rstrip() for word in column.words))
    numbers = infer_type(bare, decimal)
    return (column, "") if isinstance(numbers, Text) else (numbers, unit)


def _is_blank(column: Column) -> bool:
    return isinstance(column, np.ndarray) and bool(np.isnan(column).all())


def _is_integral(column: Floats) -> bool:
    return bool(np.all((column == np.rint(column)) | np.isnan(column)))
