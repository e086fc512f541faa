"""Data folders, filled and read without a gateway."""

from contextlib import contextmanager

import drcore
from drmap.launcher.embedded_redis import embedded_redis
from drmap_backend.basemaps.schemas import BasemapInfo
from drmap_backend.common.settings import StoreSettings
from drmap_backend.points.batches import Caller
from drmap_backend.points.service import judge, record_blocking
from drmap_backend.storage import keys
from drmap_backend.store import Store
from tests.support.data import blobs


@contextmanager
def store_in(data_dir):
    with embedded_redis(data_dir) as (_, url):
        store = Store(StoreSettings(redis_url=url))
        store.open()
        yield store


def add_basemaps(store, count, n_rows=60):
    """Gives their ids, oldest first."""
    basemap = drcore.Basemap.fit(blobs(n_rows)[0], method="pca")
    infos = (BasemapInfo.describe(basemap, keys.new_id(), None, []) for _ in range(count))
    return [store.basemaps.add(basemap, info).id for info in infos]


def basemaps_in(data_dir):
    """The ids, oldest first, of basemaps that are each checked to open."""
    with store_in(data_dir) as store:
        return sorted(
            info.id for info in store.basemaps.everything() if store.basemaps.get(info.id)
        )


def addplot(store, request, call_id=None):
    return record_blocking(store, judge(store, request, Caller(call_id)))
