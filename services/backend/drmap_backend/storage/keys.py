"""The layout of the keys. An id always comes last, so no id can name a key of another kind."""

import secrets
import time
from datetime import UTC, datetime
from typing import Literal, get_args

FORMAT_VERSION = 3
# Version 1 has older basemap files. Neither it nor 2 has monitors or packed records.
READABLE_VERSIONS = ("1", "2", "3")

FORMAT = "drmap:format_version"
API_KEY = "drmap:api_key"
API_KEY_SOURCE = "drmap:api_key_source"
OPEN_JOBS = "drmap:open_jobs"
DATASET_USES = "drmap:dataset_uses"
WORKERS = "drmap:workers"
# Hashes by a monitor's name: its definition, and the two halves of its entry in the list.
MONITORS = "drmap:monitors"
MONITOR_HEADS = "drmap:monitor_heads"
MONITOR_STATUSES = "drmap:monitor_statuses"
# Sorted sets of names, by when each leaves the shelf, falls silent, or has rows to summarise.
SHELVES = "drmap:shelves"
DEADLINES = "drmap:deadlines"
UNSUMMARISED = "drmap:unsummarised"
INCIDENTS = "drmap:index:incident"
INCIDENT_EVENTS = "drmap:incident_events"
# The names of the operator's destinations, and a hash of the causes for those that fail.
DESTINATIONS = "drmap:destinations"
FAILING_DESTINATIONS = "drmap:failing_destinations"


def new_id() -> str:
    """A random id that sorts by its time of making, so a list needs no other order."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(8)}"


def time_of(new: str) -> datetime:
    """When `new_id` made this id."""
    return datetime.fromtimestamp(int(new[:14], 16) / 1e6, UTC)


def chunk(blob_id: str, number: int) -> str:
    return f"drmap:chunk:{number}:{blob_id}"


def entry(kind: str, entry_id: str) -> str:
    return f"drmap:{kind}:{entry_id}"


def index(kind: str) -> str:
    return f"drmap:index:{kind}"


def history(basemap_id: str) -> str:
    return f"drmap:history:{basemap_id}"


def monitoring(basemap_id: str) -> list[str]:
    """A basemap's history, its streams' states, the ids in its history, and that one's size."""
    parts = "levels", "seen", "history_bytes"
    return [history(basemap_id), *(f"drmap:{part}:{basemap_id}" for part in parts)]


def trimmed(basemap_id: str) -> str:
    """The cursor of the newest record that was trimmed from the history."""
    return f"drmap:trimmed:{basemap_id}"


def writers(basemap_id: str, stream: str) -> str:
    """The queue of those who want to write to a stream."""
    return f"drmap:writers:{stream}:{basemap_id}"


def dependents(basemap_id: str) -> str:
    return f"drmap:belongings:{basemap_id}"


def annex(basemap_id: str) -> str:
    """A hash for what another protocol's router keeps about a basemap."""
    return f"drmap:batches:{basemap_id}"


def of_basemap(basemap_id: str) -> list[str]:
    """What goes when the basemap does, apart from its `dependents`."""
    return [*monitoring(basemap_id), trimmed(basemap_id), annex(basemap_id)]


def job(job_id: str) -> str:
    return f"drmap:job:{job_id}"


def job_ended(job_id: str) -> str:
    return f"drmap:job_ended:{job_id}"


def idempotency(key: str) -> str:
    return f"drmap:idempotency:{key}"


MonitorPart = Literal[
    "revision", "versions", "pace", "incidents", "spans", "kept", "summarised", "minutes", "hours",
    "days",
]  # fmt: skip


def of_monitor(part: MonitorPart, monitor_id: str) -> str:
    """A monitor's own keys go by its id, so that a new one of the same name starts clean.

    Its history and its stream have the same keys as a basemap's.
    """
    return f"drmap:monitor_{part}:{monitor_id}"


def incident(incident_id: str) -> str:
    return f"drmap:incident:{incident_id}"


def all_of_monitor(monitor_id: str) -> list[str]:
    own = [of_monitor(part, monitor_id) for part in get_args(MonitorPart)]
    return [*own, *monitoring(monitor_id), trimmed(monitor_id)]


def users(basemap_id: str) -> str:
    """The names of the monitors that a basemap judges for."""
    return f"drmap:users:{basemap_id}"


def known_faults(basemap_id: str) -> str:
    """The labelled incidents on a basemap, and on those that were taught from it."""
    return f"drmap:known_faults:{basemap_id}"
