"""Waiting for Redis on the event loop, where a waiting call holds no thread."""

from redis.asyncio import Redis

from drmap_store import keys


class Watcher:
    def __init__(self, redis_url: str) -> None:
        self._redis = Redis.from_url(redis_url, socket_timeout=None, max_connections=10_000)

    async def job_end(self, job_id: str, seconds: float) -> None:
        """Return when the job has ended, or the time is up."""
        await self._redis.xread({keys.job_ended(job_id): 0}, block=max(1, int(seconds * 1000)))

    async def close(self) -> None:
        await self._redis.aclose()
