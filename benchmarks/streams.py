"""Verdicts on recorded streams, beside a plain Mahalanobis distance.

python benchmarks/streams.py FOLDER [rows] [blame], where FOLDER holds streams/.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from harness import heading, row, standardised
from sklearn.metrics import average_precision_score

import drcore

SETS = ["skab", "asd", "smd", "batadal", "ett", "nab/machine", "nab/cpu"]


class Run(NamedTuple):
    train: Any
    test: Any
    fault: Any
    at_fault: Any


def runs(folder: Path, name: str) -> Iterator[Run]:
    """Each run of a set, or the one that follows a slash in its name."""
    file, _, only = name.partition("/")
    arrays = np.load(folder / f"streams/{file}.npz")
    names = [key.removesuffix(".train") for key in arrays if key.endswith(".train")]
    for run in [only] if only else names:
        train, test, fault = (arrays[f"{run}.{part}"] for part in ("train", "test", "fault"))
        yield Run(train, test, fault > 0, arrays.get(f"{run}.at_fault"))


def stretches(flags: Any) -> list[slice]:
    edges = np.flatnonzero(np.diff(np.r_[0, flags, 0]))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2)]


def fit(rows: Any) -> drcore.Basemap:
    return drcore.Basemap.fit(rows, method="pca")  # The map has no say in verdicts.


def drmap_scores(run: Run) -> Any:
    return np.array([result.score for result in fit(run.train).addplot(run.test)])


def mahalanobis_scores(run: Run) -> Any:
    """With a ridge of 0.001, and 1 at the 99th percentile of five held-out blocks."""
    deviations = run.train.astype(float).std(axis=0)
    constant = deviations == 0

    def scaled(rows: Any) -> Any:
        return standardised(rows, run.train) * np.where(constant, 1e5, 1)

    def distances(train: Any, points: Any) -> Any:
        covariance = np.atleast_2d(np.cov(train.T)) + 1e-3 * np.eye(train.shape[1])
        offsets = points - train.mean(axis=0)
        return np.sqrt(np.sum(offsets @ np.linalg.inv(covariance) * offsets, axis=1))

    train = scaled(run.train)
    blocks = np.array_split(np.arange(len(train)), 5)
    held_out = [distances(np.delete(train, block, axis=0), train[block]) for block in blocks]
    return distances(train, scaled(run.test)) / np.quantile(np.concatenate(held_out), 0.99)


def summary(scored: list[tuple[Run, Any]]) -> list[str]:
    """Healthy rows flagged, mean average precision, and faults caught."""
    healthy = np.concatenate([scores[~run.fault] > 1 for run, scores in scored]).mean()
    caught = [scores[part].max() > 1 for run, scores in scored for part in stretches(run.fault)]
    if not caught:
        return [f"{healthy:.1%}", "", ""]
    precision = np.mean([average_precision_score(run.fault, scores) for run, scores in scored])
    return [f"{healthy:.1%}", f"{precision:.3f}", f"{sum(caught)} of {len(caught)}"]


def rows(folder: Path) -> None:
    figures = ["healthy rows flagged", "AP", "faults caught"]
    heading("Set", *(f"{who}: {what}" for who in ("drmap", "Mahalanobis") for what in figures))
    for name in SETS:
        ours, theirs = (
            summary([(run, score(run)) for run in runs(folder, name)])
            for score in (drmap_scores, mahalanobis_scores)
        )
        row(name, *ours, *theirs)


def blame(folder: Path) -> None:
    heading("Set", "Faults flagged", "First column is one that the operators blamed")
    for name in "asd", "smd":
        right = []
        for run in runs(folder, name):
            results = fit(run.train).addplot(run.test)
            for part in stretches(run.fault):
                peak = max(results[part], key=lambda result: result.score)
                blamed = run.at_fault[part].any(axis=0)
                if peak.anomaly:
                    right.append(blamed[int(peak.contributions[0].column)])
        row(name, len(right), f"{np.mean(right):.0%}")


if __name__ == "__main__":
    for part in (rows, blame):
        if not sys.argv[2:] or part.__name__ in sys.argv[2:]:
            part(Path(sys.argv[1]))
