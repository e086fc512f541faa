from typing import Any, Literal

from drmap_backend.common.problems import Problem
from drmap_backend.common.schemas import Reply

Kind = Literal["score", "compare", "trial", "basemap", "addplot", "synthetic", "dataset"]
Status = Literal["queued", "running", "done", "failed", "cancelled"]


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
