"""Run a job: hold its lease, report its progress, and store how it ended."""

import time
from collections.abc import Callable
from contextlib import suppress

import structlog
from redis import RedisError
from tenacity import retry, retry_if_exception_type, wait_fixed

from drcore.errors import DrmapError
from drcore.support.progress import Progress
from drmap_backend.backtests.service import run_backtest, run_overview
from drmap_backend.basemaps.service import run_fit, run_import
from drmap_backend.common.problems import NotFoundError
from drmap_backend.datasets.service import run_generation, run_upload
from drmap_backend.drift.service import run_drift
from drmap_backend.files.service import run_file
from drmap_backend.monitors.teaching import run_lesson, run_retraining
from drmap_backend.operations.migration import run_migration
from drmap_backend.points.service import run_addplot
from drmap_backend.scoring.service import run_comparison, run_part, run_score
from drmap_backend.storage.outages import is_transient, unavailable
from drmap_backend.store import Store

RUNNERS: dict[str, Callable[[Store, str, Progress], None]] = {
    "score": run_score,
    "compare": run_comparison,
    "trial": run_part,
    "basemap": run_fit,
    "addplot": run_addplot,
    "synthetic": run_generation,
    "dataset": run_upload,
    "import": run_import,
    "migration": run_migration,
    "teach": run_lesson,
    "retrain": run_retraining,
    "backtest": run_backtest,
    "overview": run_overview,
    "file": run_file,
    "drift": run_drift,
}

_REPORT_SECONDS = 0.25
_RETRY_SECONDS = 1

log = structlog.get_logger()


class _Unwanted(BaseException):
    """The job was cancelled. Not an Exception, so that no method's library swallows it."""


def run_job(store: Store, job_id: str, holder: str) -> None:
    with suppress(NotFoundError):  # A part goes when its whole is cancelled.
        if not store.leases.start(job_id, holder):
            return
        state = store.jobs.state(job_id)
        start = time.monotonic()
        details = {"job_id": job_id, "kind": state["kind"], "request_id": state["request_id"]}
        with structlog.contextvars.bound_contextvars(**details):
            log.info("job started", attempt=int(state["attempts"]))
            outcome = _outcome(store, job_id, holder, state["kind"])
            log.info("job ended", outcome=outcome, seconds=round(time.monotonic() - start, 3))


def _outcome(store: Store, job_id: str, holder: str, kind: str) -> str:
    try:
        RUNNERS[kind](store, job_id, _reporter(store, job_id, holder))
    except _Unwanted:
        return "cancelled"
    except DrmapError as error:
        failure = error
    except RedisError as error:
        if is_transient(error):
            _hand_back(store, job_id, holder)
            return "interrupted"
        failure = unavailable(error)
    except Exception as error:
        log.exception("job failed")
        failure = DrmapError(f"the job failed with {error!r:.500}")
    else:
        return "done"
    store.jobs.fail(job_id, failure)
    return failure.code


@retry(retry=retry_if_exception_type(RedisError), wait=wait_fixed(_RETRY_SECONDS))
def _hand_back(store: Store, job_id: str, holder: str) -> None:
    """Redis went away or cannot write, which is no fault of the job's."""
    store.leases.release(job_id, holder, "is free")


def _reporter(store: Store, job_id: str, holder: str) -> Progress:
    reported = time.monotonic()

    def report(share: float) -> None:
        nonlocal reported
        if time.monotonic() - reported >= _REPORT_SECONDS:
            with suppress(RedisError):  # Redis may well be back before the work is done.
                if not store.leases.report(job_id, holder, share):
                    raise _Unwanted
            reported = time.monotonic()

    return report
