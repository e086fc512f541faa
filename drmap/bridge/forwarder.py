"""Works through the state file, and sends its rows to the service."""

import random
import threading
import time
from collections.abc import Callable, Sequence
from http import HTTPStatus
from itertools import groupby
from typing import Annotated

from cachetools import TTLCache
from pydantic import Field, TypeAdapter, ValidationError

from drcore.errors import InputError
from drcore.monitor.results import RowError
from drcore.tables.table import quoted_list
from drmap.bridge.complaints import Complaints
from drmap.bridge.rows import Layout, RowMaker, Timing, points_of
from drmap.bridge.spool import Point, Spool
from drmap.client.client import Client
from drmap.client.transport import ServiceError
from drmap_backend.common.problems import NotFoundError, UnavailableError
from drmap_backend.monitors.schemas import MAX_MONITORS, NAME_PATTERN
from drmap_backend.points.schemas import Name

_IDLE_SECONDS = 0.05
_RETRY_SECONDS = 2
# A monitor's new version, which may have other columns, is noticed within this time.
_LOOKUP_SECONDS = 10
_CACHED_LAYOUTS = 1000
# These blame the rows. After any other answer the same rows may yet be taken.
_REFUSALS = HTTPStatus.CONFLICT, HTTPStatus.CONTENT_TOO_LARGE, HTTPStatus.UNPROCESSABLE_CONTENT
_NAME = TypeAdapter[str](Annotated[Name, Field(pattern=NAME_PATTERN)])


class Forwarder:
    def __init__(self, spool: Spool, client: Client, timing: Timing, complain: Complaints) -> None:
        self._spool = spool
        self._client = client
        self._timing = timing
        self._complain = complain
        self._basemap_ids: TTLCache[str, str] = TTLCache(MAX_MONITORS, _LOOKUP_SECONDS)
        self._layouts: TTLCache[str, Layout] = TTLCache(_CACHED_LAYOUTS, 86_400)
        self._postponed: TTLCache[str, bool] = TTLCache(MAX_MONITORS, _RETRY_SECONDS)

    def run(self, listened: Callable[[], tuple[float, float]], stop: threading.Event) -> None:
        """`listened` gives the latest span of time from which the spool has every message."""
        while not stop.is_set():
            span = listened()
            monitors = self._spool.monitors_with_work(*span)
            due = [monitor for monitor in monitors if monitor not in self._postponed]
            random.shuffle(due)  # Else one whose calls always time out would starve those after it.
            for monitor in due:
                if stop.is_set() or not self._serve(monitor, span):
                    stop.wait(_RETRY_SECONDS)
                    break
            stop.wait(0 if due else _IDLE_SECONDS)

    def _serve(self, monitor: str, span: tuple[float, float]) -> bool:
        """Do one batch of a monitor's work, and say whether the service is there."""
        asked = time.time()
        try:
            _NAME.validate_python(monitor)
        except ValidationError:
            self._drop(monitor, asked, "no monitor can have this name")
            return True
        try:
            if not (points := self._spool.points(monitor)):
                self._assemble(monitor, *span)
                points = self._spool.points(monitor)
            for _, alike in groupby(points, lambda point: point.time is None):
                self._send(monitor, list(alike))
        except ServiceError as error:
            if error.code == UnavailableError.code:
                self._complain("service away", self._client.url, error)
                return False
            if error.code == NotFoundError.code:
                self._drop(monitor, asked, error)
            else:
                self._complain("rows kept for later", monitor, error)
            self._basemap_ids.pop(monitor, None)
            self._postponed[monitor] = True
        return True

    def _drop(self, monitor: str, asked: float, cause: object) -> None:
        self._complain("unknown monitor", monitor, cause)
        self._spool.forget(monitor, asked)

    def _assemble(self, monitor: str, since: float, until: float) -> None:
        assembler = self._spool.assembler(monitor)
        points = []
        if messages := self._spool.messages(monitor):
            maker = RowMaker(self._layout(monitor), assembler, self._complain)
            for number, message in messages.items():
                points += maker.points(message, f"mqtt-{self._spool.id}-{number}")
            assembler = maker.assembler
        elif assembler:
            # While the bridge was not listening, the rest of a step may have waited at the broker.
            points = points_of(assembler.after_silence(until - max(since, assembler.heard)))
        self._spool.advance(monitor, max(messages, default=0), assembler, points)
        if assembler and (lacking := assembler.lacking()):
            self._complain("waiting for tags", monitor, f"no reading of {quoted_list(lacking)}")

    def _layout(self, monitor: str) -> Layout:
        if not (basemap_id := self._basemap_ids.get(monitor)):
            basemap_id = self._basemap_ids[monitor] = self._client.monitor(monitor).basemap_id
        if not (layout := self._layouts.get(basemap_id)):
            try:
                basemap = self._client.basemap(basemap_id)
            except ServiceError as error:
                if error.code != NotFoundError.code or self._is_current(monitor, basemap_id):
                    raise
                return self._layout(monitor)
            layout = self._layouts[basemap_id] = Layout(basemap, self._timing)
        return layout

    def _is_current(self, monitor: str, basemap_id: str) -> bool:
        """A basemap that is gone may have been replaced, and its monitor's rows are still good."""
        self._basemap_ids.pop(monitor, None)
        return self._client.monitor(monitor).basemap_id == basemap_id

    def _send(self, monitor: str, points: Sequence[Point]) -> None:
        records, ids = [point.record for point in points], [point.id for point in points]
        times = [point.time for point in points if point.time]
        try:
            results = self._client.send(monitor, records, ids=ids, timestamps=times or None)
        except (ServiceError, InputError) as error:
            if isinstance(error, ServiceError) and error.problem.status not in _REFUSALS:
                raise
            if half := len(points) // 2:  # One row must not take its neighbours with it.
                self._send(monitor, points[:half])
                self._send(monitor, points[half:])
                return
            results = [RowError(str(error))]
        for result in results:
            if isinstance(result, RowError):
                self._complain("row refused", monitor, result.error)
        self._spool.remove(monitor, points)
