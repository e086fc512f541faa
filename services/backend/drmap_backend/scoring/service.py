"""Scoring an embedding, and comparing methods. Each run of a comparison is a job of its own."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from cachetools import TTLCache
from pydantic import TypeAdapter

import drcore
from drcore.comparison.comparing import build_report, dense_rows, own_outputs, score_run, scorer_for
from drcore.comparison.grid import MethodSpec, check_row_count
from drcore.comparison.results import ScoredRun
from drcore.comparison.runs import run_method
from drcore.metrics.scored_data import labels_beside
from drcore.support.documents import result_json
from drcore.support.progress import Progress
from drmap_backend.common.problems import ConflictError, NotFoundError
from drmap_backend.datasets.service import check_sources
from drmap_backend.jobs.schemas import DEFAULT_QUEUE, method_queue
from drmap_backend.scoring.schemas import CompareRequest, ScoreRequest
from drmap_backend.storage.keys import time_of

if TYPE_CHECKING:
    from drmap_backend.store import Store

_SCORED_RUN = TypeAdapter(ScoredRun)


class _Cached(NamedTuple):
    scorer: drcore.Scorer
    runs: list[tuple[MethodSpec, int]]
    """Those of a comparison, with their seeds."""


# Scoring another embedding of the same data reuses the data's share of the work.
_cache: TTLCache[Hashable, _Cached] = TTLCache(
    512 << 20, ttl=600, getsizeof=lambda cached: cached.scorer.nbytes
)


def run_score(store: Store, job_id: str, progress: Progress) -> None:
    request = store.jobs.request(job_id, ScoreRequest)
    key = store.jobs.fingerprint(job_id, without="embedding")
    if (labels := labels_beside(request.embedding, request.data, request.labels)) is not None:
        request.labels, key = labels, None  # They are this embedding's, and no other's.
    cached = _cache.get(key) or _Cached(drcore.Scorer(request.data, **request.scoring()), [])
    _remember(key, cached)
    report = cached.scorer.score(
        request.embedding, per_row=request.per_row, plots=request.plots, progress=progress
    )
    store.jobs.finish(job_id, result_json(report))


def part_queues(store: Store, request: CompareRequest) -> list[str]:
    """The queue for each run of this comparison. Refuses one that is too large."""
    request.check(check_sources(store, request), list(request.own()))
    offered = store.workers.methods()
    # Any worker can say why a method is not available.
    return [
        method_queue(spec.method) if spec.method in offered else DEFAULT_QUEUE
        for spec, _ in request.runs()
    ]


def run_part(store: Store, job_id: str, progress: Progress) -> None:
    state = store.jobs.state(job_id)
    whole = state["whole"]
    scorer, runs = _cache.get(whole) or _prepare(whole, store.jobs.request(whole, CompareRequest))
    drawn = run_method(*runs[int(state["part"])], dense_rows(scorer), progress=progress)
    store.jobs.finish(job_id, result_json(score_run(scorer, drawn)))


def run_comparison(store: Store, job_id: str, progress: Progress) -> None:
    """Runs once all of its parts have ended."""
    request = store.jobs.request(job_id, CompareRequest)
    scorer, runs = _cache.get(job_id) or _prepare(job_id, request)
    scored = [score_run(scorer, own) for own in own_outputs(scorer, request, request.own())]
    part_ids = store.jobs.state(job_id)["parts"].split()
    scored += [
        _scored_run(store, part_id, *run) for part_id, run in zip(part_ids, runs, strict=True)
    ]
    report = build_report(scorer, scored, specs=request.specs())
    reply = replace(report, url=f"/compare/{job_id}/report")
    store.jobs.finish(job_id, result_json(reply))


def comparison_json(store: Store, job_id: str) -> tuple[bytes, datetime]:
    """A finished comparison, and when it was asked for."""
    job, result = store.jobs.get(job_id)
    if job.kind != "compare" or result is None:
        raise ConflictError(f"job {job.id} is not a finished comparison")
    return bytes(store.jobs.read(result)), time_of(job.id)


def _prepare(job_id: str, request: CompareRequest) -> _Cached:
    cached = _Cached(scorer_for(request.data, request.scoring()), request.runs())
    # The gateway may have left files unread, and matches no ids. No method runs on bad input.
    check_row_count(len(cached.scorer.data.space))
    own_outputs(cached.scorer, request, request.own())
    _remember(job_id, cached)
    return cached


def _remember(key: Hashable, cached: _Cached) -> None:
    if key and cached.scorer.nbytes <= _cache.maxsize:
        _cache[key] = cached


def _scored_run(store: Store, part_id: str, spec: MethodSpec, seed: int) -> ScoredRun:
    cause = "its result was lost"
    with suppress(NotFoundError):
        part, result = store.jobs.get(part_id)
        if result:
            return _SCORED_RUN.validate_json(store.jobs.read(result))
        if part.error:
            cause = part.error.detail
    return ScoredRun(spec.title, seed, error=cause)
