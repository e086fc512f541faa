"""Where points are judged: on the event loop, on a thread of the gateway, or on a worker.

Handing a few points over would take longer than judging them, but no call may hold up the others.
Costs are counted in multiplications, of which about 5,000 take a microsecond.
"""

from enum import Enum, auto

import numpy as np

import drcore
from drcore.tables.readers.points import is_long
from drcore.tables.table import Table
from drmap_api.budget import Body
from drmap_backend.points.recorder import FEW_POINTS, PIECE
from drmap_backend.storage.blobs import StoredTable

# About 1 ms on the event loop, and 50 ms on a thread.
_LOOP_COST = 5_000_000
_THREAD_COST = 200_000_000
# Estimating a point's empty cells takes up to 40 more passes over the basemap's axes.
_GAP_FACTOR = 25
# An empty cell, a column's name and a distinct word are each handled in Python.
_EMPTY_CELL_COST = 20_000
_NAME_COST = 5_000
_WORD_COST = 50_000
_FLEET_POINTS = 200
_FLEET_CELLS = 50_000
# The largest dataset that the gateway fetches in order to judge it itself.
_LOADED_BYTES = 2 << 20
# JSON up to this size, with up to this many strings, is parsed on the event loop.
_QUICK_BYTES = 40_000
_QUICK_STRINGS = 500


class Lane(Enum):
    EVENT_LOOP = auto()
    THREAD = auto()
    WORKER = auto()


def is_quick_to_read(body: Body) -> bool:
    """JSON of a few thousand numbers, and little text."""
    if not isinstance(body, bytes) or len(body) > _QUICK_BYTES:
        return False
    # One byte is found many times sooner than a word is among digits.
    return body.count(b'"') <= 2 * _QUICK_STRINGS and not (b"v" in body and b"pivot" in body)


def lane_for(points: Table | StoredTable | bytes, basemap: drcore.Basemap) -> Lane:
    if isinstance(points, bytes) or len(points) > PIECE:
        return Lane.WORKER
    fitted = basemap.table.origin
    if fitted.options.window:
        return Lane.WORKER  # Samples become spectra there.
    if is_long(points, fitted) if isinstance(points, Table) else fitted.options.pivot:
        return Lane.WORKER  # A few readings can hold for very many rows.
    if isinstance(points, StoredTable):  # Its gaps are not known, and it has to be fetched.
        cost = _GAP_FACTOR * len(points) * basemap.cost_per_point
        small = points.blob.size <= _LOADED_BYTES and cost <= _THREAD_COST
        return Lane.THREAD if small or len(points) == 1 else Lane.WORKER
    cost = _cost(points, basemap)
    if cost <= _LOOP_COST and len(points) <= FEW_POINTS:
        return Lane.EVENT_LOOP
    return Lane.THREAD if cost <= _THREAD_COST or len(points) == 1 else Lane.WORKER


def lane_for_fleet(points: Table | StoredTable | bytes) -> Lane:
    """For points of several monitors, each of which may cost as much as a call of its own."""
    is_small = isinstance(points, Table) and points.values.size <= _FLEET_CELLS
    return Lane.THREAD if is_small and len(points) <= _FLEET_POINTS else Lane.WORKER


def _cost(points: Table, basemap: drcore.Basemap) -> int:
    empty = np.isnan(points.values)
    n_empty = np.count_nonzero(empty)
    with_gaps = np.count_nonzero(empty.any(axis=1)) if n_empty else 0
    return int(
        (len(points) + _GAP_FACTOR * with_gaps) * basemap.cost_per_point
        + _EMPTY_CELL_COST * n_empty
        + _NAME_COST * len(points.names or ())
        + _WORD_COST * sum(map(len, points.words.values()))
    )
