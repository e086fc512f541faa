"""Which workers are alive and ready, and which methods they have."""

from typing import Any

from pydantic import BaseModel
from redis import Redis

from drmap_backend.storage import keys
from drmap_backend.storage.transaction import Transaction, now

HEARTBEAT_SECONDS = 1.0
_SILENCE_SECONDS = 10


class Worker(BaseModel):
    name: str
    methods: list[str]


class Workers:
    """A sorted set by time of expiry."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def announce(self, worker: Worker) -> None:
        time = now(self._redis)
        transaction = Transaction(self._redis)
        transaction.add("ZADD", keys.WORKERS, time + _SILENCE_SECONDS, worker.model_dump_json())
        transaction.add("ZREMRANGEBYSCORE", keys.WORKERS, "-inf", time)
        transaction.run()

    def withdraw(self, worker: Worker) -> None:
        self._redis.zrem(keys.WORKERS, worker.model_dump_json())

    def alive(self) -> list[Worker]:
        members: Any = self._redis.zrangebyscore(keys.WORKERS, now(self._redis), "+inf")
        return [Worker.model_validate_json(member) for member in members]

    def methods(self) -> set[str]:
        return {method for worker in self.alive() for method in worker.methods}
