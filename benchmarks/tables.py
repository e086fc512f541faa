"""Tables: structure among noise columns, exported files, gaps, and the reader's speed.

python benchmarks/tables.py FOLDER [noise] [fault] [exports] [reading] [long] [pivoting], where
FOLDER holds monitoring/ and streams/.
"""

import io
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from alarms import alarms_of, figures
from harness import alone, heading, row, seconds
from streams import fit, runs

import drcore
from drcore import synthetic


def accuracy(data: Any, labels: Any) -> Any:
    xy = drcore.embed(data, preprocess="table")
    return drcore.score(xy, xy, labels=labels, groups=["labels"]).metrics["label_accuracy"]


def noise(folder: Path) -> None:
    heading("Form", "Columns", "Label accuracy", "The least of three other seeds")
    cases = [("plain", width) for width in (768, 2000, 6000, 20_000)]
    for form, width in cases + [(form, 2000) for form in ("wide", "wild", "bell")]:
        sets = (synthetic.noise_dims(n_columns=width, form=form, seed=s) for s in (42, 1, 2, 3))
        first, *others = (accuracy(made.data, made.labels) for made in sets)
        row(form, f"{width:,}", first, min(others))


def fault(folder: Path) -> None:
    heading("Columns", "Flagged, with that column first", "False alarms")
    for width in (200, 2000):
        data = synthetic.noise_dims(n_rows=3000, n_columns=width).data
        basemap = drcore.Basemap.fit(data[:1000], preprocess="table")
        points = data[1000:]
        false_alarms = np.mean([result.anomaly for result in basemap.addplot(points)])
        columns = np.random.default_rng(0).integers(3, width, len(points))
        points[np.arange(len(points)), columns] += 12
        named = [r.anomaly and r.contributions[0].column for r in basemap.addplot(points)]
        hits = [name == str(column) for name, column in zip(named, columns, strict=True)]
        row(f"{width:,}", f"{np.mean(hits):.1%}", f"{false_alarms:.1%}")


def exported(rows: Any) -> Any:
    """The rows as a German spreadsheet would save them, read back."""
    frame = pd.DataFrame(rows).add_prefix("Fühler ")
    frame.insert(0, "Probe", [f"P{number:06}" for number in range(len(rows))])
    frame.insert(0, "Zeit", pd.date_range("2026-01-01", periods=len(rows), freq="3min"))
    text = frame.to_csv(sep=";", decimal=",", index=False, date_format="%d.%m.%Y %H:%M")
    return drcore.read_table(text.encode("cp1252"), encoding="cp1252")


def plants(folder: Path) -> dict[str, Any]:
    """For each: rows to fit on, other normal rows, and faulty ones."""
    tep, fan = (dict(np.load(folder / f"monitoring/{name}.npz")) for name in ("tep", "turbofan"))
    faults = np.concatenate([tep[f"test{number:02}"][160:] for number in range(1, 22)])
    seen = fan["unit"] <= 130
    young = fan["cycle"] <= 30
    worn = fan["rul"] < 30
    return {
        "Tennessee Eastman": [tep["train"], tep["test00"], faults],
        "Turbofan": [fan["X"][part] for part in (seen & young, ~seen & young, ~seen & worn)],
    }


def exports(folder: Path) -> None:
    rng = np.random.default_rng(0)
    heading("Plant", "Form", "Same map", "Same verdicts", "Faulty rows flagged", "False alarms")
    for name, parts in plants(folder).items():
        units = 10 ** rng.uniform(-3, 3, parts[0].shape[1])
        outcomes = []
        for form, change in {
            "arrays": lambda rows: rows,
            "CSV export": exported,
            "other units": partial(np.multiply, units),
            "5% of cells empty": lambda rows: np.where(rng.random(rows.shape) < 0.05, np.nan, rows),
        }.items():
            train, *tests = (change(rows.astype(float)) for rows in parts)
            basemap = drcore.Basemap.fit(train)
            normal, faulty = ([r.anomaly for r in basemap.addplot(rows)] for rows in tests)
            outcomes.append((basemap.coordinates, normal + faulty))
            same_map = np.array_equal(outcomes[0][0], basemap.coordinates)
            shares = map(np.mean, (np.equal(outcomes[0][1], normal + faulty), faulty, normal))
            row(name, form, "yes" if same_map else "no", *(f"{share:.1%}" for share in shares))


