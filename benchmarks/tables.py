"""Tables: structure among noise columns, exported files, gaps, and the reader's speed.

python benchmarks/tables.py FOLDER [noise] [fault] [exports] [reading], where FOLDER holds
monitoring/.
"""

import io
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import heading, row, seconds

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
    return drcore.read_table(text.encode("cp1252"))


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


if __name__ == "__main__":
    for part in (noise, fault, exports, reading):
        if not sys.argv[2:] or part.__name__ in sys.argv[2:]:
            part(Path(sys.argv[1]))
