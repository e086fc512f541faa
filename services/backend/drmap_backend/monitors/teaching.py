"""New versions of a monitor from its own history. Each is a job."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from pydantic_core import to_json

import drcore
from drcore.errors import InputError
from drcore.support.progress import Progress, subprogress
from drcore.tables.assembly import columns_of, concatenate_columns, table_of_columns
from drcore.tables.matrices import column_of_cells
from drcore.tables.table import Provenance, Table
from drmap_backend.basemaps.schemas import BasemapInfo
from drmap_backend.common.problems import ConflictError
from drmap_backend.incidents.schemas import Incident
from drmap_backend.incidents.store import KEPT_ROWS
from drmap_backend.monitors.definitions import Definition
from drmap_backend.monitors.schemas import Reason, RetrainRequest, TeachRequest
from drmap_backend.monitors.service import next_version
from drmap_backend.points.history import cursor_parts
from drmap_backend.points.journal import Journal, Row, alike
from drmap_backend.points.schemas import HistoryFilter
from drmap_backend.storage import keys
from drmap_backend.storage.transaction import Transaction

if TYPE_CHECKING:
    from drmap_backend.store import Store

_NO_END = 2**62
# A lesson needs this many rows, so a shorter incident is taught with those that follow it.
_FEWEST = 3
# Fewer rows than this show too little of what is normal, and most later rows would raise alarms.
_FEWEST_TO_RETRAIN = 100
_Fit = Callable[[drcore.Basemap, list[Table]], drcore.Basemap]


class Lesson(TeachRequest):
    """A job's request. It names the monitor, which the call had in its path."""

    monitor: str
    reason: Reason


class Retraining(RetrainRequest):
    monitor: str


def lesson_of(store: Store, name: str, incident_ids: list[str] | None) -> Lesson:
    """Refuse what no worker could teach. Without ids, the monitor's open shifts are accepted."""
    monitor = store.monitors.get(name)
    if incident_ids is None:
        shifts = [incident.id for incident in monitor.open_incidents if incident.kind == "shift"]
        if not shifts:
            raise ConflictError(f"monitor {name!r} has no open shift")
        return Lesson(monitor=name, incidents=shifts, reason="accepted")
    for incident in map(store.incidents.get, incident_ids):
        if incident.monitor != name:
            raise InputError(f"incidents: {incident.id} is of the monitor {incident.monitor!r}")
        if incident.kind == "silent":
            raise InputError(f"incidents: {incident.id} is a silence, and has no rows")
    return Lesson(monitor=name, incidents=incident_ids, reason="taught")


def run_lesson(store: Store, job_id: str, progress: Progress) -> None:
    lesson = store.jobs.request(job_id, Lesson)
    monitor = store.monitors.definition(lesson.monitor)
    journal = store.monitors.journal(monitor)
    newest = cursor_parts(store.history.newest(monitor.id))[0]
    taught = list(map(store.incidents.get, dict.fromkeys(lesson.incidents)))
    if lesson.reason == "accepted":  # Several shifts have led to one level.
        taught = [max(taught, key=lambda shift: shift.start)]
    others = [i for i in store.incidents.of_monitor(monitor.id) if i.id not in lesson.incidents]
    stretches = []
    for incident in sorted(taught, key=lambda incident: incident.start):
        first = incident.start
        last = newest if incident.end is None else max(incident.end, first + _FEWEST - 1)
        if lesson.reason == "accepted":  # That is for where the machine is, not how it got there.
            first = max(first, last + 1 - KEPT_ROWS)
        rows = store.history.rows_between(journal, first, min(last, first + KEPT_ROWS - 1))
        # What went wrong during a shift does not become normal with it.
        stretches.append(list(_outside(others, rows) if incident.kind == "shift" else rows))

    def fit(basemap: drcore.Basemap, tables: list[Table]) -> drcore.Basemap:
        for done, table in enumerate(tables):
            share = subprogress(progress, done / len(tables), (done + 1) / len(tables))
            basemap = basemap.teach(table, progress=share)
        return basemap

    _make_version(store, job_id, monitor, stretches, lesson.reason, fit, lesson.incidents)
    is_fault_taught = any(incident.kind == "fault" and incident.end is None for incident in taught)
    _finish(store, job_id, monitor.name, keep_fault=not is_fault_taught)


