"""Each basemap's addplot results, oldest first, in a Redis stream."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter
from redis import Redis

from drcore.monitor.results import AddplotResult
from drcore.parallel import spans
from drmap_schemas.addplot import Record
from drmap_schemas.base import Page
from drmap_schemas.problems import NotFoundError
from drmap_store import keys

PIECE = 1000
CURSOR_PATTERN = r"^[0-9]{1,18}-[0-9]{1,18}$"

_RESULT = TypeAdapter(AddplotResult)

# One script, so that a deletion can never leave a history without its basemap.
_APPEND = """
local basemap, history, marker = KEYS[1], KEYS[2], KEYS[3]
if redis.call('EXISTS', basemap) == 0 then return 0 end
if marker and not redis.call('SET', marker, 1, 'NX', 'EX', 86400) then return 1 end
for i = 2, #ARGV do
    redis.call('XADD', history, 'MAXLEN', '~', ARGV[1], '*', 'result', ARGV[i])
end
return 1
"""


class History:
    def __init__(self, redis: Redis, limit: int) -> None:
        self._redis, self._limit = redis, limit
        self._append = redis.register_script(_APPEND)

    def append(
        self, basemap_id: str, results: Sequence[AddplotResult], job_id: str | None = None
    ) -> None:
        """Record results, or with none just check that the basemap is still there.

        A job that runs again skips the pieces that it has already recorded.
        """
        for number, span in enumerate(spans(max(len(results), 1), PIECE)):
            names = [keys.entry("basemap", basemap_id), keys.history(basemap_id)]
            if job_id is not None:
                names.append(keys.recorded(job_id, number))
            if not self._append(names, [self._limit, *map(_RESULT.dump_json, results[span])]):
                raise NotFoundError("basemap", basemap_id)

    def page(self, basemap_id: str, after: str | None, limit: int) -> Page[Record]:
        start = "-" if after is None else f"({after}"
        entries: Any = self._redis.xrange(keys.history(basemap_id), start, "+", limit + 1)
        items = [_record(cursor.decode(), fields) for cursor, fields in entries[:limit]]
        return Page(items=items, next=items[-1].cursor if len(entries) > limit else None)


def _record(cursor: str, fields: dict[bytes, bytes]) -> Record:
    recorded = datetime.fromtimestamp(int(cursor.partition("-")[0]) / 1000, UTC)
    return Record(cursor=cursor, recorded=recorded, result=_RESULT.validate_json(fields[b"result"]))
