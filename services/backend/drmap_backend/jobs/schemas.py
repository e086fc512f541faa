"""A job as its caller sees it, and the queues in which it waits."""

from typing import Any, Literal

from drmap_backend.common.problems import Problem
from drmap_backend.common.schemas import (
    Reply,
)

Kind = Literal[
    "score",
    "compare",
    "trial",
    "basemap",
    "addplot",
    "synthetic",
    "dataset",
    "import",
    "migration",
    "teach",
    "retrain",
    "backtest",
    "overview",
    "file",
    "drift",
]
Status = Literal["queued", "running", "done", "failed", "cancelled"]

DEFAULT_QUEUE = "drmap:queue"


class Job(Reply):
    """Work that runs on a worker."""

    id: str
    """The job's id."""
    kind: Kind
    """The call that started it."""
    status: Status
    """Where it stands."""
    progress: float
    """The share of the work done, from 0 to 1."""
    error: Problem | None = None
    """Why it failed."""
    result: dict[str, Any] | None = None
    """Once it is done, the reply that the call would have given."""

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


def method_queue(method: str) -> str:
    """A fit waits in its method's queue, which only the workers that have the method read."""
    return f"{DEFAULT_QUEUE}:{method}"