def reading(folder: Path) -> None:
    rng = np.random.default_rng(0)
    plant = pd.DataFrame(rng.normal(50, 9, (560_000, 20)).round(3)).add_prefix("tag")
    plant.insert(0, "mode", rng.choice(["idle", "run"], len(plant)))
    plant.insert(0, "time", pd.date_range("2026-01-01", periods=len(plant), freq="s"))
    plant.insert(0, "id", [f"S{number}" for number in range(len(plant))])
    files = {
        "102,000 × 50, all digits": (pd.DataFrame(rng.normal(size=(102_000, 50))), {}),
        "6,800 × 2,000": (pd.DataFrame(rng.normal(size=(6800, 2000)).round(4)), {}),
        "Id, time, mode and 20 sensors": (plant, {}),
        "The same with decimal commas": (plant, {"sep": ";", "decimal": ","}),
    }
    heading("File", "MB", "drmap, s", "`pandas.read_csv`, s", "Ratio")
    for name, (frame, options) in files.items():
        content = frame.to_csv(index=False, **options).encode()
        ours, theirs = seconds(
            partial(drcore.read_table, content),
            lambda content=content, options=options: pd.read_csv(io.BytesIO(content), **options),
            repeats=3,
        )
        row(name, len(content) // 10**6, ours, theirs, f"{ours / theirs:.2f}")


def readings(rows: Any, delay: float, start: int = 0) -> Any:
    """A row a second as a long table, in which each reading comes up to `delay` seconds late."""
    late = np.random.default_rng(start).uniform(0, delay, rows.shape)
    at = (start + np.arange(len(rows))[:, None] + late).round(3).ravel()
    tags = np.tile([f"PLANT.P{k:02}.PV" for k in range(rows.shape[1])], len(rows))
    times = pd.Timestamp("2026-03-16") + pd.to_timedelta((1000 * at).round(), "ms")
    return pd.DataFrame({"time": times, "tag": tags, "value": rows.ravel()})


def long(folder: Path) -> None:
    heading("SKAB's runs", "F1 of the alarm", "F1 of the verdict")
    for form, delay in ("wide", 0), ("long, within the step", 0.999), ("long, up to 2 late", 2):
        judged: dict[str, list[Any]] = {"alarm": [], "verdict": []}
        for run in runs(folder, "skab"):
            train, test = run.train, run.test
            if delay:
                files = (readings(train, delay), readings(test, delay, len(train)))
                normal, later = (part.to_csv(index=False).encode() for part in files)
                train = drcore.read_table(normal, pivot="tag", every="1s")
            basemap = fit(train)
            if delay:
                test = basemap.read_table(later)
            scores = np.array([result.score for result in basemap.addplot(test)])
            outcomes = {"alarm": alarms_of(basemap, test), "verdict": (scores, scores > 1)}
            for kind, pair in outcomes.items():
                judged[kind].append((run, tuple(part[: len(run.fault)] for part in pair)))
        row(form, *(figures(outcomes)["f1"] for outcomes in judged.values()))


def _pivoted(reader: str, path: Path, every: str, form: str) -> float:
    import drcore.tables.readers.pivot  # Neither side is timed on its imports.

    start = time.perf_counter()
    if reader == "drmap":
        drcore.read_table(path, pivot="tag", every=every)
    else:
        frame = pd.read_csv(path, parse_dates=["time"], date_format=form)
        frame.pivot(index="time", columns="tag", values="value").resample(every).last().ffill()
    return time.perf_counter() - start


def pivoting(folder: Path) -> None:
    rows = np.random.default_rng(0).normal(50, 9, (500_000, 20)).round(3)
    heading("Ten million readings", "drmap, s", "pandas, s", "drmap, GB", "pandas, GB")
    for name, delay, every, form in [
        ("Shared times, by the second", 0, "1s", "ISO8601"),
        ("Shared times, as 16.03.2026", 0, "1min", "%d.%m.%Y %H:%M:%S"),
        ("Each tag at its own times", 0.999, "1min", "ISO8601"),
    ]:
        with TemporaryDirectory() as scratch:
            frame = readings(rows, delay)
            if form != "ISO8601":
                codes, times = frame["time"].factorize()
                frame["time"] = times.strftime(form)[codes]
            frame.to_csv(path := Path(scratch) / "long.csv", index=False)
            readers = "drmap", "pandas"
            trials = [[alone(_pivoted, r, path, every, form) for r in readers] for _ in range(3)]
            row(name, *(f"{figure:.2f}" for figure in np.median(trials, axis=0).T.ravel()))


if __name__ == "__main__":
    for part in (noise, fault, exports, reading, long, pivoting):
        if not sys.argv[2:] or part.__name__ in sys.argv[2:]:
            part(Path(sys.argv[1]))
