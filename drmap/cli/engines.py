"""Where a command's work is done: in this process, or by a service. Both answer alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import drcore
from drcore.comparison.results import CompareReport
from drcore.errors import InputError
from drcore.metrics.report import ScoreReport
from drcore.parallel import thread_count
from drcore.support.progress import Progress
from drcore.tables.table import Table
from drmap.client.client import Client
from drmap_backend.basemaps.schemas import Basemap, BasemapInfo, BasemapRequest
from drmap_backend.common.sources import read_request
from drmap_backend.points.schemas import AddplotReply, AddplotRequest, points_of, reply_notes
from drmap_backend.scoring.schemas import CompareRequest, ScoreRequest

Options = dict[str, Any]


@contextmanager
def engine_for(url: str | None) -> Iterator[Local | Remote]:
    if url is None:
        yield Local()
    else:
        with Client(url) as client:
            yield Remote(client)


class Local:
    """Makes the requests that the service would get, and has drcore answer them here."""

    _basemap: drcore.Basemap
    stream: drcore.Stream
    """That of the open basemap's points, whatever name they give it."""

    def score(self, data: Path, options: Options, progress: Progress) -> ScoreReport:
        request = read_request(ScoreRequest, {"data": data, **options})
        return drcore.score(**request.arguments(), progress=progress)

    def embed(self, data: Table, options: Options, progress: Progress) -> list[list[float]]:
        coordinates: list[list[float]] = drcore.embed(data, **options, progress=progress).tolist()
        return coordinates

    def compare(
        self, data: Path, options: Options, processes: int | None, progress: Progress
    ) -> CompareReport:
        request = read_request(CompareRequest, {"data": data, **options})
        return drcore.compare(
            request.data,
            request.methods,
            request.seeds,
            embeddings=request.own(),
            processes=processes or thread_count(),
            progress=progress,
            **request.scoring(),
        )

    def fit(self, data: object, options: Options, progress: Progress) -> Basemap:
        request = read_request(BasemapRequest, {"data": data, **options})
        self._basemap = drcore.Basemap.fit(**request.arguments(), progress=progress)
        return self._described(request.name)

    def open(self, name: str) -> Basemap:
        self._basemap = drcore.Basemap.load(name)
        return self._described(name)

    def save(self, path: Path) -> None:
        self._basemap.save(path)

    def addplot(self, points: object, options: Options, progress: Progress) -> AddplotReply:
        request = read_request(AddplotRequest, {"basemap_id": "", "points": points, **options})
        table = points_of(self._basemap, request, request.points)
        results = self._basemap.addplot(
            table,
            false_alarm_rate=request.false_alarm_rate,
            stream=self.stream if request.stream else None,
            progress=progress,
        )
        return AddplotReply(results, reply_notes(self._basemap, table, request, results))

    def _described(self, name: str | None) -> Basemap:
        self.stream = drcore.Stream()
        info = BasemapInfo.describe(self._basemap, "", name)
        return Basemap.of(info.model_copy(update={"url": ""}), self._basemap)


class Remote:
    _basemap_id: str

    def __init__(self, client: Client) -> None:
        self._client = client

    def score(self, data: Path, options: Options, progress: Progress) -> ScoreReport:
        return self._client.score(data, **options, progress=progress)

    def embed(self, data: Table, options: Options, progress: Progress) -> list[list[float]]:
        basemap = self._client.fit_basemap(data, **options, progress=progress)
        try:
            return [
                list(xy)
                for xy in basemap.coordinates or ((r.x, r.y) for r in self._client.rows(basemap.id))
            ]
        finally:
            self._client.delete_basemap(basemap.id)

    def compare(
        self, data: Path, options: Options, processes: int | None, progress: Progress
    ) -> CompareReport:
        return self._client.compare(data, **options, progress=progress)

    def fit(self, data: Any, options: Options, progress: Progress) -> Basemap:
        return self._opened(self._client.fit_basemap(data, **options, progress=progress))

    def open(self, name: str) -> Basemap:
        if Path(name).is_file():
            raise InputError("with --url, name the basemap by its id on that service")
        return self._opened(self._client.basemap(name))

    def save(self, path: Path) -> None:
        self._client.export_basemap(self._basemap_id, path)

    def addplot(self, points: Any, options: Options, progress: Progress) -> AddplotReply:
        return self._client.addplot_with_notes(self._basemap_id, points, **options)

    def _opened(self, basemap: Basemap) -> Basemap:
        self._basemap_id = basemap.id
        return basemap.model_copy(update={"url": self._client.url + basemap.url})
