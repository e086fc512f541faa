"""A benchmark's outcomes as CSV."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from drcore.study.running import Outcome
from drcore.support.saving import save_text
from drcore.tables.writing import csv_chunks

Line = Mapping[str, object]


def write_csvs(outcomes: Sequence[Outcome], folder: Path) -> None:
    for name, lines in {"runs": _runs, "medians": _medians, "addplot": _placings}.items():
        records = [line for outcome in outcomes for line in lines(outcome)]
        header = list(dict.fromkeys(key for record in records for key in record))
        rows = (map(record.get, header) for record in records)
        save_text(folder / f"{name}.csv", csv_chunks(header, rows))


def _about(outcome: Outcome) -> dict[str, object]:
    case = outcome.case
    value = case.value if case.knob else None
    return {"study": case.study, "set": case.recipe, "parameter": case.knob, "value": value}


def _runs(outcome: Outcome) -> Iterator[Line]:
    for standing in outcome.report.ranking:
        for run in standing.runs:
            head = {"method": standing.method, "seed": run.seed, "seconds": run.seconds}
            yield {**_about(outcome), **head, "error": run.error, **run.metrics}


def _medians(outcome: Outcome) -> Iterator[Line]:
    for standing in outcome.report.ranking:
        head = {"method": standing.method, "rank": standing.rank, "composite": standing.composite}
        line = {**_about(outcome), **head, "flags": " ".join(standing.flags)}
        line |= asdict(standing.stability) if standing.stability else {}
        for metric, median in standing.metrics.items():
            low, high = standing.intervals.get(metric, (None, None))
            line |= {metric: median, f"{metric}_low": low, f"{metric}_high": high}
        if outcome.raw_accuracy and (accuracy := standing.metrics.get("label_accuracy")):
            line["skill"] = (accuracy - 1 / 3) / (outcome.raw_accuracy - 1 / 3)
        yield line


def _placings(outcome: Outcome) -> Iterator[Line]:
    for placing in outcome.placings:
        by = "own transform" if placing.own else "drmap"
        yield {"method": placing.method, "seed": placing.seed, "placed_by": by, **placing.readings}
