"""Streams: their alarms and incidents on recorded and made-up machines, and what they cost.

python benchmarks/alarms.py FOLDER [recorded] [peers] [tennessee] [naming] [turbofan] [made_up]
[speed], where FOLDER holds streams/ and monitoring/.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import alone, heading, row, seconds, standardised
from scipy.signal import lfilter
from sklearn.metrics import roc_auc_score
from streams import SETS, Run, fit, mahalanobis_scores, runs, stretches

import drcore
from drcore.warmup import warm_up

LABELLED = SETS[:4]
# A run of the alarm that starts within this many rows after a fault is no false start.
GRACE_ROWS = 10
UNDETECTABLE = 3, 9, 15

Alarms = tuple[Any, Any]
"""For each row, the score and whether the alarm is on."""


def alarms_of(basemap: drcore.Basemap, rows: Any) -> Alarms:
    results = basemap.addplot(rows, stream=drcore.Stream())
    return np.array([r.alarm.score for r in results]), np.array([r.alarm.on for r in results])


def incidents_of(basemap: drcore.Basemap, rows: Any, **options: Any) -> list[drcore.Incident]:
    basemap.addplot(rows, stream=(stream := drcore.Stream(**options)))
    return stream.incidents


def drmap_alarms(run: Run) -> Alarms:
    return alarms_of(fit(run.train), run.test)


def mahalanobis_alarms(run: Run) -> Alarms:
    return (scores := mahalanobis_scores(run)), scores > 1


def river_alarms(name: str, run: Run) -> Alarms:
    """It learns as it goes. Its line is the 99th percentile of the training rows' second half."""
    from river import anomaly, feature_extraction, preprocessing

    rows = standardised(np.r_[run.train, run.test], run.train)
    if name == "HalfSpaceTrees":
        window = min(250, len(run.train) // 4)
        model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(window_size=window, seed=0)
    elif name == "LODA":
        model = anomaly.LODA(seed=0)
    else:
        model = feature_extraction.RBFSampler(0.1, 10, seed=0) | anomaly.OneClassSVM()
    scores = np.empty(len(rows))
    for position, values in enumerate(rows.tolist()):
        scores[position] = model.score_one(point := dict(enumerate(values)))
        model.learn_one(point)
    trained, tested = np.split(scores, [len(run.train)])
    return tested, tested > np.quantile(trained[len(trained) // 2 :], 0.99)


def figures(judged: list[tuple[Run, Alarms]]) -> dict[str, Any]:
    """Pooled over the runs, but for AUROC, which is their mean."""
    fault = np.concatenate([run.fault for run, _ in judged])
    on = np.concatenate([on for _, (_, on) in judged])
    false_starts = 0
    caught = []
    for run, (_, is_on) in judged:
        excused = np.convolve(run.fault, np.ones(GRACE_ROWS + 1))[: len(is_on)] > 0
        false_starts += sum(not excused[part].any() for part in stretches(is_on))
        caught += [is_on[part].any() for part in stretches(run.fault)]
    areas = [roc_auc_score(run.fault, scores) for run, (scores, _) in judged if run.fault.any()]
    return {
        "on": on[~fault].mean(),
        "starts": 1000 * false_starts / (~fault).sum(),
        "caught": caught,
        "f1": 2 * (on & fault).sum() / max(on.sum() + fault.sum(), 1),
        "auroc": np.mean(areas) if areas else np.nan,
    }


def report(folder: Path, title: str, judge: Callable[[Run], Alarms]) -> None:
    heading(title, "Healthy rows on", "False starts", "Faults caught", "F1", "AUROC")
    found = {name: figures([(run, judge(run)) for run in runs(folder, name)]) for name in SETS}
    for name, own in found.items():
        caught = f"{sum(own['caught'])} of {len(own['caught'])}"
        labelled = [caught, own["f1"], own["auroc"]] if own["caught"] else 3 * [""]
        row(name, f"{own['on']:.1%}", f"{own['starts']:.1f}", *labelled)
    every = [hit for name in LABELLED for hit in found[name]["caught"]]
    auroc = np.mean([found[name]["auroc"] for name in LABELLED])
    row("The first four", "", "", f"{sum(every)} of {len(every)}", "", auroc)


def recorded(folder: Path) -> None:
    report(folder, "drmap", drmap_alarms)


def peers(folder: Path) -> None:
    report(folder, "Mahalanobis", mahalanobis_alarms)
    for name in "HalfSpaceTrees", "LODA", "OneClassSVM":
        report(folder, f"river's {name}", partial(river_alarms, name))


def tennessee(folder: Path) -> None:
    plant = np.load(folder / "monitoring/tep.npz")
    basemap = fit(plant["train"])
    healthy, *faulty = (alarms_of(basemap, plant[f"test{n:02}"])[1] for n in range(22))
    heading("Faulty rows on", "Fault-free run on", "Rows before the faults on")
    shares = (
        np.mean([on[160:] for on in faulty]),
        healthy.mean(),
        np.mean([on[:160] for on in faulty]),
    )
    row(*(f"{share:.1%}" for share in shares))


def naming(folder: Path) -> None:
    plant = np.load(folder / "monitoring/tep.npz")
    earlier = np.load(folder / "monitoring/tep_earlier.npz")
    basemap = fit(plant["train"])
    faults = [number for number in range(1, 22) if number not in UNDETECTABLE]

    def longest(rows: Any, known: list[drcore.Incident]) -> drcore.Incident | None:
        found = [i for i in incidents_of(basemap, rows, known=known) if i.peak]
        return max(found, key=lambda i: (i.end or len(rows)) - i.start, default=None)

    known = []
    for number in faults:
        if incident := longest(earlier[f"fault{number:02}"], []):
            incident.label = str(number)
            known.append(incident)
    named = unknown = 0
    for number in faults:
        rows = plant[f"test{number:02}"][160:360]
        if incident := longest(rows, known):
            named += incident.resembles == str(number)
            incident = longest(rows, [other for other in known if other.label != str(number)])
            unknown += incident.resembles is None
    heading("Named rightly", "Called unknown, when left out")
    row(f"{named} of {len(faults)}", f"{unknown} of {len(faults)}")


def turbofan(folder: Path) -> None:
    fleet = dict(np.load(folder / "monitoring/turbofan.npz"))
    basemap = fit(fleet["X"][(fleet["unit"] <= 130) & (fleet["cycle"] <= 30)])
    warnings = []
    early = []
    for unit in range(131, 261):
        life = fleet["X"][fleet["unit"] == unit]
        found = incidents_of(basemap, life)
        starts = [incident.start for incident in found if incident.end is None]
        warnings.append(len(life) - 1 - min(starts, default=len(life)))
        early.append(any(incident.start < 30 for incident in found))
    heading("Engines warned 30 cycles ahead", "Least warning", "Median", "Incident when new")
    warned = sum(cycles >= 30 for cycles in warnings)
    row(f"{warned} of 130", min(warnings), int(np.median(warnings)), sum(early))


def noise(n_rows: int, width: int, seed: int, memory: float = 0.0) -> Any:
    """Columns of variance 1, each with this autocorrelation."""
    shocks = np.random.default_rng(seed).normal(size=(n_rows, width))
    return lfilter([(1 - memory**2) ** 0.5], [1, -memory], shocks, axis=0)


def made_up(folder: Path) -> None:
    heading(
        "Autocorrelation",
        "Incidents in 2,000 normal rows",
        "After a ramp: open / all",
        "Rows to a fault after a shift",
        "Rows to a frozen sensor",
    )
    for memory in 0.0, 0.8:
        outcomes = []
        for seed, width in enumerate(2 * [1, 3, 8, 20, 50]):
            train, rows = np.split(noise(41_000, width, seed, memory), [1000])
            basemap = fit(train)
            quiet = len(incidents_of(basemap, rows)) / 20
            ramp = incidents_of(
                basemap, rows + np.linspace(0, 6, 40_000)[:, None] * np.eye(width)[0]
            )
            shifted = rows[:2100].copy()
            shifted[300:, 0] += 6
            shifted[2000:, -1] += 6
            later = [i.start - 2000 for i in incidents_of(basemap, shifted) if i.start >= 2000]
            stuck = rows[:400].copy()
            stuck[300:, 0] = 0.3
            ends = range(300, 400)
            named = next(n for n in ends if "frozen" in str(incidents_of(basemap, stuck[: n + 1])))
            n_open = sum(incident.end is None for incident in ramp)
            outcomes.append([quiet, n_open, len(ramp), min(later, default=np.inf), named - 299])
        quiet, n_open, n_all, later, named = np.array(outcomes).T
        ramps = f"{n_open.min():.0f} to {n_open.max():.0f} / {np.median(n_all):.0f}"
        worst = f"{quiet.mean():.2f}, at worst {quiet.max():.2f}"
        row(f"{memory:g}", worst, ramps, f"{later.max():.0f}", f"{named.max():.0f}")


def time_history(replayed: bool) -> float:
    warm_up()
    history = noise(1_000_000, 20, seed=0, memory=0.8)
    basemap = fit(history[:5000])
    start = time.perf_counter()
    drcore.backtest(history, train=5000) if replayed else basemap.addplot(history[5000:])
    return time.perf_counter() - start


def speed(folder: Path) -> None:
    def one_by_one(basemap: drcore.Basemap, points: Any, stream: drcore.Stream | None) -> None:
        for point in points:
            basemap.addplot(point[None], stream=stream)

    heading("Basemap", "One row alone, ms", "In a new stream", "After 100,000 rows", "In a batch")
    for n_rows, width in (2000, 8), (10_000, 50), (1000, 768):
        rows = noise(n_rows + 10_000, width, seed=0, memory=0.8)
        basemap = fit(rows[:n_rows])
        points = rows[n_rows:]
        old = drcore.Stream()
        for _ in range(10):
            basemap.addplot(points, stream=old)
        streams = None, drcore.Stream(), old
        bare, *own = seconds(*(partial(one_by_one, basemap, points[:500], s) for s in streams))
        plain, batch = seconds(*(partial(basemap.addplot, points, stream=s) for s in (None, old)))
        ratios = [*(f"{taken / bare:.2f}×" for taken in own), f"{batch / plain:.2f}×"]
        row(f"{n_rows:,} × {width}", 2 * bare, *ratios)
    heading("1,000,000 × 20", "Seconds", "Peak memory, GB")
    for name, replayed in ("`addplot`", False), ("`backtest`, with its fit", True):
        row(name, *alone(time_history, replayed))


if __name__ == "__main__":
    for part in (recorded, peers, tennessee, naming, turbofan, made_up, speed):
        if not sys.argv[2:] or part.__name__ in sys.argv[2:]:
            part(Path(sys.argv[1]))
