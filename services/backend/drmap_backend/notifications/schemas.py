"""A message, as it waits in an outbox."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel
from pydantic_core import to_json

from drmap_backend.incidents.schemas import Incident


class Message(BaseModel):
    type: Literal["opened", "worsened", "ended", "test"]
    timestamp: datetime
    """When the incident opened, worsened or ended, by Redis's clock."""
    incident: Incident
    shelved_until: datetime | None = None
    """Set while the message waits for the end of a shelf under which it arose."""
    failing_since: datetime | None = None

    @property
    def id(self) -> str:
        return f"{self.incident.id}-{self.type}"

    @property
    def opening_id(self) -> str:
        return f"{self.incident.id}-opened"

    def payload(self) -> bytes:
        """The body of a webhook."""
        kind = "test" if self.type == "test" else f"incident.{self.type}"
        data = self.incident.model_dump(mode="json")
        body = {"type": kind, "timestamp": self.timestamp, "data": data}
        return to_json(body, inf_nan_mode="null")
