"""The client's calls about monitors and their incidents."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import Unpack

from drcore.backtesting.periods import Ranges
from drcore.errors import InputError
from drcore.monitor.results import AddplotResult, RowError
from drcore.support.progress import Progress
from drcore.support.signatures import with_options
from drmap.client.connection import Connection, path_of
from drmap.client.options import (
    BacktestOptions,
    Data,
    HistoryOptions,
    IncidentOptions,
    MonitorKeywords,
    RetrainOptions,
    ReviewOptions,
    SendOptions,
    TrendOptions,
)
from drmap_backend.backtests.schemas import BacktestReport, BacktestRequest
from drmap_backend.common.problems import Problem
from drmap_backend.common.schemas import Page
from drmap_backend.incidents.schemas import Incident, IncidentChange, IncidentEvent, IncidentFilter
from drmap_backend.monitors.schemas import (
    NAME_PATTERN,
    Monitor,
    MonitorOptions,
    MonitorSummary,
    RetrainRequest,
    TeachRequest,
    Version,
)
from drmap_backend.points.schemas import AddplotReply, AddplotRequest, HistoryFilter, Record
from drmap_backend.trends.schemas import Trend, TrendQuery


class MonitorCalls(Connection):
    @with_options(MonitorOptions)
    def put_monitor(
        self, name: str, basemap_id: str | None = None, **options: Unpack[MonitorKeywords]
    ) -> Monitor:
        """Make a monitor, give it a new version, or change it. Options that are left out stay.

        Args:
            name: Any text without a slash.
            basemap_id: The basemap that judges from the next point on. A new monitor needs one.
        """
        if not re.match(NAME_PATTERN, name):  # The path would name something else.
            raise InputError(
                f"name: expected text without a slash, and not only dots; got {name!r}"
            )
        fields = {"basemap_id": basemap_id, **options}
        if isinstance(interval := options.get("interval"), timedelta):
            fields["interval"] = interval.total_seconds()
        return self._send("PUT", path_of("monitors", name), fields, Monitor)

    def monitor(self, name: str) -> Monitor:
        """Get a monitor, with its state and its options.

        Args:
            name: The monitor's name.
        """
        return self._get(path_of("monitors", name), Monitor)

    def monitors(self) -> list[MonitorSummary]:
        """List all monitors by name, each with its state, last point and open incidents."""
        return self._get("/monitors", Page[MonitorSummary]).items

    def delete_monitor(self, name: str) -> None:
        """Delete a monitor with its history and its incidents. Its basemaps stay.

        Args:
            name: The monitor's name.
        """
        self._call("DELETE", path_of("monitors", name))

    @with_options(AddplotRequest, without={"basemap_id", "stream"})
    def send(
        self, monitor: str | Sequence[str] | None, points: Data, **options: Unpack[SendOptions]
    ) -> list[AddplotResult | RowError]:
        """Judge and record a monitor's next points.

        Args:
            monitor: Its name, a name for each point, or None with `monitor_column`.
            points: In any form that `addplot` takes.

        Returns:
            A result for each point, in order. With several monitors, one that is unknown or cannot
            take its points gives a `RowError` for each, and the others go on.
        """
        return self.send_with_notes(monitor, points, **options).results

    @with_options(AddplotRequest, without={"basemap_id", "stream"})
    def send_with_notes(
        self, monitor: str | Sequence[str] | None, points: Data, **options: Unpack[SendOptions]
    ) -> AddplotReply:
        """As `send`, but give the whole reply, which also has notes on how the points were read.

        Args:
            monitor: Its name, a name for each point, or None with `monitor_column`.
            points: In any form that `addplot` takes.
        """
        fields = {"monitor": monitor, "points": points, **options}
        return self._post("/addplot", AddplotRequest, fields, AddplotReply, None)

    @with_options(HistoryFilter, without={"stream"})
    def monitor_history(self, name: str, **wanted: Unpack[HistoryOptions]) -> Iterator[Record]:
        """Give a monitor's records with their values, oldest first.

        Args:
            name: The monitor's name.
        """
        return self._pages(path_of("monitors", name, "addplots"), Page[Record], **wanted)

    def monitor_events(
        self,
        name: str,
        *,
        after: str | None = None,
        on_gap: Callable[[Problem], object] | None = None,
    ) -> Iterator[Record]:
        """Give a monitor's new records as they come, until it is deleted.

        Args:
            name: The monitor's name.
            after: As in `events`.
            on_gap: As in `events`.
        """
        return self._feed(path_of("monitors", name, "events"), Record, after, on_gap)

    @with_options(TrendQuery)
    def trend(self, name: str, **query: Unpack[TrendOptions]) -> Trend:
        """Give a monitor's actual and expected values over any range, with their extremes.

        Args:
            name: The monitor's name.
        """
        return self._get(path_of("monitors", name, "trend"), Trend, **query)

    def versions(self, name: str) -> list[Version]:
        """List a monitor's versions, oldest first.

        Args:
            name: The monitor's name.
        """
        return self._get(path_of("monitors", name, "versions"), list[Version])

    def roll_back(self, name: str, version: int | None = None) -> Monitor:
        """Let an earlier version's basemap take over again, as a new version.

        Args:
            name: The monitor's name.
            version: Its number; by default the one before the present.
        """
        path = path_of("monitors", name, "rollback")
        return self._send("POST", path, {"version": version}, Monitor)

    def teach(self, name: str, incidents: Sequence[str]) -> Monitor:
        """Make a version for which some incidents' rows are normal. Other monitors do not change.

        Args:
            name: The monitor's name.
            incidents: Their ids.
        """
        path = path_of("monitors", name, "teach")
        return self._post(path, TeachRequest, {"incidents": incidents}, Monitor, None)

    def accept_shift(self, name: str) -> Monitor:
        """Make a version for which the level of the open shift is normal.

        Args:
            name: The monitor's name.
        """
        return self._send("POST", path_of("monitors", name, "accept"), {}, Monitor)

    @with_options(RetrainRequest)
    def retrain(self, name: str, **options: Unpack[RetrainOptions]) -> Monitor:
        """Make a version from a range of the monitor's history alone.

        Args:
            name: The monitor's name.
        """
        path = path_of("monitors", name, "retrain")
        return self._post(path, RetrainRequest, dict(options), Monitor, None)

    def shelve(self, name: str, duration: str | float | timedelta | None) -> Monitor:
        """Send no messages about a monitor for a time. Its incidents are still recorded.

        Args:
            name: The monitor's name.
            duration: Seconds, or text such as `8h`. None ends the shelving.
        """
        path = path_of("monitors", name, "shelve")
        if isinstance(duration, timedelta):
            duration = duration.total_seconds()
        return self._send(
            "DELETE" if duration is None else "POST", path, {"duration": duration}, Monitor
        )

    @with_options(IncidentFilter, without={"monitor"})
    def incidents(
        self, monitor: str | None = None, **wanted: Unpack[IncidentOptions]
    ) -> Iterator[Incident]:
        """Give incidents, newest first.

        Args:
            monitor: Only this monitor's.
        """
        return self._pages(
            "/incidents", Page[Incident], **wanted, **({"monitor": monitor} if monitor else {})
        )

    def incident(self, incident_id: str) -> Incident:
        """Get an incident.

        Args:
            incident_id: The incident's id.
        """
        return self._get(path_of("incidents", incident_id), Incident)

    def incident_rows(self, incident_id: str) -> Iterator[Record]:
        """Give an incident's records with their values, oldest first.

        Args:
            incident_id: The incident's id.
        """
        return self._pages(path_of("incidents", incident_id, "rows"), Page[Record])

    @with_options(IncidentChange)
    def review(self, incident_id: str, **change: Unpack[ReviewOptions]) -> Incident:
        """Acknowledge, annotate or label an incident. What is left out stays as it is.

        Args:
            incident_id: The incident's id.
        """
        return self._send("PATCH", path_of("incidents", incident_id), change, Incident)

    def incident_events(
        self,
        *,
        after: str | None = None,
        monitor: str | None = None,
        on_gap: Callable[[Problem], object] | None = None,
    ) -> Iterator[IncidentEvent]:
        """Give an event whenever an incident opens, changes its kind, ends or is reviewed.

        Args:
            after: To go on from an earlier call, the `cursor` of its last event.
            monitor: Only this monitor's.
            on_gap: As in `events`. The service keeps a week of events.
        """
        query = {"monitor": monitor} if monitor else {}
        return self._feed("/incidents/events", IncidentEvent, after, on_gap, **query)

    @with_options(BacktestRequest, without={"data"})
    def backtest(
        self,
        history: Data,
        train: int | Ranges,
        *,
        progress: Progress | None = None,
        **options: Unpack[BacktestOptions],
    ) -> BacktestReport:
        """Fit on a part of a machine's history, replay the rest, and list its incidents.

        Args:
            history: Rows in time order, in any form that `fit_basemap` takes.
            train: The normal rows: a number of first rows, a range, or a list of ranges.
            progress: Called with the share of the work done. An exception from it cancels the job.
        """
        fields = {"data": history, "train": train, **options}
        return self._post("/backtest", BacktestRequest, fields, BacktestReport, progress)
