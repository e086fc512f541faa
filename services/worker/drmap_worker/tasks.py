"""Run a job: load its request, call drcore, store the reply."""

import logging
import time
from collections.abc import Callable, Hashable
from functools import partial

from cachetools import TTLCache
from pydantic_core import to_json
from redis import RedisError

import drcore
from drcore.progress import Progress
from drcore.synthetic import generate
from drcore.tables.matrices import as_table
from drmap_schemas.addplot import AddplotRequest
from drmap_schemas.base import Reply
from drmap_schemas.basemaps import Basemap, BasemapRequest
from drmap_schemas.datasets import SyntheticDatasets, SyntheticRequest
from drmap_schemas.jobs import Kind
from drmap_schemas.scoring import ScoreRequest
from drmap_store import Store
from drmap_store.catalog import Catalog, Info, Staged

_REPORT_SECONDS = 0.25

log = logging.getLogger(__name__)
# Scoring another embedding of an uploaded dataset reuses the data's share of the work.
_scorers: TTLCache[Hashable, drcore.Scorer] = TTLCache(
    512 << 20, ttl=600, getsizeof=lambda scorer: scorer.nbytes
)


class _Unwanted(BaseException):
    """The job was cancelled. Not an Exception, so that no method's library swallows it."""


def run_job(store: Store, job_id: str, kind: Kind) -> None:
    if not store.jobs.start(job_id):
        return
    try:
        _RUNNERS[kind](store, job_id, _reporter(store, job_id))
    except _Unwanted:
        log.info("job %s was cancelled", job_id)
    except drcore.DrmapError as error:
        store.jobs.fail(job_id, error)
    except RedisError:
        raise  # No fault of the job's, which is tried again.
    except Exception as error:
        log.exception("job %s failed", job_id)
        store.jobs.fail(job_id, drcore.DrmapError(f"the job failed with {error!r:.500}"))


def _score(store: Store, job_id: str, progress: Progress) -> None:
    inputs = store.jobs.request(job_id, ScoreRequest).arguments()
    embedding, plots = inputs.pop("embedding"), inputs.pop("plots")
    fingerprint = store.jobs.fingerprint(job_id, without="embedding")
    scorer = _scorers.get(fingerprint) or drcore.Scorer(**inputs)
    report = scorer.score(embedding, plots=plots, progress=progress)
    if fingerprint and scorer.nbytes <= _scorers.maxsize:
        _scorers[fingerprint] = scorer
    store.jobs.finish(job_id, to_json(report))


def _fit(store: Store, job_id: str, progress: Progress) -> None:
    options = store.jobs.request(job_id, BasemapRequest).arguments()
    name = options.pop("name")
    basemap = drcore.Basemap.fit(**options, progress=progress)
    staged = store.basemaps.stage(basemap, name)
    _finish_with(store, job_id, Basemap.of(staged.info, basemap), store.basemaps, [staged])


def _generate(store: Store, job_id: str, progress: Progress) -> None:
    parts = generate(**dict(store.jobs.request(job_id, SyntheticRequest))).parts()
    staged = {
        name: store.datasets.stage(as_table(part.reshape(len(part), -1), name))
        for name, part in parts.items()
    }
    reply = SyntheticDatasets(datasets={name: entry.id for name, entry in staged.items()})
    _finish_with(store, job_id, reply, store.datasets, list(staged.values()))


def _finish_with(
    store: Store, job_id: str, reply: Reply, catalog: Catalog[Info], entries: list[Staged[Info]]
) -> None:
    """The entries appear together with the result, or not at all."""
    if not store.jobs.finish(job_id, to_json(reply), partial(catalog.commit, entries)):
        catalog.discard(entries)


def _addplot(store: Store, job_id: str, progress: Progress) -> None:
    request = store.jobs.request(job_id, AddplotRequest)
    store.jobs.finish(job_id, to_json(store.monitor.addplot(request, job_id, progress)))


_RUNNERS: dict[Kind, Callable[[Store, str, Progress], None]] = {
    "score": _score,
    "basemap": _fit,
    "addplot": _addplot,
    "synthetic": _generate,
}


def _reporter(store: Store, job_id: str) -> Progress:
    reported = time.monotonic()

    def report(share: float) -> None:
        nonlocal reported
        if time.monotonic() - reported >= _REPORT_SECONDS:
            reported = time.monotonic()
            if not store.jobs.report(job_id, share):
                raise _Unwanted

    return report
