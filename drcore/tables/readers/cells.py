"""Columns as Arrow holds them, and their conversion. What Arrow cannot cast goes word by word."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drcore.parallel import parallel_map
from drcore.tables.assembly import Scalars, assemble, infer_type
from drcore.tables.readers.layout import Layout
from drcore.tables.readers.summaries import count_summaries
from drcore.tables.spellings import (
    ID_DIGITS,
    MISSING_WORDS,
    STATUS_WORDS,
    is_no_reading,
    is_number,
)
from drcore.tables.table import Provenance, Table, Text, default_names, quoted_list
from drcore.tables.writing import arrow_table

# Text that does not repeat within this many rows is not searched for repeats at all.
_ID_ROWS = 1000


@dataclass(frozen=True)
class Cells:
    """A file's rows before their text has become Python's, which is slow for millions of them."""

    columns: list[pa.ChunkedArray]
    names: list[str] | None
    origin: Provenance

    @classmethod
    def laid_out(cls, cells: pa.Table, layout: Layout, origin: Provenance) -> Cells:
        """From the rows below a header."""
        columns = cells.columns[: layout.width]
        pairs = zip(layout.names or (), layout.units, strict=False)
        units = {name: unit.strip("[]()") for name, unit in pairs if unit.strip("[]()-")}
        origin = replace(origin, first_line=layout.start + 1, units=units)
        if origin.decimal == ",":
            origin = origin.with_note("numbers were read with decimal commas")
        if count := count_summaries(columns, lambda cells: read_column(cells, origin)):
            labels = quoted_list(columns[0][-count:].to_pylist())
            origin = origin.with_note(f"the last rows, {labels}, sum up the rest and were skipped")
            columns = [column[:-count] for column in columns]
            inner = tuple(row for row in origin.empty_rows if row < len(columns[0]))
            origin = replace(origin, empty_rows=inner)
        return cls(columns, layout.names, origin)

    @classmethod
    def of(cls, table: Table) -> Cells:
        return cls(arrow_table(table).columns, list(table.columns), table.origin)

    def with_constant(self, name: str, text: str) -> Cells:
        column = pa.chunked_array([pa.repeat(text, len(self.columns[0]))])
        names = self.names or default_names(len(self.columns))
        return Cells([*self.columns, column], [*names, name], self.origin)

    def table(self) -> Table:
        columns = parallel_map(lambda cells: read_column(cells, self.origin), self.columns)
        return assemble(columns, self.names, self.origin)


def read_column(cells: pa.ChunkedArray, origin: Provenance) -> Scalars:
    """The cells as numbers, or else as text."""
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        return np.asarray(cells.cast(pa.float64(), safe=False))
    cells = cells.cast(pa.string())
    decimal = origin.decimal
    empty = pa.array(MISSING_WORDS + STATUS_WORDS + origin.options.missing)
    # A cast that fails is slow, so the first cell decides whether to try.
    first = (cells[0].as_py() or "").strip()
    if not ID_DIGITS.fullmatch(first) and (is_no_reading(first) or is_number(first)):
        plain = pc.utf8_trim_whitespace(cells)
        plain = pc.if_else(pc.is_in(plain, empty), None, plain)
        if decimal == ",":  # A point then separates thousands, and must make the cast fail.
            plain = pc.replace_substring(pc.replace_substring(plain, ".", "_"), ",", ".")
        with suppress(pa.ArrowInvalid):
            if plain.null_count < len(plain):
                return np.asarray(plain.cast(pa.float64()))
    return infer_type(read_text(cells), decimal)


def read_text(cells: pa.ChunkedArray) -> Text:
    """The cells without their padding. Blank ones are empty."""
    cells = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    if not pc.min(pc.binary_length(cells)).as_py():
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
    if not cells.null_count and pc.count_distinct(cells[:_ID_ROWS]).as_py() == _ID_ROWS:
        codes = np.arange(len(cells), dtype=np.float64)
        words = cells
    else:
        encoded = cells.dictionary_encode().combine_chunks()
        codes = np.asarray(encoded.indices.cast(pa.float64()))
        words = encoded.dictionary
    return Text(codes, tuple(words.to_numpy(zero_copy_only=False).tolist()))
