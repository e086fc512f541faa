"""A typed client of the service."""

import os
import secrets
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, Self, TypedDict, TypeVar, Unpack, cast
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter

from drcore.comparison.entrants import EntrantChoices
from drcore.comparison.results import CompareReport
from drcore.metrics.options import Choices
from drcore.metrics.report import ScoreReport
from drcore.monitor.results import AddplotResult, RowError
from drcore.preprocessing.geometry import Preprocess
from drcore.preprocessing.roles import Role
from drcore.support.progress import Progress
from drcore.support.saving import atomic_write
from drcore.tables.matrices import Matrix
from drcore.tables.readers.options import ReadingChoices
from drcore.tables.vectors import Vector
from drmap.client.encoding import encode, multipart
from drmap.client.transport import ServiceError, Transport, server_sent_events
from drmap_backend.basemaps.schemas import Basemap, BasemapInfo, BasemapRequest, BasemapRow
from drmap_backend.common.problems import ConflictError, NotFoundError, Problem
from drmap_backend.common.schemas import Page, Request
from drmap_backend.datasets.schemas import (
    Dataset,
    DatasetRequest,
    SyntheticDatasets,
    SyntheticRequest,
)
from drmap_backend.jobs.schemas import Job
from drmap_backend.monitors.schemas import AddplotReply, AddplotRequest, Record
from drmap_backend.scoring.schemas import CompareRequest, ScoreRequest
from drmap_backend.workers.schemas import MethodInfo

Reply = TypeVar("Reply")
Data = Matrix | os.PathLike[str] | bytes | str
"""Rows in any form, a file's path or content, or the id of a dataset."""
PerRow = Vector | os.PathLike[str] | str | None

# The service holds a call for up to 60 s before it answers with a job; httpx would give up at 5.
TIMEOUT = httpx.Timeout(300, connect=5)
_POLL_SECONDS = 0.5
_adapters = cache(TypeAdapter)


class _ScoredOptions(Choices, ReadingChoices, total=False):
    truth: Data | None
    labels: PerRow
    outlier_kind: PerRow
    population: PerRow
    series: PerRow
    position: PerRow


class ScoreOptions(_ScoredOptions, total=False):
    plots: bool


class CompareOptions(_ScoredOptions, total=False):
    methods: EntrantChoices
    seeds: Sequence[int] | int
    embeddings: Mapping[str, Data]
    embedding: Data


class BasemapOptions(ReadingChoices, total=False):
    method: str
    params: Mapping[str, object] | None
    seed: int
    preprocess: Preprocess
    columns: Sequence[str] | None
    roles: Mapping[str, Role] | None
    weights: Mapping[str, float] | None
    labels: PerRow
    false_alarm_rate: float
    name: str | None
    tags: Mapping[str, str]
    embedding: Data | None


class AddplotOptions(ReadingChoices, total=False):
    columns: Sequence[str] | None
    false_alarm_rate: float | None
    stream: str | None
    ids: Sequence[str | int] | None
    timestamps: Sequence[datetime | str] | None
    record: bool


class HistoryOptions(TypedDict, total=False):
    after: str
    stream: str
    anomaly: bool
    since: datetime | str
    until: datetime | str


