"""Rows that come after a fit, in any form that `addplot` takes, laid out as the basemap's are."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING

import numpy as np

from drcore.errors import InputError, prefix_errors
from drcore.monitor.detector.normal_rows import FEWEST_ROWS
from drcore.monitor.results import AddplotResult
from drcore.monitor.running import RunningCondition
from drcore.numerics.arrays import Floats
from drcore.support.progress import Progress
from drcore.tables.lists import Lists
from drcore.tables.matrices import Matrix
from drcore.tables.spellings import Decimal, parse_number
from drcore.tables.table import Table, Text, format_number
from drcore.tables.times import as_seconds

if TYPE_CHECKING:
    from drcore.monitor.basemap import Basemap


@dataclass(frozen=True)
class FurtherRows:
    """Oldest first, and without those at which the machine stands."""

    table: Table
    """It has every column of the basemap. Those that the rows lacked are empty."""
    results: list[AddplotResult]
    """What the basemap makes of each row."""
    times: Floats
    """As `as_seconds` gives them."""
    absent: list[int]
    """The columns that the rows lacked."""

    @classmethod
    def read(
        cls, basemap: Basemap, rows: Matrix, progress: Progress, *, gaps: bool = True
    ) -> FurtherRows:
        """Without `gaps`, rows that have an empty number are left out too."""
        # The running condition's column may be an ignored one, which the rows need not have.
        judgement = basemap.judge(rows, None, None, progress, for_stream=True, running="")
        features = judgement.features
        schema = basemap.geometry.schema
        kept = judgement.in_turn()
        if basemap.running and len(kept):
            condition = RunningCondition.parse(basemap.running, basemap.columns)
            if features.sources[condition.column] is not None:
                kept = kept[~condition.stopped_among(features, basemap.columns)[kept]]
        is_sound = bool(basemap.table.origin.options.window)  # A gap is then a sensor's fault.
        if is_sound or not gaps:
            kept = kept[~np.isnan(features.values[kept]).any(axis=1)]
        with prefix_errors("rows"):
            if faults := [features.faults[row] for row in kept.tolist() if row in features.faults]:
                raise InputError(faults[0])
            if len(kept) < FEWEST_ROWS:
                running = " at which the machine runs" if basemap.running else ""
                running += " without silence or clipping" * is_sound
                raise InputError(f"expected at least {FEWEST_ROWS}{running}, but got {len(kept)}")

        given = features.table.take(kept)
        origin = replace(basemap.table.origin, notes=())
        values = np.full((len(kept), len(schema.columns)), np.nan)
        words = {}
        lists = {}
        for column, source in enumerate(features.sources):
            if source is None:
                continue
            if schema.roles[column] == "vector":
                values[:, column], lists[column] = given.as_lists(source)
                continue
            if source in given.lists:
                values[:, column], words[column] = given.text(source)
                continue
            if schema.roles[column] in ("number", "angle", "trend"):
                unit = schema.units.get(schema.columns[column], "")
                values[:, column] = given.numbers(source, unit)
                continue
            values[:, column] = given.values[:, source]
            if source in given.words:
                words[column] = given.words[source]
                if schema.roles[column] in ("category", "label"):
                    words[column] = _respelled(words[column], given.origin.decimal, origin.decimal)
        for feature, sentinel in schema.sentinels.items():
            cells = values[:, schema.numeric_columns[feature]]
            cells[cells == sentinel] = np.nan

        stamps: list[datetime | None] = list(judgement.timestamps or len(features.values) * [None])
        results = [judgement.results[row] for row in kept.tolist()]
        return cls(
            Table(values, basemap.table.names, words, origin, lists),
            [result for result in results if isinstance(result, AddplotResult)],
            as_seconds(stamps)[kept],
            [column for column, source in enumerate(features.sources) if source is None],
        )

    def after(self, basemap: Basemap) -> Table:
        """The basemap's rows and then these. No cell of the former changes its meaning."""
        old, new = basemap.table, self.table
        values = np.vstack([old.values, new.values])
        words = dict(old.words)
        lists = dict(old.lists)
        for column in new.lists:
            both = Lists.concatenate([old.as_lists(column), new.as_lists(column)])
            values[:, column], lists[column] = both
            words.pop(column, None)
        for column in sorted({*old.words, *new.words, *old.lists} - {*new.lists}):
            role = basemap.geometry.schema.roles[column]
            if column not in old.words and role not in ("category", "label", "text"):
                values[len(old) :, column] = np.nan  # Times as text, among times as numbers.
                continue
            first, second = (_text(table, column) for table in (old, new))
            code_of = {word: code for code, word in enumerate(first.words)}
            known = list(first.words)
            for word in second.words:
                if code_of.setdefault(word, len(known)) == len(known):
                    known.append(word)
            codes = second.decode([code_of[word] for word in second.words], np.nan)
            values[:, column] = np.r_[first.codes, codes]
            words[column] = tuple(known)
            lists.pop(column, None)
        return replace(old, values=values, words=words, lists=lists)


def _text(table: Table, column: int) -> Text:
    text = table.text(column)
    if column in table.words:
        return text
    return Text(text.codes, _respelled(text.words, ".", table.origin.decimal))


def _respelled(words: tuple[str, ...], old: Decimal | None, new: Decimal | None) -> tuple[str, ...]:
    """With another decimal mark in those that are numbers."""
    if old == new:
        return words
    numbers = (parse_number(word, old) for word in words)
    return tuple(
        word if number is None else format_number(number).replace(".", new or ".")
        for word, number in zip(words, numbers, strict=True)
    )
