"""Named keys in Redis, which holds only the hashes of their secrets."""

import secrets
from typing import cast

from pydantic import TypeAdapter
from redis import Redis

from drcore.errors import LimitError, as_input_errors
from drmap_backend.access.schemas import MAX_KEYS, Key

# A hash by name.
_KEYS = "drmap:named_keys"
# Changes with every key that is added or revoked, so that a gateway need only poll this. It is
# random because a counter could repeat itself after Redis's data is replaced.
_REVISION = "drmap:named_keys_revision"
# The digests of revoked keys, which a restore must not bring back.
_REVOKED = "drmap:revoked_keys"

_ADD = """
local name, entry, digest, revision, most = unpack(ARGV)
if redis.call('HEXISTS', KEYS[1], name) == 1 or redis.call('SISMEMBER', KEYS[3], digest) == 1 then
  return 0
end
if redis.call('HLEN', KEYS[1]) >= tonumber(most) then return -1 end
redis.call('HSET', KEYS[1], name, entry)
redis.call('SET', KEYS[2], revision)
return 1
"""
# The deletion comes first: a full Redis allows it, and then lets the script finish.
_REVOKE = """
local name, revision = unpack(ARGV)
local entry = redis.call('HGET', KEYS[1], name)
if not entry then return 0 end
local digest = cjson.decode(entry).digest
redis.call('HDEL', KEYS[1], name)
redis.call('SET', KEYS[2], revision)
redis.call('SADD', KEYS[3], digest)
return 1
"""


class StoredKey(Key):
    digest: str
    """The SHA-256 of its secret, in hex."""


_BACKUP = TypeAdapter(list[StoredKey])


class Keys:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._add = redis.register_script(_ADD)
        self._revoke = redis.register_script(_REVOKE)

    def add(self, key: StoredKey) -> bool:
        """False if its name is taken, or its secret was revoked."""
        arguments = key.name, key.model_dump_json(), key.digest, secrets.token_hex(8), MAX_KEYS
        outcome = self._add([_KEYS, _REVISION, _REVOKED], arguments)
        if outcome == -1:
            raise LimitError(f"there are already {MAX_KEYS:,} keys; revoke one first")
        return bool(outcome)

    def revoke(self, name: str) -> bool:
        """False if there is no such key."""
        return bool(self._revoke([_KEYS, _REVISION, _REVOKED], [name, secrets.token_hex(8)]))

    def everything(self) -> list[StoredKey]:
        """In the order of their names."""
        entries = cast(list[bytes], self._redis.hvals(_KEYS))
        return sorted(map(StoredKey.model_validate_json, entries), key=lambda key: key.name)

    def revision(self) -> bytes | None:
        return cast(bytes | None, self._redis.get(_REVISION))

    def dump(self) -> bytes:
        """All keys as JSON for a backup, with hashes and no secrets."""
        return _BACKUP.dump_json(self.everything())

    def restore(self, dumped: bytes) -> int:
        """Add those keys of a `dump` that are absent and were not revoked here, and count them."""
        with as_input_errors():
            keys = _BACKUP.validate_json(dumped)
        return sum(map(self.add, keys))
