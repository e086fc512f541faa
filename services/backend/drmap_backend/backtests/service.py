"""Running a backtest for a request."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic_core import to_json

import drcore
from drcore.backtesting.history import overview
from drcore.numerics.arrays import Floats
from drcore.support.progress import Progress
from drcore.tables.matrices import as_table
from drmap_backend.backtests.schemas import (
    BacktestReport,
    BacktestRequest,
    Overview,
    OverviewRequest,
)
from drmap_backend.basemaps.schemas import BasemapInfo
from drmap_backend.monitors.schemas import Delays
from drmap_backend.storage.keys import new_id
from drmap_backend.trends.schemas import MOST_COLUMNS, Readings, Series

if TYPE_CHECKING:
    from drmap_backend.store import Store


def backtest(request: BacktestRequest, progress: Progress) -> drcore.Backtest:
    arguments = request.arguments()
    stream = drcore.Stream(**{name: arguments.pop(name) for name in Delays.model_fields}, keep=None)
    del arguments["keep"]
    arguments["exclude"] = request.exclude or ()
    return drcore.backtest(arguments.pop("data"), stream=stream, progress=progress, **arguments)


def report_of(found: drcore.Backtest, basemap_id: str | None = None) -> BacktestReport:
    trends = found.trends
    ranked = sorted(enumerate(trends.columns), key=lambda pair: -found.columns.get(pair[1], 0))
    figures = dict(zip(("low", "high", "mean", "expected"), trends[3:], strict=True))
    return BacktestReport(
        summary=found.summary,
        incidents=found.incidents,
        per_day=found.per_day,
        columns=found.columns,
        rows=trends.rows.tolist(),
        times=_as_times(trends.times),
        series=[Series(column=name, **_listed(figures, k)) for k, name in ranked[:MOST_COLUMNS]],
        basemap_id=basemap_id,
        notes=found.notes,
    )


def run_backtest(store: Store, job_id: str, progress: Progress) -> None:
    request = store.jobs.request(job_id, BacktestRequest)
    found = backtest(request, progress)
    if not request.keep:
        store.jobs.finish(job_id, to_json(report_of(found)))
        return
    info = BasemapInfo.describe(found.basemap, new_id(), request.name, request.tags)
    with store.basemaps.staging() as blobs:
        commit = partial(store.basemaps.commit, [store.basemaps.stage(found.basemap, info, blobs)])
        store.jobs.finish(job_id, to_json(report_of(found, info.id)), commit, info.id)


def run_overview(store: Store, job_id: str, progress: Progress) -> None:
    request = store.jobs.request(job_id, OverviewRequest)
    found = overview(as_table(request.data, "data"), request.roles, request.columns)
    figures = {"low": found.lowest, "high": found.highest, "mean": found.mean}
    series = [
        Readings(column=name, **_listed(figures, k)) for k, name in enumerate(request.columns)
    ]
    reply = Overview(rows=found.rows.tolist(), times=_as_times(found.times), series=series)
    store.jobs.finish(job_id, to_json(reply))


def _listed(figures: dict[str, Floats], column: int) -> dict[str, Any]:
    return {name: np.ma.masked_invalid(by[:, column]).tolist() for name, by in figures.items()}


def _as_times(seconds: Floats) -> Any:
    """Without a zone, as on the rows' own clock."""
    return (1e6 * seconds).round().astype("datetime64[us]").tolist()
