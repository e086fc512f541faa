"""Making and changing monitors."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

import drcore
from drcore.errors import InputError, LimitError
from drcore.monitor.running import RunningCondition
from drcore.tables.table import quoted_list
from drmap_backend.common.problems import ConflictError, NotFoundError
from drmap_backend.jobs.schemas import DEFAULT_QUEUE, method_queue
from drmap_backend.monitors.definitions import Definition, StoredVersion
from drmap_backend.monitors.pace import PATIENCE
from drmap_backend.monitors.schemas import (
    MAX_MONITORS,
    MonitorOptions,
    MonitorRequest,
    Reason,
    Status,
)
from drmap_backend.points.packing import Layout
from drmap_backend.storage import keys
from drmap_backend.storage.transaction import Transaction, now

if TYPE_CHECKING:
    from drmap_backend.store import Store


def put(store: Store, name: str, request: MonitorRequest) -> bool:
    """Make the monitor, or else change it. Says whether it is new."""
    if not store.redis.hexists(keys.MONITORS, name):
        if request.basemap_id is None:
            raise InputError("basemap_id: expected one for a new monitor")
        if store.redis.hlen(keys.MONITORS) >= MAX_MONITORS:
            raise LimitError(f"a service may have {MAX_MONITORS:,} monitors")
        monitor = Definition(id=keys.new_id(), name=name, created=datetime.now(UTC))
        transaction = Transaction(store.redis)
        transaction.require(0, "HEXISTS", keys.MONITORS, name)
        transaction.add("HSET", keys.MONITOR_STATUSES, name, Status().model_dump_json())
        monitor.write(transaction, **_changes(store, monitor, transaction, request))
        if transaction.run():
            return True
    change(store, name, request)
    return False


def change(store: Store, name: str, request: MonitorRequest) -> None:
    store.monitors.change(name, lambda monitor, writes: _changes(store, monitor, writes, request))


def roll_back(store: Store, name: str, number: int | None) -> None:
    """The old basemap takes over as a new version, so that the history of versions only grows."""

    def changes(monitor: Definition, transaction: Transaction) -> dict[str, object]:
        wanted = number or store.monitors.version(monitor, monitor.version).previous
        if wanted is None:
            raise ConflictError(f"monitor {name!r} has no earlier version")
        old = store.monitors.version(monitor, wanted)
        try:
            basemap = store.basemaps.get(old.basemap_id)
        except NotFoundError:
            raise ConflictError(f"the basemap of version {wanted} has been deleted") from None
        _check_running(monitor.options, basemap)
        store.basemaps.require(old.basemap_id, transaction)
        lineage = old.model_dump(include={"family", "previous", "taught"})
        return next_version(monitor, transaction, basemap, old.basemap_id, "rolled_back", **lineage)

    store.monitors.change(name, changes)


def shelve(store: Store, name: str, seconds: float | None) -> None:
    """None takes it off the shelf."""

    def changes(monitor: Definition, transaction: Transaction) -> dict[str, object]:
        if seconds is None:
            transaction.add("ZREM", keys.SHELVES, name)
            return {"shelved_until": None}
        transaction.add("ZADD", keys.SHELVES, now(store.redis) + seconds, name)
        return {"shelved_until": datetime.now(UTC) + timedelta(seconds=seconds)}

    store.monitors.change(name, changes)


def fit_queue(store: Store, name: str) -> str:
    """The queue of the workers that have the method of a monitor's basemap."""
    method = store.basemaps.info(store.monitors.definition(name).basemap_id).method
    return method_queue(method) if method in store.workers.methods() else DEFAULT_QUEUE


def next_version(
    monitor: Definition,
    transaction: Transaction,
    basemap: drcore.Basemap,
    basemap_id: str,
    reason: Reason,
    **more: Any,
) -> dict[str, object]:
    """Add the writes of a new version, and give the changes to the definition.

    `more` are further fields of `StoredVersion`.
    """
    version = StoredVersion(
        version=monitor.version + 1,
        basemap_id=basemap_id,
        created=datetime.now(UTC),
        reason=reason,
        layout=Layout.of(basemap.geometry.schema),
        **{"family": basemap_id, "previous": monitor.version or None} | more,
    )
    versions = keys.of_monitor("versions", monitor.id)
    transaction.add("HSET", versions, version.version, version.model_dump_json())
    transaction.add("SREM", keys.users(monitor.basemap_id), monitor.name)
    transaction.add("SADD", keys.users(basemap_id), monitor.name)
    return {"basemap_id": basemap_id, "version": version.version, "family": version.family}


def _changes(
    store: Store, monitor: Definition, transaction: Transaction, request: MonitorRequest
) -> dict[str, object]:
    given = request.model_dump(exclude_unset=True, exclude={"basemap_id"})
    options = monitor.options.model_copy(update=given)
    basemap_id = request.basemap_id or monitor.basemap_id
    basemap = store.basemaps.get(basemap_id)
    _check_running(options, basemap)
    _check_destinations(store, request.notify or [])
    if options.interval != monitor.options.interval:
        transaction.add("ZREM", keys.DEADLINES, monitor.name)
        if options.interval:
            deadline = now(store.redis) + PATIENCE * options.interval
            transaction.add("ZADD", keys.DEADLINES, deadline, monitor.name)
    if basemap_id == monitor.basemap_id:
        return {"options": options}
    store.basemaps.require(basemap_id, transaction)
    return {"options": options} | next_version(monitor, transaction, basemap, basemap_id, "put")


def _check_running(options: MonitorOptions, basemap: drcore.Basemap) -> None:
    if options.running:
        RunningCondition.parse(options.running, basemap.columns)


def _check_destinations(store: Store, chosen: list[str]) -> None:
    announced: Any = store.redis.smembers(keys.DESTINATIONS) if chosen else ()
    known = sorted(name.decode() for name in announced)
    if unknown := [name for name in chosen if name not in known]:
        raise InputError(
            f"notify: the operator has no destination called {quoted_list(unknown)}; "
            f"DRMAP_DESTINATIONS has {quoted_list(known) or 'none'}"
        )