def run_retraining(store: Store, job_id: str, progress: Progress) -> None:
    request = store.jobs.request(job_id, Retraining)
    monitor = store.monitors.definition(request.monitor)
    wanted = HistoryFilter(since=request.since, until=request.until)
    rows = store.history.rows(store.monitors.journal(monitor), wanted)
    if not request.with_incidents:
        rows = _outside(store.incidents.of_monitor(monitor.id), rows)

    def fit(basemap: drcore.Basemap, tables: list[Table]) -> drcore.Basemap:
        return basemap.retrain(*tables, progress=progress)

    chosen = list(filter(_is_in_turn, rows))
    needed = min(_FEWEST_TO_RETRAIN, store.basemaps.info(monitor.basemap_id).n_rows)
    if len(chosen) < needed:
        raise InputError(
            f"the history has {len(chosen)} rows in that range, without those of incidents and "
            f"stops; expected at least {needed}"
        )
    _make_version(store, job_id, monitor, [chosen], "retrained", fit)
    _finish(store, job_id, monitor.name, keep_fault=not request.with_incidents)


def _outside(incidents: Iterable[Incident], rows: Iterable[Row]) -> Iterator[Row]:
    """Shifts stay in, since to retrain is what one does about them."""
    troubles = (incident for incident in incidents if incident.kind not in ("shift", "silent"))
    spans = sorted(((i.start, _NO_END if i.end is None else i.end) for i in troubles), reverse=True)
    last_troubled = -1
    for row in rows:
        position = row.position or 0
        while spans and spans[-1][0] <= position:
            last_troubled = max(last_troubled, spans.pop()[1])
        if position > last_troubled:
            yield row


def _make_version(
    store: Store,
    job_id: str,
    monitor: Definition,
    stretches: list[list[Row]],
    reason: Reason,
    fit: _Fit,
    incident_ids: list[str] | None = None,
) -> None:
    """Points go on being judged by the old version until the new one is stored."""
    stretches = [list(filter(_is_in_turn, rows)) for rows in stretches]
    if not all(stretches):
        raise InputError("the history has no rows for this at which the machine was running")
    while not any(version.job_id == job_id for version in store.monitors.versions(monitor)):
        old = store.basemaps.get(monitor.basemap_id)
        journal = store.monitors.journal(monitor)
        basemap = fit(old, [_table(journal, rows, old) for rows in stretches])
        store.jobs.seal(job_id)
        earlier = store.monitors.version(monitor, monitor.version).taught
        taught = [*earlier, *incident_ids] if incident_ids else []
        _store(store, monitor, basemap, reason, job_id=job_id, taught=taught)
        known_id = monitor.id
        if (monitor := store.monitors.definition(monitor.name)).id != known_id:
            raise ConflictError(f"monitor {monitor.name!r} was deleted meanwhile")


def _finish(store: Store, job_id: str, name: str, *, keep_fault: bool) -> None:
    """What has become normal ends now, and not only at the next point."""
    store.recorder.restart(partial(store.monitors.definition, name), keep_fault=keep_fault)
    store.jobs.finish(job_id, to_json(store.monitors.get(name)))


def _is_in_turn(row: Row) -> bool:
    return not row.point.result.stopped and not row.point.result.late


def _store(
    store: Store, fitted_for: Definition, basemap: drcore.Basemap, reason: Reason, **more: object
) -> None:
    """Nothing is stored if another version has taken over meanwhile, which would else be undone."""
    name = f"{fitted_for.name[:180]}, version {fitted_for.version + 1}"
    info = BasemapInfo.describe(basemap, keys.new_id(), name, {"monitor": fitted_for.name})
    with store.basemaps.staging() as blobs:
        staged = store.basemaps.stage(basemap, info, blobs)

        def changes(monitor: Definition, transaction: Transaction) -> dict[str, object]:
            if (monitor.id, monitor.version) != (fitted_for.id, fitted_for.version):
                return {}
            store.basemaps.commit([staged], transaction)
            lineage = {"family": monitor.family, **more}
            return next_version(monitor, transaction, basemap, info.id, reason, **lineage)

        store.monitors.change(fitted_for.name, changes)


def _table(journal: Journal, rows: list[Row], basemap: drcore.Basemap) -> Table:
    """The rows' cells and times. A column that only some of them have is empty in the others."""
    tables = list(map(journal.table, alike(rows)))
    parts = [dict(zip(table.columns, columns_of(table), strict=True)) for table in tables]
    blanks = [np.full(len(table), np.nan) for table in tables]
    columns = {
        name: concatenate_columns([p.get(name, b) for p, b in zip(parts, blanks, strict=True)])
        for name in dict.fromkeys(name for part in parts for name in part)
    }
    times = [row.point.timestamp for row in rows]
    clocks = [name for name, role in basemap.roles.items() if role == "time"]
    if clocks and any(times):
        columns[clocks[0]] = column_of_cells([time and time.isoformat(" ") for time in times])
    return table_of_columns(list(columns.values()), tuple(columns), Provenance())
