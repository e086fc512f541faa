"""Teaching: whether a taught fault is quiet when it recurs, and what that costs in other faults.

python benchmarks/teaching.py FOLDER [tennessee] [pump] [halves] [design], where FOLDER holds
streams/ and monitoring/. `design` selects the runs on which the constants were chosen. Without it,
the others are measured.
"""

import sys
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from alarms import UNDETECTABLE, alarms_of
from harness import heading, row
from streams import fit, runs

import drcore

ONSET = 160
# The rows that are taught reach this far beyond a labelled fault.
MARGIN_ROWS = 10
# For each kind of fault: its runs, and the runs of other faults at the same operating point.
PUMP_FAULTS = {
    "Inlet valve": ([f"valve1-{n}" for n in range(16)], [f"valve2-{n}" for n in range(4)]),
    "Rotor imbalance": (
        [f"other-{n}" for n in range(5, 10)],
        [f"other-{n}" for n in (10, 11, 12, 14)],
    ),
}
TITLES = "Its recurrence on", "Healthy rows on", "Other faults: rows on", "Caught", "Median delay"


class Trial(NamedTuple):
    """A run, and which of its rows are faulty."""

    rows: Any
    fault: Any


def outcome(basemap: drcore.Basemap, trial: Trial) -> tuple[float, float]:
    """The share of the faulty rows that are in alarm, and how many pass before the first."""
    on = alarms_of(basemap, trial.rows)[1][trial.fault]
    return on.mean(), on.argmax() if on.any() else np.inf


def change(before: Any, after: Any, form: str = ".1%") -> str:
    return f"{before:{form}} → {after:{form}}"


def other_faults(before: Any, after: Any) -> list[str]:
    """From pairs of outcomes: rows in alarm, faults caught, and the median delay."""
    (old_on, old_delays), (on, delays) = np.transpose(before), np.transpose(after)
    caught = change(np.isfinite(old_delays).sum(), np.isfinite(delays).sum(), "d")
    delay = change(np.median(old_delays), np.median(delays), "g")
    return [change(old_on.mean(), on.mean()), f"{caught} of {len(on)}", delay]


def tennessee(folder: Path, design: bool) -> None:
    """One run of a fault is taught, and another is followed, as far as the first one goes."""
    plant = np.load(folder / "monitoring/tep.npz")
    earlier = np.load(folder / "monitoring/tep_earlier.npz")
    basemap = fit(plant["train"])
    faults = [number for number in range(1, 22) if number not in UNDETECTABLE]
    end = ONSET + len(earlier["fault01"])
    trials = {n: Trial(plant[f"test{n:02}"][:end], np.arange(end) >= ONSET) for n in faults}
    healthy = Trial(plant["test00"], slice(None))
    before = {n: outcome(basemap, trial) for n, trial in trials.items()}
    old_healthy = outcome(basemap, healthy)[0]
    heading("Taught fault", *TITLES)
    own, quiet, old, new = [], [], [], []
    for number in faults[::2] if design else faults[1::2]:
        taught = basemap.teach(earlier[f"fault{number:02}"])
        after = {n: outcome(taught, trial) for n, trial in trials.items()}
        own.append((before[number][0], after.pop(number)[0]))
        quiet.append(outcome(taught, healthy)[0])
        others = [before[n] for n in after], list(after.values())
        row(number, change(*own[-1]), change(old_healthy, quiet[-1]), *other_faults(*others))
        old += others[0]
        new += others[1]
    overall = change(*np.mean(own, axis=0)), change(old_healthy, np.mean(quiet))
    row("All", *overall, *other_faults(old, new))


def pump(folder: Path, design: bool) -> None:
    """Each run has its own basemap, and is taught its own fault. The next run is the recurrence.

    The rig warmed and cooled between runs, so another run is first moved by the difference between
    the means of the two runs' training rows.
    """
    arrays = dict(np.load(folder / "streams/skab.npz"))

    def trial(name: str, beside: str) -> Trial:
        gap = arrays[f"{beside}.train"].mean(axis=0) - arrays[f"{name}.train"].mean(axis=0)
        return Trial(arrays[f"{name}.test"] + gap, arrays[f"{name}.fault"] > 0)

    heading("Taught fault", *TITLES)
    for kind, (names, other_names) in PUMP_FAULTS.items():
        own, quiet, others = [], [], []
        for name, later in list(pairwise(names))[0 if design else 1 :: 2]:
            basemap = fit(arrays[f"{name}.train"])
            rows, fault = trial(name, name)
            start, stop = np.flatnonzero(fault)[[0, -1]]
            both = basemap, basemap.teach(rows[start - MARGIN_ROWS : stop + MARGIN_ROWS])
            again = trial(later, name)
            healthy = Trial(again.rows, slice(again.fault.argmax()))
            own.append([outcome(one, again)[0] for one in both])
            quiet.append([outcome(one, healthy)[0] for one in both])
            others += [[outcome(one, trial(other, name)) for one in both] for other in other_names]
        overall = change(*np.mean(own, axis=0)), change(*np.mean(quiet, axis=0))
        row(f"{kind}, {len(own)} runs", *overall, *other_faults(*zip(*others, strict=True)))


def halves(folder: Path, design: bool) -> None:
    """Each run is taught up to the middle of its fault, and is then followed from its start."""
    outcomes = []
    for run in list(runs(folder, "skab"))[0 if design else 1 :: 2]:
        faulty = np.flatnonzero(run.fault)
        start, later = faulty[0], faulty[len(faulty) // 2 :]
        basemap = fit(run.train)
        taught = basemap.teach(run.test[max(start - MARGIN_ROWS, 0) : later[0]])
        healthy = slice(max(start - MARGIN_ROWS, 0))
        ons = [alarms_of(one, run.test)[1] for one in (basemap, taught)]
        outcomes.append([np.array(ons)[:, part] for part in (later, healthy)])
    heading("Runs", "The fault's second half on", "Healthy rows on")
    shares = (np.hstack(parts).mean(axis=1) for parts in zip(*outcomes, strict=True))
    row(len(outcomes), *(change(*pair) for pair in shares))


if __name__ == "__main__":
    for part in (tennessee, pump, halves):
        if part.__name__ in sys.argv[2:] or not {*sys.argv[2:]} - {"design"}:
            part(Path(sys.argv[1]), "design" in sys.argv[2:])
