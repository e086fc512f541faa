"""Running a backtest for a request."""

from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from pydantic_core import to_json

import drcore
from drcore.support.progress import Progress
from drmap_backend.backtests.schemas import BacktestReport, BacktestRequest
from drmap_backend.basemaps.schemas import BasemapInfo
from drmap_backend.monitors.schemas import Delays
from drmap_backend.storage.keys import new_id
from drmap_backend.trends.schemas import MOST_COLUMNS, Series

if TYPE_CHECKING:
    from drmap_backend.store import Store

_EPOCH = datetime(1970, 1, 1)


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
        times=[None if np.isnan(t) else _EPOCH + timedelta(seconds=t) for t in trends.times],
        series=[
            Series(
                column=name,
                **{n: np.ma.masked_invalid(f[:, k]).tolist() for n, f in figures.items()},
            )
            for k, name in ranked[:MOST_COLUMNS]
        ],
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