class Client:
    """Calls that become jobs are followed to their end. Options are the HTTP API's fields.

    `url` defaults to `DRMAP_URL`, and then to the address of a local `drmap serve`; `api_key` to
    `DRMAP_API_KEY`. While the service is away, calls that are safe to repeat are tried again for
    `patience` seconds.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        timeout: httpx.Timeout | float = TIMEOUT,
        patience: float = 60,
    ) -> None:
        self._transport = Transport(url, api_key, timeout, patience)
        self._call, self.url = self._transport.call, self._transport.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def score(
        self,
        data: Data,
        embedding: Data,
        *,
        progress: Progress | None = None,
        **options: Unpack[ScoreOptions],
    ) -> ScoreReport:
        fields = {"data": data, "embedding": embedding, **options}
        return self._post("/score", ScoreRequest, fields, ScoreReport, progress)

    def compare(
        self, data: Data, *, progress: Progress | None = None, **options: Unpack[CompareOptions]
    ) -> CompareReport:
        return self._post(
            "/compare", CompareRequest, {"data": data, **options}, CompareReport, progress
        )

    def fit_basemap(
        self, data: Data, *, progress: Progress | None = None, **options: Unpack[BasemapOptions]
    ) -> Basemap:
        return self._post("/basemap", BasemapRequest, {"data": data, **options}, Basemap, progress)

    def addplot(
        self,
        basemap_id: str,
        points: Data,
        *,
        progress: Progress | None = None,
        **options: Unpack[AddplotOptions],
    ) -> list[AddplotResult | RowError]:
        return self.addplot_with_notes(basemap_id, points, progress=progress, **options).results

    def addplot_with_notes(
        self,
        basemap_id: str,
        points: Data,
        *,
        progress: Progress | None = None,
        **options: Unpack[AddplotOptions],
    ) -> AddplotReply:
        fields = {"basemap_id": basemap_id, "points": points, **options}
        return self._post("/addplot", AddplotRequest, fields, AddplotReply, progress)

    def upload(self, data: Data, **options: Unpack[ReadingChoices]) -> Dataset:
        return self._post("/datasets", DatasetRequest, {"file": data, **options}, Dataset, None)

    def generate(self, name: str, **params: object) -> dict[str, str]:
        """Have the service make a synthetic set. Returns the dataset id of each of its parts."""
        fields, path = {"name": name, "params": params}, "/datasets/synthetic"
        return self._post(path, SyntheticRequest, fields, SyntheticDatasets, None).datasets

    def datasets(self) -> Iterator[Dataset]:
        return self._pages("/datasets", Page[Dataset])

    def delete_dataset(self, dataset_id: str) -> None:
        self._call("DELETE", _path("datasets", dataset_id))

    def basemap(self, basemap_id: str) -> Basemap:
        return self._get(_path("basemap", basemap_id), Basemap)

    def basemaps(self) -> Iterator[BasemapInfo]:
        return self._pages("/basemap", Page[BasemapInfo])

    def delete_basemap(self, basemap_id: str) -> None:
        self._call("DELETE", _path("basemap", basemap_id))

    def rows(self, basemap_id: str) -> Iterator[BasemapRow]:
        return self._pages(_path("basemap", basemap_id, "rows"), Page[BasemapRow])

    def history(self, basemap_id: str, **wanted: Unpack[HistoryOptions]) -> Iterator[Record]:
        return self._pages(_path("basemap", basemap_id, "addplots"), Page[Record], **wanted)

    def events(
        self,
        basemap_id: str,
        *,
        after: str | None = None,
        on_gap: Callable[[Problem], object] | None = None,
    ) -> Iterator[Record]:
        """New records as they come, across restarts of the service, until the basemap is deleted.

        To go on from an earlier call, pass the `cursor` of its last record as `after`. If records
        were trimmed before they could be read, `on_gap` is called and the feed goes on; without
        it, `ServiceError` is raised.
        """
        path, connected = _path("basemap", basemap_id, "events"), False
        while True:
            try:
                feed = self._call(
                    "GET", path, stream=True, params={"after": after} if after else {}
                )
            except ServiceError as error:
                if connected and error.code == NotFoundError.code:
                    return
                raise
            connected = True
            with closing(feed), suppress(httpx.TransportError):
                for event in server_sent_events(feed):
                    after = event.get("id", after)
                    if event.get("event") == "gap":
                        problem = Problem.model_validate_json(event["data"])
                        if on_gap is None:
                            raise ServiceError(problem)
                        on_gap(problem)
                    elif "data" in event:
                        yield Record.model_validate_json(event["data"])

    def export_basemap(self, basemap_id: str, path: str | os.PathLike[str]) -> None:
        with atomic_write(path) as file:
            file.write(self._call("GET", _path("basemap", basemap_id, "export")).content)

    def import_basemap(self, path: str | os.PathLike[str], *, name: str = "") -> Basemap:
        body = multipart({"name": name}, {"file": Path(path).read_bytes()})
        return Basemap.model_validate_json(self._call("POST", "/basemap/import", **body).content)

    def methods(self) -> list[MethodInfo]:
        return self._get("/methods", list[MethodInfo])

    def job(self, job_id: str, *, wait: float = 0) -> Job:
        return self._get(_path("jobs", job_id), Job, wait=wait)

    def cancel(self, job_id: str, *, forget: bool = False) -> None:
        self._call("DELETE", _path("jobs", job_id), params={"forget": forget})

    def _post(
        self,
        path: str,
        request_type: type[Request],
        fields: dict[str, Any],
        reply_type: type[Reply],
        progress: Progress | None,
    ) -> Reply:
        arguments = encode(request_type, fields)
        headers = arguments.setdefault("headers", {})
        if request_type is not DatasetRequest:
            headers["Idempotency-Key"] = secrets.token_hex(12)
        if progress:
            headers["Prefer"] = "respond-async"
        response = self._call("POST", path, **arguments)
        if response.status_code != httpx.codes.ACCEPTED:
            return _adapter(reply_type).validate_json(response.content)
        result = self._follow(Job.model_validate_json(response.content), progress)
        return _adapter(reply_type).validate_python(result)

    def _follow(self, job: Job, progress: Progress | None) -> object:
        while not job.ended:
            try:
                job = self.job(job.id, wait=_POLL_SECONDS)
                if progress:
                    progress(job.progress)
            except ServiceError:
                raise
            except BaseException:  # Ctrl-C, or a callback that wants the work stopped.
                self.cancel(job.id)
                raise
        if job.status != "done":
            raise ServiceError(
                job.error or Problem.of(ConflictError(f"job {job.id} was cancelled"))
            )
        return job.result

    def _pages(self, path: str, page_type: type[Page[Reply]], **query: object) -> Iterator[Reply]:
        while True:
            page = self._get(path, page_type, limit=1000, **query)
            yield from page.items
            if page.next is None:
                return
            query["after"] = page.next

    def _get(self, path: str, reply_type: type[Reply], **query: object) -> Reply:
        return _adapter(reply_type).validate_json(self._call("GET", path, params=query).content)


def _path(*parts: str) -> str:
    return "".join("/" + quote(part, safe="") for part in parts)


def _adapter(reply_type: type[Reply]) -> TypeAdapter[Reply]:
    return cast(TypeAdapter[Reply], _adapters(cast(Hashable, reply_type)))
