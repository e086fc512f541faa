"""What the page draws of a basemap, and the answers about a region of it."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

import drcore
from drcore.monitor.inspection import arguments_without, contrast, inside, time_order
from drcore.numerics.arrays import Ints, Numbers, sample_rows
from drcore.preprocessing.fleets import MAX_LEVELS
from drcore.tables.names import find_columns
from drcore.tables.timeline import day_order, instants_of, time_cells
from drcore.tables.writing import csv_chunks
from drmap_backend.basemaps.schemas import BasemapRequest
from drmap_backend.common.sources import read_request
from drmap_backend.inspection.schemas import (
    MAX_DRAWN_ROWS,
    Chart,
    Colouring,
    Contrast,
    ContrastRequest,
    RefitRequest,
    Scale,
    Selection,
)

_MOST_DIFFERENCES = 50
# A millionth of the median radius is finer than any screen shows.
_DIGITS = 6
# NumPy rounds by multiplying with a power of ten, which must not overflow.
_MOST_DECIMALS = 200


def chart_of(basemap: drcore.Basemap) -> Chart:
    rows = sample_rows(len(basemap.table), MAX_DRAWN_ROWS)
    centred = basemap.centred_map
    decimals = _DIGITS - int(np.log10(centred.median_radius))
    drawn = basemap.coordinates[rows].T
    x, y = (drawn.round(decimals) if decimals <= _MOST_DECIMALS else drawn).tolist()
    return Chart(
        rows=rows.tolist() if len(rows) < len(basemap.table) else None,
        x=x,
        y=y,
        clusters=basemap.clusters[rows].tolist(),
        centre=centred.centroid.tolist(),
        edge=centred.edge,
        unit=centred.median_radius,
    )


def colouring_of(
    basemap: drcore.Basemap, by: Literal["fidelity", "time"], column: str | None
) -> Colouring:
    rows = sample_rows(len(basemap.table), MAX_DRAWN_ROWS)
    if column is not None:
        (place,) = find_columns([column], basemap.columns, "column")
        return _column_colouring(basemap, place, rows)
    if by == "time":
        return _colouring(time_order(basemap)[rows], "order")
    return _colouring(basemap.row_fidelity[rows], "number")


def _column_colouring(basemap: drcore.Basemap, column: int, rows: Ints) -> Colouring:
    table = basemap.table
    role = basemap.roles[basemap.columns[column]]
    if role == "time":
        # A date and a clock in two columns make one time.
        parts = basemap.geometry.schema.columns_with("time")
        cells = time_cells(table, parts) or len(table) * [None]
        seconds = instants_of([cells[row] for row in rows.tolist()], day_order(table, parts))
        if 2 * np.isnan(seconds).sum() < len(seconds):
            return _colouring(seconds, "time")
        if column in table.words:
            return _colouring(time_order(basemap)[rows], "order")
    is_text = column in table.words | table.lists and role not in ("number", "angle", "trend")
    if is_text or role in ("category", "label"):
        codes, words = table.text(column)
        if len(words) <= MAX_LEVELS:
            return _colouring(codes[rows], "text", list(words))
        if is_text:
            return _colouring(codes[rows], "text")
    return _colouring(table.numbers(column)[rows], "number")


def _colouring(values: Numbers, scale: Scale, levels: list[str] | None = None) -> Colouring:
    return Colouring(values=np.ma.masked_invalid(values).tolist(), levels=levels, scale=scale)


def contrast_of(basemap: drcore.Basemap, request: ContrastRequest) -> Contrast:
    first = inside(basemap.coordinates, request.region)
    second = inside(basemap.coordinates, request.against) if request.against else ~first
    columns = contrast(basemap, first, second)[:_MOST_DIFFERENCES]
    return Contrast(n_rows=[first.sum(), second.sum()], columns=columns)


def rows_csv(basemap: drcore.Basemap, request: Selection) -> Iterator[str]:
    rows = np.flatnonzero(inside(basemap.coordinates, request.region))
    lists = {column: basemap.table.as_lists(column).split() for column in basemap.table.lists}

    def line(row: int) -> list[object]:
        cells = basemap.table.row(row)
        for column, own in lists.items():
            cells[column] = cells[column] and f"[{', '.join(map(str, own[row]))}]"
        return [*cells, row, *basemap.coordinates[row].tolist(), basemap.clusters[row]]

    lines = map(line, rows.tolist())
    return csv_chunks([*basemap.columns, "map row", "map x", "map y", "map cluster"], lines)


def refit_request(basemap: drcore.Basemap, request: RefitRequest) -> BasemapRequest:
    arguments = arguments_without(basemap, inside(basemap.coordinates, request.region))
    return read_request(BasemapRequest, arguments | {"name": request.name, "tags": request.tags})
