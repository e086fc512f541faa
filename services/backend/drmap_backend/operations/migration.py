"""Bringing the Redis data of an older release up to date.

An older basemap file opens as it is, but its detector is then fitted again each time that a process
loads it. So a job rewrites each such file once, while the service already runs.
"""

import io
from contextlib import suppress

import structlog
from redis import RedisError

import drcore
from drcore.errors import DrmapError
from drcore.monitor.archive import is_current
from drcore.support.progress import Progress
from drmap_backend.common.schemas import Request
from drmap_backend.jobs.store import Call
from drmap_backend.storage import keys
from drmap_backend.storage.transaction import Transaction
from drmap_backend.store import Store

log = structlog.get_logger()


def upgrade(store: Store) -> None:
    """Call this before writing anything. Older releases refuse the data from then on."""
    if store.redis.get(keys.FORMAT) == str(keys.FORMAT_VERSION).encode():
        return
    # Parts that start together share one job. Without any, as in a full Redis, loading is slower.
    with suppress(DrmapError, RedisError):
        call = Call(idempotency_key=f"migration to format version {keys.FORMAT_VERSION}")
        store.jobs.submit("migration", Request(), call)
    transaction = Transaction(store.redis)
    transaction.add("SET", keys.FORMAT, keys.FORMAT_VERSION)
    transaction.run()


def run_migration(store: Store, job_id: str, progress: Progress) -> None:
    basemap_ids = store.basemaps.ids()
    for done, basemap_id in enumerate(basemap_ids):
        progress(done / len(basemap_ids))
        try:
            if not is_current(io.BytesIO(content := store.basemaps.file(basemap_id))):
                store.basemaps.rewrite(basemap_id, drcore.Basemap.load(io.BytesIO(content)))
        except DrmapError as error:  # One that is damaged or deleted must not stop the rest.
            log.warning("a basemap was not migrated", basemap_id=basemap_id, cause=str(error))
    store.jobs.finish(job_id, b"{}")
