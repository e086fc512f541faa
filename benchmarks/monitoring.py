"""Monitoring: detection, false alarms and attribution, beside pyod.

python benchmarks/monitoring.py FOLDER [addplot] [tables] [order] [tennessee] [turbofan], where
FOLDER holds benchmark/ and monitoring/. Needs the `peers` extra.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from harness import TABLES, heading, row, standardised
from sklearn.cluster import KMeans
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

import drcore
from drcore import synthetic

AT_FAULT = {4: {"XMV(10)"}, 11: {"XMV(10)", "XMEAS(9)"}, 14: {"XMV(10)", "XMEAS(9)", "XMEAS(21)"}}
FAULT_START = 160


def fit(rows: Any, **options: Any) -> drcore.Basemap:
    return drcore.Basemap.fit(rows, method="pca", **options)  # The map has no say in verdicts.


def scores(basemap: drcore.Basemap, points: Any) -> Any:
    return np.array([result.score for result in basemap.addplot(points)])


def scorers(train: Any) -> dict[str, Any]:
    """Each gives scores on which 1 is its own threshold for a rate of 1%."""
    from pyod.models import iforest, knn, lof

    def scorer(model: Any) -> Any:
        model.fit(standardised(train))
        return lambda rows: (
            model.decision_function(standardised(rows, train)) - model.threshold_ + 1
        )

    basemap = fit(train)
    return {
        "drmap": lambda rows: scores(basemap, rows),
        "KNN": scorer(knn.KNN(contamination=0.01)),
        "LOF": scorer(lof.LOF(contamination=0.01)),
        "IForest": scorer(iforest.IForest(contamination=0.01, random_state=0)),
    }


def addplot(folder: Path) -> None:
    heading(
        "Data", "Flagged", "Attributed", "Controls flagged", "Least radius ratio", "Widest angle"
    )
    cases = {"addplot.npz": dict(np.load(folder / "benchmark/addplot.npz"))}
    cases |= {f"seed {seed}": synthetic.addplot(seed=seed).parts() for seed in (1, 2, 3)}
    cases["deviation 0.75"] = synthetic.addplot(deviation=0.75).parts()
    for name, case in cases.items():
        outcomes = [addplot_outcome(case, labels) for labels in (None, case["labels"])]
        flagged, attributed, controls, ratios, angles = zip(*outcomes, strict=True)
        row(
            name,
            min(flagged),
            min(attributed),
            max(controls),
            f"{min(ratios):.1f}",
            f"{max(angles):.1f}°",
        )


def addplot_outcome(case: dict[str, Any], labels: Any) -> tuple[int, int, int, float, float]:
    """The first ten added points are anomalies, and the rest are controls."""
    basemap = drcore.Basemap.fit(case["data"], labels=labels)
    results = basemap.addplot(case["added"])
    anomalies, controls = results[:10], results[10:]
    named = [
        np.bincount(case["labels"][basemap.clusters == result.source.cluster]).argmax()
        for result in anomalies
    ]
    centroid = basemap.coordinates.mean(axis=0)
    places = (basemap.coordinates - centroid) @ [1, 1j]
    sources = [places[case["labels"] == source].mean() for source in case["added_source"][:10]]
    turns = ([[result.x, result.y] for result in anomalies] - centroid) @ [1, 1j] / sources
    return (
        sum(result.anomaly for result in anomalies),
        int(np.sum(named == case["added_source"][:10])),
        sum(result.anomaly for result in controls),
        min(result.radius_ratio for result in anomalies),
        np.abs(np.angle(turns, deg=True)).max(),
    )


def tables(folder: Path) -> None:
    heading("AUROC", "drmap", "KNN", "LOF", "IForest")
    areas, alarms = {}, []
    for name in [*TABLES, "news_bert"]:
        table = np.load(folder / f"monitoring/{name}.npz")
        scored = [scorer(table["test"]) for scorer in scorers(table["train"]).values()]
        areas[name] = [roc_auc_score(table["y"], values) for values in scored]
        alarms += [np.array(scored)[:, table["y"] == 0] > 1] if name in TABLES else []
        row(name, *areas[name])
    row("Mean of the first eight", *np.mean([areas[name] for name in TABLES], axis=0))
    row("Their false alarms, pooled", *(f"{rate:.1%}" for rate in np.hstack(alarms).mean(axis=1)))
    rng = np.random.default_rng(0)
    train, test = rng.normal(size=(300, 768)), rng.normal(size=(3000, 768))
    row(
        "False alarms, 300 × 768 Gaussian",
        *(f"{np.mean(s(test) > 1):.1%}" for s in scorers(train).values()),
    )


def order(folder: Path) -> None:
    keys = {
        "As published": lambda rows: np.zeros(len(rows)),
        "Sorted by cluster": lambda rows: KMeans(5, random_state=0).fit_predict(standardised(rows)),
        "Sorted by the first column": lambda rows: rows[:, 0],
        "Sorted by the last column": lambda rows: rows[:, -1],
    }
    heading("Training rows", "Mean AUROC")
    for title, key in keys.items():
        areas = []
        for name in TABLES:
            table = np.load(folder / f"monitoring/{name}.npz")
            basemap = fit(table["train"][np.argsort(key(table["train"]), kind="stable")])
            areas.append(roc_auc_score(table["y"], scores(basemap, table["test"])))
        row(title, f"{np.mean(areas):.4f}")


def tennessee(folder: Path) -> None:
    plant = np.load(folder / "monitoring/tep.npz")
    runs, basemap = (
        [plant[f"test{n:02}"] for n in range(22)],
        fit(plant["train"], columns=plant["columns"].tolist()),
    )

    def drift(rows: Any) -> Any:
        return np.array(
            [r.drift and r.drift.score for r in basemap.addplot(rows, stream=drcore.Stream())]
        )

    heading("Detector", "Detection at a true 1%", "Detection at its own threshold", "False alarms")
    for name, scorer in ({"drmap's drift": drift} | scorers(plant["train"])).items():
        calm, faulty = scorer(runs[0]), np.array([scorer(run)[FAULT_START:] for run in runs[1:]])
        row(
            name,
            f"{np.mean(faulty > np.quantile(calm, 0.99)):.4f}",
            np.mean(faulty > 1),
            f"{np.mean(calm > 1):.1%}",
        )
    for fault, columns in AT_FAULT.items():
        alarms = [r for r in basemap.addplot(runs[fault][FAULT_START:]) if r.anomaly]
        right = np.mean([r.contributions[0].column in columns for r in alarms])
        print(f"Fault {fault}: the right column comes first in {right:.1%} of {len(alarms)} alarms")

    def anomalies(faults: Any) -> tuple[Any, Any]:
        """The flagged rows' places on the map, and the numbers of their faults."""
        results = [(r, n) for n, rows in enumerate(faults) for r in drawn.addplot(rows)]
        found = np.array([(r.x, r.y, n) for r, n in results if r.anomaly])
        return found[:, :2], found[:, 2]

    drawn = drcore.Basemap.fit(plant["train"])
    earlier = np.load(folder / "monitoring/tep_earlier.npz")
    voters = KNeighborsClassifier(10).fit(*anomalies(earlier[name] for name in sorted(earlier)))
    named = voters.score(*anomalies(run[FAULT_START:] for run in runs[1:]))
    print(f"Ten neighbours on the map name the fault of {named:.1%} of the flagged rows")


