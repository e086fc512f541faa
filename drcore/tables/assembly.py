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
from drcore.tables.spellings import EXACT_DIGITS, Decimal, is_missing, parse_number
from drcore.tables.table import Provenance, Table, Text, default_names, quoted_list

Column = Floats | Text

INDEX_NAMES = ("", "Unnamed: 0")
_BLOCK_ROWS, _BLOCK_CELLS = 512, 1 << 17


def settled(text: Text, decimal: Decimal | None = None) -> Column:
    """Numbers if every word is one, or stands for none."""
    numbers = []
    for word in text.words:
        number = np.nan if is_missing(word) else parse_number(word, decimal)
        if number is None or EXACT_DIGITS.fullmatch(word):
            return text
        numbers.append(number)
    only_none = [word.casefold() for word in text.words] == ["none"]  # An answer, such as no alarm.
    return text if only_none else text.mapped(numbers, np.nan)


def trimmed(text: Text) -> Text:
    """Without padding; words that are then equal become one, and blank ones empty cells."""
    words = [word.strip() for word in text.words]
    places = {word: place for place, word in enumerate(dict.fromkeys(filter(None, words)))}
    return Text(text.mapped([places.get(word, np.nan) for word in words], np.nan), tuple(places))


def assemble(columns: Sequence[Column], names: Sequence[str] | None, origin: Provenance) -> Table:
    """Columns that only the saving added are left out: a row index, and empty nameless ones."""
    kept = list(range(len(columns)))
    if names is not None:
        names = [name.strip() for name in names]
        kept = [k for k in kept if names[k] or not is_blank(columns[k])] or [0]
        if len(kept) > 1 and names[kept[0]] in INDEX_NAMES:
            if _is_whole(columns[kept[0]]):
                origin = noted(origin, "the first column has no name, and was taken for an index")
                del kept[0]
            else:
                names[kept[0]] = "index"
        names, origin = _distinct([names[k] or str(n) for n, k in enumerate(kept)], origin)
        origin = replace(origin, left_out=tuple(sorted({*range(len(columns))} - {*kept})))
    parts = [columns[k] for k in kept]
    words = {k: part.words for k, part in enumerate(parts) if isinstance(part, Text)}
    arrays = [part.codes if isinstance(part, Text) else part for part in parts]
    values = np.empty((len(arrays[0]), len(arrays)))

    def fill(rows: slice) -> None:
        values[rows] = np.array([array[rows] for array in arrays]).T

    parallel_map(fill, chunk_slices(len(values), max(_BLOCK_ROWS, _BLOCK_CELLS // len(arrays))))
    return Table(values, explicit_names(names), words, origin)


def concatenate_tables(tables: Sequence[Table]) -> Table:
    """The rows of tables that have the same columns, in any order."""
    if len(tables) == 1:
        return tables[0]
    if not tables:
        raise InputError("expected at least one table")
    first = tables[0]
    places = [match_names(first.columns, table.columns) for table in tables]
    for table, found in zip(tables, places, strict=True):
        if None in found or len(found) != len(table.columns):
            raise InputError(
                f"the columns {quoted_list(table.columns)} differ from {quoted_list(first.columns)}"
            )
    check_cells(sum(map(len, tables)), len(first.columns))
    columns = [_joined(tables, [place or 0 for place in own]) for own in zip(*places, strict=True)]
    origin = Provenance(decimal=first.origin.decimal, left_out=first.origin.left_out)
    return replace(assemble(columns, first.names, origin), origin=origin)


def _joined(tables: Sequence[Table], places: Sequence[int]) -> Column:
    parts = list(zip(tables, places, strict=True))
    if not any(place in table.words for table, place in parts):
        return np.concatenate([table.numbers(place) for table, place in parts])
    codes, words = [], list[str]()
    for table, place in parts:
        codes.append((text := table.text(place)).codes + len(words))
        words += text.words
    return trimmed(Text(np.concatenate(codes), tuple(words)))


def explicit_names(names: Sequence[str] | None) -> tuple[str, ...] | None:
    """None for the numbers that pandas gives to unnamed columns."""
    return None if names is None or tuple(names) == default_names(len(names)) else tuple(names)


def noted(origin: Provenance, note: str) -> Provenance:
    return replace(origin, notes=(*origin.notes, note))


def is_blank(column: Column) -> bool:
    return not isinstance(column, Text) and bool(np.isnan(column).all())


def _is_whole(column: Column) -> bool:
    return not isinstance(column, Text) and bool(
        np.all((column == np.rint(column)) | np.isnan(column))
    )


def _distinct(names: list[str], origin: Provenance) -> tuple[list[str], Provenance]:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if not repeated:
        return names, origin
    taken, turns, distinct = set(names), Counter[str](), []
    for name in names:
        turns[name] += 1
        while turns[name] > 1 and f"{name} ({turns[name]})" in taken:
            turns[name] += 1
        distinct.append(name if turns[name] == 1 else f"{name} ({turns[name]})")
    return distinct, noted(origin, f"the names {quoted_list(repeated)} repeat, and were numbered")
