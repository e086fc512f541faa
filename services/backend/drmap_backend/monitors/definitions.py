"""A monitor as Redis holds it, apart from its stream and its history."""

import secrets
from datetime import datetime

from pydantic import BaseModel
from pydantic_core import to_json

from drmap_backend.incidents.schemas import Facts
from drmap_backend.monitors.schemas import MonitorOptions, Version
from drmap_backend.storage import keys
from drmap_backend.storage.transaction import Writes

MONITOR_STREAM = "monitor"
"""The name of a monitor's only stream."""


class StoredVersion(Version):
    family: str
    """The basemap that this one was taught from in the end. They share their known faults."""
    layout: tuple[tuple[str, ...], tuple[str, ...]]
    """So that its records can be read after its basemap has been deleted."""
    job_id: str | None = None
    """The job that made it, which must not make another if it runs twice."""


class Definition(BaseModel, frozen=True):
    id: str
    name: str
    created: datetime
    basemap_id: str = ""
    version: int = 0
    family: str = ""
    options: MonitorOptions = MonitorOptions()
    shelved_until: datetime | None = None
    silence: Facts | None = None
    """The open incident of that kind, which the next point ends."""
    revision: str = ""
    """It changes with every write, so that points are recorded only under the present one."""

    @property
    def revision_key(self) -> str:
        return keys.of_monitor("revision", self.id)

    def write(self, writes: Writes, **changes: object) -> Definition:
        """Add the commands that store it with these changes, and give what they store."""
        new = self.model_copy(update=changes | {"revision": secrets.token_hex(8)})
        head = new.model_dump(include={"name", "basemap_id", "version", "shelved_until"})
        writes.add("SET", new.revision_key, new.revision)
        writes.add("HSET", keys.MONITORS, new.name, new.model_dump_json())
        writes.add("HSET", keys.MONITOR_HEADS, new.name, to_json(head).decode())
        return new
