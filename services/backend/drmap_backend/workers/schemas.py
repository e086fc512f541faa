"""What the service says of its own state."""

from typing import Any, Literal

from drmap_backend.common.schemas import (
    Reply,
)


class Health(Reply):
    """The gateway is alive."""

    status: Literal["alive"] = "alive"
    """Always `alive`."""
    version: str
    """The release of drmap."""


class Readiness(Reply):
    """The service can take any call."""

    status: Literal["ready"] = "ready"
    """Always `ready`; otherwise the reply is a problem document."""
    workers: int
    """How many workers answer."""


class MethodInfo(Reply):
    """A way to draw a map."""

    name: str
    """The name to pass as `method`."""
    available: bool
    """Whether a running worker has it."""
    summary: str
    """What it is good for."""
    setup: str | None
    """What to do on a worker to make it available; null if every worker has it."""
    max_rows: int | None
    """The most rows that it takes; null for no limit."""
    params: dict[str, Any]
    """The JSON schema of each parameter."""
