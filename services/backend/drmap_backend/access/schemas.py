"""The requests and replies about keys."""

from datetime import datetime
from typing import ClassVar, Literal, get_args

from pydantic import Field, field_validator

from drmap_backend.common.schemas import Reply, Request
from drmap_backend.monitors.schemas import NAME_PATTERN

MAX_KEYS = 10_000
SERVICE_KEY_NAME = "admin"
"""The name of the service's own key: DRMAP_API_KEY, or the generated one."""
_RESERVED_NAMES = {SERVICE_KEY_NAME: "the service's own key", "self": "GET /keys/self"}

Role = Literal["read", "send", "operate", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
"""Each may do all that those before it may."""


class KeyRequest(Request):
    name: str = Field(max_length=200, pattern=NAME_PATTERN)
    """Who or what holds the key. It has no slash, and is neither `admin` nor `self`."""
    role: Role
    """What the key may do. Each role includes those before it."""

    example: ClassVar = {"name": "line-3-gateway", "role": "send"}

    @field_validator("name")
    @classmethod
    def _is_free(cls, name: str) -> str:
        if name in _RESERVED_NAMES:
            raise ValueError(f"{name!r} is reserved for {_RESERVED_NAMES[name]}")
        return name


class Caller(Reply):
    """Whom the service takes a caller for."""

    name: str | None
    """The key's name: `admin` for the service's own key, and null where no key was needed."""
    role: Role
    """What the caller may do."""

    def has(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


class Key(Reply):
    """A named key, without its secret."""

    name: str
    """Who or what holds it."""
    role: Role
    """What it may do."""
    created: datetime
    """When it was made."""


class NewKey(Key):
    """A key that has just been made."""

    secret: str = Field(repr=False)
    """Send this as `Authorization: Bearer SECRET`. It cannot be shown again."""
