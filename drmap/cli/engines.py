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
from drcore.support.garbage import collection_paused
from drcore.support.progress import Progress
from drcore.tables.table import Table
from drmap.client.client import Client
from drmap_backend.backtests.schemas import BacktestReport, BacktestRequest
from drmap_backend.backtests.service import backtest, report_of
from drmap_backend.basemaps.schemas import Basemap, BasemapInfo, BasemapRequest
from drmap_backend.common.sources import read_request
from drmap_backend.drift.schemas import DriftRequest
from drmap_backend.drift.service import drift_of
from drmap_backend.incidents.schemas import Incident
from drmap_backend.points.schemas import (
    AddplotReply,
    AddplotRequest,
    judging_notes,
    points_of,
    row_notes,
)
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
            grid=request.grid,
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
        rate, is_stream = request.false_alarm_rate, bool(request.stream)
        judgement = self._basemap.judge(table, None, rate, progress, is_stream)
        if is_stream:
            with collection_paused():
                self.stream.follow(judgement)
        notes = judging_notes(self._basemap, table, rate) + row_notes(judgement.results)
        return AddplotReply(judgement.results, notes, list(judgement.recordings))

    def drift(self, batch: object, options: Options, progress: Progress) -> drcore.DriftReport:
        request = read_request(DriftRequest, {"basemap_id": "", "points": batch, **options})
        return drift_of(self._basemap, request, progress)

    def watch(self, name: str, points: Any) -> list[drcore.Incident]:
        """The incidents of one machine's points, oldest first."""
        self._basemap.addplot(points, stream=(stream := drcore.Stream()))
        return stream.incidents

    def backtest(
        self, history: object, options: Options, progress: Progress
    ) -> tuple[BacktestReport, drcore.Backtest | None]:
        found = backtest(read_request(BacktestRequest, {"data": history, **options}), progress)
        self._basemap = found.basemap
        return report_of(found), found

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

    def drift(self, batch: Any, options: Options, progress: Progress) -> drcore.DriftReport:
        return self._client.drift(self._basemap_id, batch, **options, progress=progress)

    def watch(self, name: str, points: Any) -> list[Incident]:
        """For a demonstration, so nobody is told of the incidents or of the silence after them."""
        self._client.put_monitor(name, self._basemap_id, notify=[], interval="365d")
        self._client.send(name, points)
        return list(self._client.incidents(name))[::-1]

    def backtest(
        self, history: Any, options: Options, progress: Progress
    ) -> tuple[BacktestReport, drcore.Backtest | None]:
        report = self._client.backtest(history, **options, progress=progress)
        self._basemap_id = report.basemap_id or ""
        return report, None

    def _opened(self, basemap: Basemap) -> Basemap:
        self._basemap_id = basemap.id
        return basemap.model_copy(update={"url": self._client.url + basemap.url})


class Sending(Remote):
    """Sends its points to a monitor, or with no name to those that the options choose."""

    def __init__(self, client: Client, name: str | None) -> None:
        super().__init__(client)
        self._name = name

    def addplot(self, points: Any, options: Options, progress: Progress) -> AddplotReply:
        return self._client.send_with_notes(self._name, points, **options)
