"""Where a command's work is done: in this process, or by a service. Both answer alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import drcore
from drcore.comparison.results import CompareReport
from drcore.errors import InputError
from drcore.metrics.report import ScoreReport
from drcore.monitor.results import AddplotResult, RowError
from drcore.parallel import thread_count
from drcore.support.progress import Progress
from drcore.tables.matrices import as_table
from drcore.tables.readers.files import read_table, read_vector
from drcore.tables.readers.options import ReadOptions
from drcore.tables.table import Table
from drmap.client.client import Client
from drmap_backend.basemaps.schemas import Basemap, BasemapInfo
from drmap_backend.common.schemas import FieldKind
from drmap_backend.monitors.schemas import unread_note
from drmap_backend.scoring.schemas import ScoreRequest

Options = dict[str, Any]
Results = list[AddplotResult | RowError]


@contextmanager
def backend(url: str | None) -> Iterator["Local | Remote"]:
    if url is None:
        yield Local()
    else:
        with Client(url) as client:
            yield Remote(client)


class Local:
    _basemap: "drcore.Basemap"

    def __init__(self) -> None:
        self.notes: dict[str, None] = {}

    def score(self, data: Path, options: Options, progress: Progress) -> ScoreReport:
        return drcore.score(**_read(data, options), progress=progress)

    def embed(self, data: Path | Table, options: Options, progress: Progress) -> list[list[float]]:
        coordinates: list[list[float]] = drcore.embed(
            **_read(data, options), progress=progress
        ).tolist()
        return coordinates

    def compare(self, data: Path, options: Options, progress: Progress) -> CompareReport:
        own = {name: read_table(path) for name, path in options.get("embeddings", {}).items()}
        options = {"processes": thread_count(), **options, "embeddings": own}
        return drcore.compare(**_read(data, options), progress=progress)

    def fit(self, data: object, options: Options, progress: Progress) -> Basemap:
        arguments = _read(data, options)
        name = arguments.pop("name", None)
        self._basemap = drcore.Basemap.fit(**arguments, progress=progress)
        return self._described(name)

    def open(self, name: str) -> Basemap:
        self._basemap = drcore.Basemap.load(name)
        return self._described(name)

    def save(self, path: Path) -> None:
        self._basemap.save(path)

    def addplot(self, points: object, options: Options, progress: Progress) -> Results:
        arguments = _read(points, options)
        stream = self._stream if arguments.pop("stream", None) else None
        rate_notes = self._basemap.rate_notes(arguments.get("false_alarm_rate"))
        self.notes |= dict.fromkeys([*arguments["data"].origin.notes, *rate_notes])
        return self._basemap.addplot(
            arguments.pop("data"), **arguments, stream=stream, progress=progress
        )

    def _described(self, name: str | None) -> Basemap:
        self._stream, info = drcore.Stream(), BasemapInfo.describe(self._basemap, "", name)
        return Basemap.of(info.model_copy(update={"url": ""}), self._basemap)


class Remote:
    _basemap_id: str

    def __init__(self, client: Client) -> None:
        self._client, self.notes = client, dict[str, None]()

    def score(self, data: Path, options: Options, progress: Progress) -> ScoreReport:
        return self._client.score(data, **options, progress=progress)

    def embed(self, data: Path | Table, options: Options, progress: Progress) -> list[list[float]]:
        basemap = self._client.fit_basemap(data, **options, progress=progress)
        try:
            return [
                list(xy)
                for xy in basemap.coordinates or ((r.x, r.y) for r in self._client.rows(basemap.id))
            ]
        finally:
            self._client.delete_basemap(basemap.id)

    def compare(self, data: Path, options: Options, progress: Progress) -> CompareReport:
        options = {name: value for name, value in options.items() if name != "processes"}
        return self._client.compare(data, **options, progress=progress)

    def fit(self, data: Any, options: Options, progress: Progress) -> Basemap:
        return self._opened(self._client.fit_basemap(data, **options, progress=progress))

    def open(self, name: str) -> Basemap:
        if Path(name).is_file():
            raise InputError("with --url, name the basemap by its id on that service")
        return self._opened(self._client.basemap(name))

    def save(self, path: Path) -> None:
        self._client.export_basemap(self._basemap_id, path)

    def addplot(self, points: Any, options: Options, progress: Progress) -> Results:
        reply = self._client.addplot_with_notes(self._basemap_id, points, **options)
        counted = unread_note(sum(isinstance(result, RowError) for result in reply.results))
        self.notes |= dict.fromkeys(note for note in reply.notes if note != counted)
        return reply.results

    def _opened(self, basemap: Basemap) -> Basemap:
        self._basemap_id = basemap.id
        return basemap.model_copy(update={"url": self._client.url + basemap.url})


def read_data(data: object, options: Options) -> Table:
    choices = {name: value for name, value in options.items() if name in ReadOptions.model_fields}
    if isinstance(data, Path | bytes):
        return read_table(data, "points" if isinstance(data, bytes) else None, **choices)
    return as_table(data, "data")


def _read(data: object, options: Options) -> Options:
    """The library's arguments: what the gateway would make of the same files."""
    table = read_data(data, options)
    arguments = {
        name: value for name, value in options.items() if name not in ReadOptions.model_fields
    }
    for name, value in arguments.items():
        if isinstance(value, Path) and name in ScoreRequest.fields_of(FieldKind.VECTOR):
            arguments[name] = read_vector(value.read_bytes(), name, len(table))
        elif isinstance(value, Path):
            arguments[name] = read_table(value)
    return {"data": table, **arguments}
