"""Keeping a stream's incidents: opening, describing and ending them as its state changes."""

import numpy as np
from pydantic import BaseModel, NonNegativeInt

from drcore.monitor.results import Contribution
from drcore.monitor.streams import alarm
from drcore.monitor.streams.clock import as_time
from drcore.monitor.streams.incidents import Incident, Kind, most_alike
from drcore.monitor.streams.sensors import DROPPED_OUT, FROZEN
from drcore.monitor.streams.state import State, StateSpace, Summary
from drcore.numerics.arrays import Floats, Ints

# A fault is a frozen sensor's doing if it began after the freeze, and that column has this share.
_FROZEN_SHARE = 0.1
# When yet another shift opens, the oldest is ended, so that the state stays bounded.
_MOST_SHIFTS = 10
_SENSOR_FAULTS: dict[Kind, int] = {"frozen": FROZEN, "dropout": DROPPED_OUT}


class Logbook(BaseModel):
    """`keep` and `known` are as in `Stream`."""

    keep: NonNegativeInt | None
    known: list[Incident]
    open: list[Incident] = []
    ended: list[Incident] = []
    n_opened: NonNegativeInt = 0
    zone_offset: float = 0.0
    """How many seconds the clock was ahead of UTC at the latest row that was noted."""

    def opened(self, kind: Kind) -> list[Incident]:
        return [incident for incident in self.open if incident.kind == kind]

    def _open(self, kind: Kind, start: int, time: float) -> Incident:
        start_time = as_time(time, self.zone_offset)
        self.open.append(Incident(kind, start, start_time=start_time, number=self.n_opened))
        self.n_opened += 1
        return self.open[-1]

    def close(self, incidents: list[Incident], end: int, time: float) -> None:
        for incident in incidents:
            incident.end = end
            incident.end_time = as_time(time, self.zone_offset)
        self.ended += incidents
        self.open = [incident for incident in self.open if incident.end is None]
        if self.keep is not None and (n_old := len(self.ended) - self.keep) > 0:
            self.known += [incident for incident in self.ended[:n_old] if incident.label]
            del self.ended[:n_old]

    def set_zone(self, times: Floats) -> None:
        """From one row's times, as `as_seconds` gives them."""
        self.zone_offset = float(np.nan_to_num(times[1] - times[0]).round())

    def update(self, space: StateSpace, state: State) -> None:
        """Bring the open incidents up to date."""
        stream = state.streams[0]
        for shift in self.opened("shift"):
            shift.peak = max(shift.peak, float(stream["most_moved"]))
        # One that began under another basemap may have no row under this one yet.
        for fault in self.opened("fault") if stream["n_averaged"] else ():
            fault.peak = max(fault.peak, float(stream["peak"]))
            fault.source = space.sources[stream["source"]]
            summary = space.describe_fault(state)
            if stream["n_averaged"] > alarm.ONSET_ROWS:
                summary = summary._replace(signature=fault.signature)
            self._summarise(fault, summary)

    def note_events(
        self, space: StateSpace, state: State, events: int, position: int, time: float, source: int
    ) -> None:
        """Record what the alarm says has come about at a row, which is in the cluster `source`."""
        stream = state.streams[0]
        if events & alarm.CREEP_WORSENED:
            for shift in self.opened("shift"):
                shift.kind = "fault"
                shift.peak = 0.0
        elif events & alarm.FAULT_OPENED:
            self._open("fault", position, time)
        else:
            self.update(space, state)
        if events & alarm.RETURNED:
            self.close(self.opened("shift"), position, time)
        if events & alarm.CREPT_AWAY:
            shift = self._open("shift", position, time)
            shift.peak = float(stream["moved"])
            shift.source = space.sources[source]
            self._summarise(shift, space.describe_shift(state))
        if events & alarm.CREPT_ON:
            for shift in self.opened("shift"):
                self._summarise(shift, space.describe_shift(state))
        if events & alarm.FAULT_ENDED:
            self.close(self.opened("fault"), int(stream["end"]), float(stream["end_time"]))
        if events & alarm.FAULT_SETTLED:
            for fault in self.opened("fault"):
                # More of a change that has been reported is not reported again.
                causes = {shift.contributions[0].column for shift in self.opened("shift")}
                if fault.contributions[0].column in causes:
                    self.close([fault], position, time)
                else:
                    fault.kind = "shift"
            self.close(self.opened("shift")[:-_MOST_SHIFTS], position, time)

    def note_sensors(self, space: StateSpace, state: State, changed: Ints, position: int) -> bool:
        """Record that these sensors' conditions have changed at a row.

        Says whether the open fault has turned out to be a frozen sensor's.
        """
        was_frozen = False
        for kind, condition in _SENSOR_FAULTS.items():
            failing = np.flatnonzero(state.sensors["condition"] == condition)
            names = {space.names[feature] for feature in failing}
            mended = [
                incident
                for incident in self.opened(kind)
                if names.isdisjoint(part.column for part in incident.contributions)
            ]
            self.close(mended, position - 1, float(state.clocks[0]["previous"]))
            for feature in np.intersect1d(changed, failing).tolist():
                was_frozen |= self._add_sensor(space, state, kind, feature)
            for incident in self.opened(kind):
                for part in incident.contributions:
                    part.share = 1 / len(incident.contributions)
        return was_frozen

    def _add_sensor(self, space: StateSpace, state: State, kind: Kind, feature: int) -> bool:
        """Sensors that fail at the same row are one incident."""
        sensor = state.sensors[feature]
        run = "still" if kind == "frozen" else "empty"
        start = int(sensor[f"{run}_since"])
        name = space.names[feature]
        fault = self._fault_of(space, state, name, start) if kind == "frozen" else None
        incident = next((other for other in self.opened(kind) if other.start == start), None)
        if fault:
            self.open = [other for other in self.open if other is not fault]
        incident = incident or self._open(kind, start, sensor[f"{run}_time"])
        value = float(sensor["value"]) if kind == "frozen" and space.is_number[feature] else None
        if all(
            part.column != name for part in incident.contributions
        ):  # An angle has two features.
            incident.contributions.append(Contribution(name, 1.0, value, None))
        return fault is not None

    def _fault_of(self, space: StateSpace, state: State, name: str, since: int) -> Incident | None:
        """The open fault, if this column has caused it by standing still."""
        for fault in self.opened("fault"):
            parts = space.describe_fault(state).contributions if fault.start >= since else []
            if any(part.column == name and part.share >= _FROZEN_SHARE for part in parts):
                return fault
        return None

    def _summarise(self, incident: Incident, summary: Summary) -> None:
        incident.contributions, incident.signature = summary
        incident.resembles = most_alike(incident, [*self.known, *self.ended, *self.open])
