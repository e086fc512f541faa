"""Waiting for Redis on the event loop, where a waiting call holds no thread."""

import time
from collections.abc import AsyncIterator

from anyio import to_thread
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from drmap_backend.common.problems import HistoryGapError
from drmap_backend.common.settings import PATIENCE_SECONDS
from drmap_backend.points.history import READ_AFTER, entries_and_gap
from drmap_backend.points.journal import Entry, Journal
from drmap_backend.points.schemas import Record
from drmap_backend.storage import keys

_CHECK_MILLISECONDS = 2000
_READ = 200


class Watcher:
    def __init__(self, redis_url: str) -> None:
        self._redis = Redis.from_url(
            redis_url,
            socket_timeout=PATIENCE_SECONDS,
            retry=Retry(NoBackoff(), 0),
            max_connections=10_000,
        )
        self._read_after = self._redis.register_script(READ_AFTER)

    async def job_end(self, job_id: str, seconds: float) -> bool:
        """Wait until the job has ended. False if the time is up first."""
        deadline = time.monotonic() + seconds
        signal = keys.job_ended(job_id)
        while (left := int(1000 * (deadline - time.monotonic()))) > 0:
            if await self._redis.xread({signal: 0}, block=min(left, _CHECK_MILLISECONDS)):
                return True
        return False

    async def records(
        self, journal: Journal, after: str
    ) -> AsyncIterator[Record | HistoryGapError]:
        """The history's later records as they come, for as long as its owner exists.

        Where records were trimmed before they could be read, the error stands in their place.
        """
        names = keys.history(journal.id), keys.trimmed(journal.id)
        async for found in self.entries(*names, journal.owner_key, after):
            if isinstance(found, HistoryGapError):
                yield found
            else:
                for record in await to_thread.run_sync(journal.records, map(journal.row, found)):
                    yield record

    async def entries(
        self, stream: str, trimmed: str, owner: str, after: str
    ) -> AsyncIterator[list[Entry] | HistoryGapError]:
        """Those of any stream, while the key `owner` exists. `trimmed` has its last lost cursor."""
        while await self._redis.exists(owner):
            await self._redis.xread({stream: after}, count=1, block=_CHECK_MILLISECONDS)
            reply = await self._read_after([stream, trimmed], [after, "+", _READ])
            entries, gap = entries_and_gap(reply, after, is_history=stream != keys.INCIDENT_EVENTS)
            if gap:
                yield gap
                after = gap.resume_after
            if entries:
                yield entries
                after = entries[-1][0].decode()

    async def close(self) -> None:
        await self._redis.aclose()
