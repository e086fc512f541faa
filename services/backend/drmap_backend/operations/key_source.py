"""Where the gateway that started last got its API key, so that `drmap key` prints one that works.

Of a key that the operator gave, Redis holds only a salted, slow hash.
"""

import hashlib
import secrets
from typing import cast

from redis import Redis

from drmap_backend.storage import keys
from drmap_backend.storage.transaction import Transaction

_GENERATED = "generated"
# OWASP's count for PBKDF2 with SHA-256, since an operator's key may be as weak as a password.
_ROUNDS = 600_000


class KeySource:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def note(self, given: str | None) -> None:
        """`given` is a starting gateway's DRMAP_API_KEY."""
        if self.is_given(given) if given else self.is_generated():
            return  # A gateway should start even while Redis cannot write.
        source = _salted_hash(given, secrets.token_hex(16)) if given else _GENERATED
        transaction = Transaction(self._redis)
        transaction.add("SET", keys.API_KEY_SOURCE, source)
        transaction.run()

    def is_known(self) -> bool:
        return bool(self._noted())

    def is_generated(self) -> bool:
        return self._noted() == _GENERATED

    def is_given(self, key: str) -> bool:
        salt, is_hash, _ = (noted := self._noted()).partition(":")
        return bool(is_hash) and noted == _salted_hash(key, salt)

    def _noted(self) -> str:
        return cast(bytes, self._redis.get(keys.API_KEY_SOURCE) or b"").decode()


def _salted_hash(key: str, salt: str) -> str:
    return f"{salt}:{hashlib.pbkdf2_hmac('sha256', key.encode(), salt.encode(), _ROUNDS).hex()}"
