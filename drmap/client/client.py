"""A typed client of the service."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Unpack

from drcore.comparison.results import CompareReport
from drcore.metrics.report import ScoreReport
from drcore.monitor.batches.results import DriftReport
from drcore.monitor.results import AddplotResult, RowError
from drcore.support.progress import Progress
from drcore.support.saving import atomic_write
from drcore.support.signatures import with_options
from drmap.client.connection import path_of
from drmap.client.encoding import multipart
from drmap.client.keys import KeyCalls
from drmap.client.monitors import MonitorCalls
from drmap.client.options import (
    AddplotOptions,
    BasemapOptions,
    CompareOptions,
    Data,
    DriftOptions,
    HistoryOptions,
    ScoreOptions,
    UploadOptions,
)
from drmap_backend.basemaps.schemas import Basemap, BasemapInfo, BasemapRequest, BasemapRow
from drmap_backend.common.problems import Problem
from drmap_backend.common.schemas import Page
from drmap_backend.datasets.schemas import (
    Dataset,
    DatasetRequest,
    SyntheticDatasets,
    SyntheticRequest,
)
from drmap_backend.drift.schemas import DriftRequest
from drmap_backend.points.schemas import AddplotReply, AddplotRequest, HistoryFilter, Record
from drmap_backend.scoring.schemas import CompareRequest, ScoreRequest
from drmap_backend.workers.schemas import MethodInfo


class Client(MonitorCalls, KeyCalls):
    """A connection to a drmap service. Calls that become jobs are followed to their end.

    A refusal, a failed job or a service that does not answer raises `ServiceError`.

    Args:
        url: The service's address. By default `DRMAP_URL`, or else `http://127.0.0.1:8000`.
        api_key: The service's key. By default `DRMAP_API_KEY`.
        timeout: How long to wait for a reply, in seconds or as an `httpx.Timeout`.
        patience: For how many seconds to repeat a call while the service is away, if that is safe.
    """

    @with_options(ScoreRequest)
    def score(
        self,
        data: Data,
        embedding: Data,
        *,
        progress: Progress | None = None,
        **options: Unpack[ScoreOptions],
    ) -> ScoreReport:
        """Say how faithfully an embedding keeps the distances of its data.

        Args:
            data: The original rows: an array, a data frame, rows, records, files' `Path`s, or a
                dataset's id.
            embedding: The same rows as the embedding drew them, in any of those forms.
            progress: Called with the share of the work done. An exception from it cancels the job.
        """
        fields = {"data": data, "embedding": embedding, **options}
        return self._post("/score", ScoreRequest, fields, ScoreReport, progress)

    @with_options(CompareRequest)
    def compare(
        self, data: Data, *, progress: Progress | None = None, **options: Unpack[CompareOptions]
    ) -> CompareReport:
        """Rank methods, and maps of your own, by how faithfully they draw the data.

        Args:
            data: The rows: an array, a data frame, rows, records, files' `Path`s, or a dataset's
                id.
            progress: Called with the share of the work done. An exception from it cancels the job.
        """
        return self._post(
            "/compare", CompareRequest, {"data": data, **options}, CompareReport, progress
        )

    @with_options(BasemapRequest)
    def fit_basemap(
        self, data: Data, *, progress: Progress | None = None, **options: Unpack[BasemapOptions]
    ) -> Basemap:
        """Fit a basemap, and keep it on the service until it is deleted.

        Args:
            data: Rows that are known to be normal, in time order if they have one: an array, a data
                frame, rows, records, files' `Path`s, or a dataset's id.
            progress: Called with the share of the work done. An exception from it cancels the job.
        """
        return self._post("/basemap", BasemapRequest, {"data": data, **options}, Basemap, progress)

    @with_options(AddplotRequest, without={"monitor", "monitor_column"})
    def addplot(
        self,
        basemap_id: str,
        points: Data,
        *,
        progress: Progress | None = None,
        **options: Unpack[AddplotOptions],
    ) -> list[AddplotResult | RowError]:
        """Place, judge and explain each point.

        Args:
            basemap_id: The basemap's id.
            points: The new points: an array, a data frame, rows, records, files' `Path`s, or a
                dataset's id.
            progress: Called with the share of the work done. An exception from it cancels the job.

        Returns:
            A result for each point, in order, with a `RowError` for one that cannot be read.
        """
        return self.addplot_with_notes(basemap_id, points, progress=progress, **options).results

    @with_options(DriftRequest, without={"monitor"})
    def drift(
        self,
        basemap_id: str,
        points: Data,
        *,
        progress: Progress | None = None,
        **options: Unpack[DriftOptions],
    ) -> DriftReport:
        """Test whether a batch, taken as a whole, differs from a basemap's normal rows.

        Args:
            basemap_id: The basemap's id.
            points: The batch, in any form that `addplot` takes. It is not recorded.
            progress: Called with the share of the work done. An exception from it cancels the job.
        """
        fields = {"basemap_id": basemap_id, "points": points, **options}
        return self._post("/drift", DriftRequest, fields, DriftReport, progress)

    @with_options(AddplotRequest, without={"monitor", "monitor_column"})
    def addplot_with_notes(
        self,
        basemap_id: str,
        points: Data,
        *,
        progress: Progress | None = None,
        **options: Unpack[AddplotOptions],
    ) -> AddplotReply:
        """As `addplot`, but give the whole reply, which also has notes on how the points were read.

        Args:
            basemap_id: The basemap's id.
            points: The new points: an array, a data frame, rows, records, files' `Path`s, or a
                dataset's id.
            progress: Called with the share of the work done. An exception from it cancels the job.
        """
        fields = {"basemap_id": basemap_id, "points": points, **options}
        return self._post("/addplot", AddplotRequest, fields, AddplotReply, progress)

    @with_options(DatasetRequest, without={"file"})
    def upload(self, data: Data, **options: Unpack[UploadOptions]) -> Dataset:
        """Store a table. Its id then stands for it in later calls.

        Args:
            data: An array, a data frame, rows, records, or a file's `Path` or content.
        """
        return self._post("/datasets", DatasetRequest, {"file": data, **options}, Dataset, None)

    def generate(self, name: str, **params: object) -> dict[str, str]:
        """Have the service make a synthetic set.

        Args:
            name: The recipe, such as `clusters`.
            **params: The recipe's parameters.

        Returns:
            The dataset id of each of its parts, such as `data` and `labels`.
        """
        fields = {"name": name, "params": params}
        path = "/datasets/synthetic"
        return self._post(path, SyntheticRequest, fields, SyntheticDatasets, None).datasets

    def datasets(self) -> Iterator[Dataset]:
        """List the datasets, newest first."""
        return self._pages("/datasets", Page[Dataset])

    def delete_dataset(self, dataset_id: str) -> None:
        """Delete a dataset. Basemaps that were fitted on it keep their own copy of the rows.

        Args:
            dataset_id: The dataset's id.
        """
        self._call("DELETE", path_of("datasets", dataset_id))

    def basemap(self, basemap_id: str) -> Basemap:
        """Get a basemap, with its coordinates if it has up to 100,000 rows.

        Args:
            basemap_id: The basemap's id.
        """
        return self._get(path_of("basemap", basemap_id), Basemap)

    def basemaps(self) -> Iterator[BasemapInfo]:
        """List the basemaps, newest first and without their coordinates."""
        return self._pages("/basemap", Page[BasemapInfo])

    def delete_basemap(self, basemap_id: str) -> None:
        """Delete a basemap with its history, and the jobs that were made for it.

        Args:
            basemap_id: The basemap's id.
        """
        self._call("DELETE", path_of("basemap", basemap_id))

    def rows(self, basemap_id: str) -> Iterator[BasemapRow]:
        """Give a basemap's normal rows, with their values, coordinates and clusters.

        Args:
            basemap_id: The basemap's id.
        """
        return self._pages(path_of("basemap", basemap_id, "rows"), Page[BasemapRow])

    @with_options(HistoryFilter)
    def history(self, basemap_id: str, **wanted: Unpack[HistoryOptions]) -> Iterator[Record]:
        """Give the recorded results of a basemap's added points, oldest first.

        Args:
            basemap_id: The basemap's id.
        """
        return self._pages(path_of("basemap", basemap_id, "addplots"), Page[Record], **wanted)

    def events(
        self,
        basemap_id: str,
        *,
        after: str | None = None,
        on_gap: Callable[[Problem], object] | None = None,
    ) -> Iterator[Record]:
        """Give new records as they come, across restarts of the service, until the basemap is
        deleted.

        Args:
            basemap_id: The basemap's id.
            after: To go on from an earlier call, the `cursor` of its last record.
            on_gap: Called with the problem if records were trimmed before they could be read; the
                feed then goes on. Without it, `ServiceError` is raised.
        """
        return self._feed(path_of("basemap", basemap_id, "events"), Record, after, on_gap)

    def export_basemap(self, basemap_id: str, path: str | os.PathLike[str]) -> None:
        """Save a basemap as a file that `drcore.Basemap.load` opens. It has no history.

        Args:
            basemap_id: The basemap's id.
            path: Where to write it. An older file is replaced only once the new one is whole.
        """
        with atomic_write(path) as file:
            file.write(self._call("GET", path_of("basemap", basemap_id, "export")).content)

    def import_basemap(self, path: str | os.PathLike[str], *, name: str = "") -> Basemap:
        """Store a basemap file on the service, under a new id and with an empty history.

        Args:
            path: A file from `export_basemap` or `drcore.Basemap.save`.
            name: Your own name for it.
        """
        body = multipart({"name": name}, {"file": Path(path).read_bytes()})
        return self._reply(self._call("POST", "/basemap/import", **body), Basemap, None)

    def methods(self) -> list[MethodInfo]:
        """List the methods that can draw a map, and say which of them a worker has."""
        return self._get("/methods", list[MethodInfo])
