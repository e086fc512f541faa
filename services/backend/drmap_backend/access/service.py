"""Making and revoking named keys."""

import hashlib
import re
import secrets
from datetime import UTC, datetime

from drmap_backend.access.schemas import SERVICE_KEY_NAME, KeyRequest, NewKey
from drmap_backend.access.store import Keys, StoredKey
from drmap_backend.common.problems import ConflictError, NotFoundError

_PREFIX = "drmap_"
_SECRET_BYTES = 32
_SECRET = re.compile(f"{_PREFIX}[0-9a-f]{{{2 * _SECRET_BYTES}}}")


def create(keys: Keys, request: KeyRequest) -> NewKey:
    secret = _PREFIX + secrets.token_hex(_SECRET_BYTES)
    key = NewKey(name=request.name, role=request.role, created=datetime.now(UTC), secret=secret)
    if not keys.add(StoredKey(**key.model_dump(exclude={"secret"}), digest=digest_of(secret))):
        raise ConflictError(
            f"name: there is already a key called {key.name!r}; revoke it or choose another name"
        )
    return key


def revoke(keys: Keys, name: str) -> None:
    if name == SERVICE_KEY_NAME:
        raise ConflictError(
            "the service's own key cannot be revoked; to replace it, restart the gateways with "
            "another DRMAP_API_KEY"
        )
    if not keys.revoke(name):
        raise NotFoundError("key", name)


def is_secret(text: str) -> bool:
    """Whether it has the form of a named key's secret."""
    return _SECRET.fullmatch(text) is not None


def digest_of(secret: str) -> str:
    """256 random bits cannot be guessed, so they need neither a salt nor a slow hash."""
    return hashlib.sha256(secret.encode()).hexdigest()
