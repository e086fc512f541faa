"""A benchmark's outcomes as CSV."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from drcore.study.running import Outcome
from drcore.support.saving import save_text
from drcore.tables.writing import csv_chunks

Line = Mapping[str, object]

# The label accuracy of a guess among the noise sweep's three clusters.
_CHANCE = 1 / 3


def write_csvs(outcomes: Sequence[Outcome], folder: Path) -> None:
    """Write `runs.csv`, `medians.csv` and `addplot.csv`."""
    for name, lines in {"runs": _runs, "medians": _medians, "addplot": _addplot_runs}.items():
        records = [line for outcome in outcomes for line in lines(outcome)]
        header = list(dict.fromkeys(key for record in records for key in record))
        rows = (map(record.get, header) for record in records)
        save_text(folder / f"{name}.csv", csv_chunks(header, rows))


def _case_columns(outcome: Outcome) -> dict[str, object]:
    case = outcome.case
    value = case.value if case.parameter else None
    return {"study": case.study, "set": case.recipe, "parameter": case.parameter, "value": value}


def _runs(outcome: Outcome) -> Iterator[Line]:
    for standing in outcome.report.ranking:
        for run in standing.runs:
            head = {"method": standing.method, "seed": run.seed, "seconds": run.seconds}
            yield {**_case_columns(outcome), **head, "error": run.error, **run.metrics}


def _medians(outcome: Outcome) -> Iterator[Line]:
    for standing in outcome.report.ranking:
        head = {"method": standing.method, "rank": standing.rank, "composite": standing.composite}
        line = {**_case_columns(outcome), **head, "flags": " ".join(standing.flags)}
        line |= asdict(standing.stability) if standing.stability else {}
        for metric, median in standing.metrics.items():
            low, high = standing.intervals.get(metric, (None, None))
            line |= {metric: median, f"{metric}_low": low, f"{metric}_high": high}
        if outcome.raw_accuracy and (accuracy := standing.metrics.get("label_accuracy")):
            line["skill"] = (accuracy - _CHANCE) / (outcome.raw_accuracy - _CHANCE)
        yield line


def _addplot_runs(outcome: Outcome) -> Iterator[Line]:
    for run in outcome.addplot_runs:
        by = "own transform" if run.own_transform else "drmap"
        yield {"method": run.method, "seed": run.seed, "placed_by": by, **run.metrics}
