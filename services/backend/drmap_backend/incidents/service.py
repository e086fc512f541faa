"""Finding incidents, and their rows."""

from typing import TYPE_CHECKING

from drmap_backend.common.schemas import Page
from drmap_backend.incidents.schemas import Incident, IncidentPage
from drmap_backend.points.history import cursor_parts, page_of
from drmap_backend.points.schemas import Record
from drmap_backend.storage import keys

if TYPE_CHECKING:
    from drmap_backend.store import Store


def page(store: Store, wanted: IncidentPage) -> Page[Incident]:
    index = keys.INCIDENTS
    if wanted.monitor is not None:
        index = keys.of_monitor("incidents", store.monitors.definition(wanted.monitor).id)
    return store.incidents.page(index, wanted, wanted.after, wanted.limit)


def page_of_rows(store: Store, incident_id: str, after: str | None, limit: int) -> Page[Record]:
    incident = store.incidents.get(incident_id)
    if incident.kind == "silent":
        return Page(items=[], next=None)
    journal = store.monitors.journal(store.monitors.definition(incident.monitor))
    first = max(incident.start, cursor_parts(after)[0] + 1 if after else 0)
    last = (
        cursor_parts(store.history.newest(journal.id))[0] if incident.end is None else incident.end
    )
    return page_of(journal, store.history.rows_between(journal, first, last), limit)
