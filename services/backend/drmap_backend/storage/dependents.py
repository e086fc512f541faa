"""Expiring keys that were made for a basemap, such as its jobs' results. They go when it does."""

from collections.abc import Iterable
from typing import Any

from redis import Redis

from drmap_backend.storage import keys
from drmap_backend.storage.transaction import Transaction, now

_KEYS_PER_CALL = 500


def attach(
    redis: Redis, transaction: Transaction, basemap_id: str, names: Iterable[str], seconds: int
) -> None:
    """List keys that expire in `seconds` as the basemap's, and forget those that have expired."""
    listing = keys.dependents(basemap_id)
    time = now(redis)
    transaction.add("ZREMRANGEBYSCORE", listing, "-inf", f"({time}")
    for name in names:
        transaction.add("ZADD", listing, time + seconds, name)
    transaction.add("EXPIRE", listing, seconds)


def remove_all(redis: Redis, basemap_id: str) -> None:
    listing = keys.dependents(basemap_id)
    names: Any
    while names := redis.zrange(listing, 0, _KEYS_PER_CALL - 1):
        redis.unlink(*names)
        redis.zrem(listing, *names)
