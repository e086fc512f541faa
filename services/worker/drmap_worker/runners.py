"""Each kind of job: load its request, call drcore, store the reply."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from cachetools import TTLCache
from pydantic import TypeAdapter
from pydantic_core import to_json

import drcore
from drcore.comparison.comparing import conclude, own_trial, scored, scorer_for
from drcore.comparison.entrants import attempt, check_row_count
from drcore.comparison.results import Trial
from drcore.support.progress import Progress
from drcore.synthetic import generate
from drcore.tables.matrices import as_table
from drmap_backend.basemaps.schemas import Basemap, BasemapInfo, BasemapRequest
from drmap_backend.common.problems import NotFoundError
from drmap_backend.common.sources import previewed
from drmap_backend.datasets.schemas import DatasetRequest, SyntheticDatasets, SyntheticRequest
from drmap_backend.monitors.schemas import AddplotRequest
from drmap_backend.scoring.schemas import CompareRequest, ScoreRequest
from drmap_backend.storage import keys
from drmap_backend.storage.dependents import require_basemap
from drmap_backend.store import Store

_TRIAL = TypeAdapter(Trial)
# Scoring another embedding of the same data reuses the data's share of the work.
_scorers: TTLCache[Hashable, drcore.Scorer] = TTLCache(
    512 << 20, ttl=600, getsizeof=lambda scorer: scorer.nbytes
)


def _scorer(key: Hashable, make: Callable[[], drcore.Scorer]) -> drcore.Scorer:
    scorer = _scorers.get(key) or make()
    if key and scorer.nbytes <= _scorers.maxsize:
        _scorers[key] = scorer
    return scorer


def _score(store: Store, job_id: str, progress: Progress) -> None:
    inputs = store.jobs.request(job_id, ScoreRequest).arguments()
    embedding, plots = inputs.pop("embedding"), inputs.pop("plots")
    fingerprint = store.jobs.fingerprint(job_id, without="embedding")
    scorer = _scorer(fingerprint, partial(drcore.Scorer, **inputs))
    store.jobs.finish(job_id, to_json(scorer.score(embedding, plots=plots, progress=progress)))


def _compared(store: Store, job_id: str) -> tuple[CompareRequest, drcore.Scorer]:
    request = store.jobs.request(job_id, CompareRequest)
    check_row_count(len(request.data))  # The gateway may have left the file unread.
    return request, _scorer(job_id, lambda: scorer_for(request.data, request.scoring()))


def _trial(store: Store, job_id: str, progress: Progress) -> None:
    state = store.jobs.state(job_id)
    request, scorer = _compared(store, state["whole"])
    drawn = attempt(*request.runs()[int(state["part"])], scorer.rows, progress=progress)
    store.jobs.finish(job_id, to_json(scored(scorer, drawn)))


def _compare(store: Store, job_id: str, progress: Progress) -> None:
    request, scorer = _compared(store, job_id)
    trials = [own_trial(scorer, name, matrix) for name, matrix in request.own().items()]
    part_ids = store.jobs.state(job_id)["parts"].split()
    for (entrant, seed), part_id in zip(request.runs(), part_ids, strict=True):
        result, cause = None, "its result was lost"
        with suppress(NotFoundError):
            part, result = store.jobs.get(part_id)
            cause = part.error.detail if part.error else cause
        trials.append(
            _TRIAL.validate_json(store.jobs.read(result))
            if result
            else Trial(entrant.title, seed, error=cause)
        )
    reply = replace(conclude(scorer, trials), url=f"/compare/{job_id}/report")
    store.jobs.finish(job_id, to_json(reply))


def _fit(store: Store, job_id: str, progress: Progress) -> None:
    options = store.jobs.request(job_id, BasemapRequest).arguments()
    name, tags = options.pop("name"), options.pop("tags")
    basemap = drcore.Basemap.fit(**options, progress=progress)
    info = BasemapInfo.describe(basemap, keys.new_id(), name, tags)
    with store.basemaps.staging() as blobs:
        commit = partial(store.basemaps.commit, [store.basemaps.stage(basemap, info, blobs)])
        store.jobs.finish(job_id, to_json(Basemap.of(info, basemap)), commit, info.id)


def _upload(store: Store, job_id: str, progress: Progress) -> None:
    table, preview = previewed(store.jobs.request(job_id, DatasetRequest))
    with store.datasets.staging() as blobs:
        entry = store.datasets.stage(table, blobs, preview)
        store.jobs.finish(job_id, to_json(entry.info), partial(store.datasets.commit, [entry]))


def _generate(store: Store, job_id: str, progress: Progress) -> None:
    parts = generate(**dict(store.jobs.request(job_id, SyntheticRequest))).parts()
    with store.datasets.staging() as blobs:
        staged = {
            name: store.datasets.stage(as_table(part.reshape(len(part), -1), name), blobs)
            for name, part in parts.items()
        }
        reply = SyntheticDatasets(datasets={name: entry.id for name, entry in staged.items()})
        store.jobs.finish(
            job_id, to_json(reply), partial(store.datasets.commit, [*staged.values()])
        )


def _addplot(store: Store, job_id: str, progress: Progress) -> None:
    request = store.jobs.request(job_id, AddplotRequest)
    call_id, seal = store.jobs.state(job_id)["call_id"], partial(store.jobs.seal, job_id)
    reply = store.monitor.addplot(request, call_id, progress, seal)
    unless_deleted = partial(require_basemap, basemap_id=request.basemap_id)
    store.jobs.finish(job_id, to_json(reply), unless_deleted, request.basemap_id)


RUNNERS: dict[str, Callable[[Store, str, Progress], None]] = {
    "score": _score,
    "compare": _compare,
    "trial": _trial,
    "basemap": _fit,
    "addplot": _addplot,
    "synthetic": _generate,
    "dataset": _upload,
}