def turbofan(folder: Path) -> None:
    engines = dict(np.load(folder / "monitoring/turbofan.npz"))
    rows, modes, seen, young = (
        engines["X"],
        engines["mode"],
        engines["unit"] <= 130,
        engines["cycle"] <= 30,
    )
    train = np.flatnonzero(seen & young)
    others, last = train[modes[train] != 0], train[modes[train] == 0]
    orders = {
        "As recorded": train,
        "Sorted by mode": train[np.argsort(modes[train], kind="stable")],
        "One mode only in the last tenth": np.r_[others, last[: len(others) // 9]],
    }
    heading("Training rows", "Own mode as source", "Worn rows flagged", "False alarms")
    for name, order in orders.items():
        basemap, tested = fit(rows[order]), np.flatnonzero(~seen & (young | (engines["rul"] < 30)))
        results, worn = basemap.addplot(rows[tested]), engines["rul"][tested] < 30
        mode_of = np.array(
            [
                np.bincount(modes[order][basemap.clusters == c]).argmax()
                for c in np.unique(basemap.clusters)
            ]
        )
        flags = np.array([r.anomaly for r in results])
        right = mode_of[[r.source.cluster for r in results]] == modes[tested]
        row(name, *(f"{np.mean(hits):.1%}" for hits in (right, flags[worn], flags[~worn])))


if __name__ == "__main__":
    for part in (addplot, tables, order, tennessee, turbofan):
        if not sys.argv[2:] or part.__name__ in sys.argv[2:]:
            part(Path(sys.argv[1]))
