"""Which workers are alive and ready, and which methods they have."""

from typing import Any

from pydantic import BaseModel
from redis import Redis

from drmap_store import keys

HEARTBEAT_SECONDS = 2.0
_SILENCE_SECONDS = 10


class Worker(BaseModel):
    name: str
    methods: list[str]


class Workers:
    """A sorted set by time of expiry. Times are Redis's, since machines' clocks differ."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def announce(self, worker: Worker) -> None:
        now, transaction = self._now(), self._redis.pipeline()
        transaction.zadd(keys.WORKERS, {worker.model_dump_json(): now + _SILENCE_SECONDS})
        transaction.zremrangebyscore(keys.WORKERS, "-inf", now)
        transaction.execute()

    def withdraw(self, worker: Worker) -> None:
        self._redis.zrem(keys.WORKERS, worker.model_dump_json())

    def alive(self) -> list[Worker]:
        members: Any = self._redis.zrangebyscore(keys.WORKERS, self._now(), "+inf")
        return [Worker.model_validate_json(member) for member in members]

    def methods(self) -> set[str]:
        return {method for worker in self.alive() for method in worker.methods}

    def _now(self) -> int:
        time: Any = self._redis.time()
        return int(time[0])
