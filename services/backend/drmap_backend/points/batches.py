"""The points of one call that go to one history, with their verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from pydantic_core import to_json

import drcore
from drcore.monitor.results import AddplotResult
from drcore.monitor.streams.evidence import Judgement
from drcore.tables.table import Cell
from drmap_backend.monitors.definitions import MONITOR_STREAM, Definition
from drmap_backend.points.packing import Cells, pack, pack_vector
from drmap_backend.points.schemas import AddplotRequest

# Above this many numbers, a point would take more room than its whole result does.
_MOST_PACKED_NUMBERS = 128


class Caller(NamedTuple):
    """What tells a repeat of the whole call."""

    call_id: str | None = None
    """The `Idempotency-Key`, or the id of a job."""
    digest: str = ""
    """Of the request, if the key has yet to be claimed."""
    is_file: bool = False
    """Whether a point with a time is known by that and its cells, in whichever call it comes."""


@dataclass
class Batch:
    request: AddplotRequest
    """With only these points, and their ids and timestamps."""
    caller: Caller
    monitor: Definition | None
    basemap: drcore.Basemap
    rate: float | None
    judgement: Judgement
    timestamps: Sequence[datetime | None] | None
    """From the request, or else from the points' own time column."""
    notes: list[str]
    recorded: dict[int, AddplotResult] = field(default_factory=dict)
    """By position, the results that are final."""
    n_repeated: int = 0
    """How many of those are an earlier point's, and so were not recorded again."""

    @property
    def owner_id(self) -> str:
        return self.monitor.id if self.monitor else self.request.basemap_id or ""

    @property
    def stream(self) -> str:
        """Its field among its owner's streams; empty if the points are in none."""
        return MONITOR_STREAM if self.monitor else self.request.stream or ""

    @cached_property
    def unclear_time(self) -> Cell:
        """The first cell of the points' time column that gave no time."""
        if not self.timestamps or None not in self.timestamps:
            return None
        cells = self.basemap.geometry.schema.times_in(self.judgement.features) or ()
        pairs = zip(cells, self.timestamps, strict=True)
        return next((cell for cell, time in pairs if cell and not time), None)

    @cached_property
    def cells(self) -> Cells:
        return Cells.of(self.basemap.geometry.schema, self.judgement.features)

    def entry(self, position: int, result: AddplotResult) -> bytes:
        request = self.request
        timestamp = self.timestamps[position] if self.timestamps else None
        own_id = request.ids[position] if request.ids else None
        more: dict[str, object] = {"stream": request.stream, "id": own_id}
        numbers, texts, absent, vectors = self.cells
        if not self.monitor and (vectors or numbers.shape[1] > _MOST_PACKED_NUMBERS):
            return to_json(more | {"timestamp": timestamp, "result": result})
        more |= {"rate": self.rate, "texts": [cells[position] for cells in texts], "absent": absent}
        if vectors:
            more["vectors"] = {name: pack_vector(own[position]) for name, own in vectors.items()}
        version = self.monitor.version if self.monitor else 0
        return pack(result, timestamp, numbers[position], version, more)
