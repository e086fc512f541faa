"""Run a plan. Each map is saved as soon as it is drawn, so an interrupted run goes on."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from drcore.comparison.comparing import build_report, score_run
from drcore.comparison.grid import MethodSpec
from drcore.comparison.ranking import rank_by_composite
from drcore.comparison.results import CompareReport
from drcore.comparison.runs import KILLED, RunOutput, in_processes, run_method
from drcore.methods.registry import configure
from drcore.metrics.options import Inputs
from drcore.metrics.scoring import Scorer
from drcore.preprocessing.geometry import Geometry
from drcore.study.addplot import AddplotRun, addplot_runs
from drcore.study.external import external_maps
from drcore.study.plan import Case, Plan
from drcore.support.progress import Progress, no_progress, subprogress
from drcore.support.saving import atomic_write
from drcore.synthetic import SyntheticSet, generate
from drcore.tables.table import Table
from drcore.warmup import warm_up

# For reporting progress: drawing takes about this share of the time, and scoring the rest.
_DRAWING_SHARE = 0.9


@dataclass(frozen=True)
class Outcome:
    """The results of one case."""

    case: Case
    report: CompareReport
    addplot_runs: list[AddplotRun] = field(default_factory=list)
    raw_accuracy: float | None = None
    """In the noise sweep, the label accuracy of the columns themselves."""


def run_plan(
    plan: Plan, folder: Path, maps: Path | None, processes: int, progress: Progress = no_progress
) -> list[Outcome]:
    """Draw and score every case. `folder` keeps the drawn maps, and `maps` has external ones."""
    folder.mkdir(parents=True, exist_ok=True)
    cases = list(plan.cases())
    runs = {
        _map_file(folder, case, *run): (case, *run) for case in cases for run in case.grid.runs()
    }
    waiting = [(file, *run) for file, run in runs.items() if not file.exists()]
    warm_up()  # Once, rather than in every process at the same time.
    errors = {}
    for done, error in enumerate(in_processes(_draw, waiting, processes)):
        errors[waiting[done][0]] = KILLED if error is None else error
        progress(_DRAWING_SHARE * (len(runs) - len(waiting) + done + 1) / len(runs))
    outcomes = []
    raw_accuracies: dict[str, float | None] = {}
    for case in cases:
        made = generate(case.recipe, case.params)
        outputs = list(_saved(folder, case, errors))
        if maps and case.study != "settings" and case.preprocess == "none":
            outputs += external_maps(maps, case.name, made)
        if case.study == "noise" and case.name not in raw_accuracies:  # Two cases share each set.
            raw_accuracies[case.name] = _raw_accuracy(made)
        outcomes.append(_outcome(case, made, outputs, raw_accuracies.get(case.name)))
        subprogress(progress, _DRAWING_SHARE, 1)(len(outcomes) / len(cases))
    return outcomes


def _map_file(folder: Path, case: Case, spec: MethodSpec, seed: int) -> Path:
    """Its name has a digest of all that shapes the map, so that a stale one is not reused."""
    settings = configure(spec.method, spec.params).model_dump()
    identity = [version("drmap"), case.params, case.preprocess, settings]
    digest = sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]
    return folder / f"{case.recipe}-{spec.method}-{seed}-{digest}.npz"


def _draw(file: Path, case: Case, spec: MethodSpec, seed: int) -> str:
    """Draw and save one map. An error is returned and not saved, so the next run tries again."""
    made = generate(case.recipe, case.params)
    geometry, readings = Geometry.fit(Table(made.data), case.preprocess)
    drawn = run_method(spec, seed, geometry.transform(readings), made.added)
    if not drawn.error:
        parts = {"coordinates": drawn.coordinates, "seconds": drawn.seconds, "placed": drawn.placed}
        present: dict[str, Any] = {name: part for name, part in parts.items() if part is not None}
        with atomic_write(file) as draft:
            np.savez(draft, **present)
    return drawn.error or ""


def _saved(folder: Path, case: Case, errors: dict[Path, str]) -> Iterator[RunOutput]:
    for spec, seed in case.grid.runs():
        if error := errors.get(file := _map_file(folder, case, spec, seed)):
            yield RunOutput(spec.title, seed, error=error)
            continue
        with np.load(file) as saved:
            drawn = RunOutput(spec.title, seed, saved["coordinates"], float(saved["seconds"]))
            yield replace(drawn, placed=saved.get("placed"))


def _outcome(
    case: Case, made: SyntheticSet, outputs: list[RunOutput], raw_accuracy: float | None
) -> Outcome:
    inputs: dict[str, Any] = {name: made.parts().get(name) for name in Inputs.model_fields}
    scorer = Scorer(made.data, preprocess=case.preprocess, **inputs)
    runs = [score_run(scorer, drawn, plots=not case.parameter) for drawn in outputs]
    report = build_report(scorer, runs, rank_by_composite)
    added = [run for drawn in outputs for run in addplot_runs(made, drawn)]
    return Outcome(case, report, added, raw_accuracy)


def _raw_accuracy(made: SyntheticSet) -> float | None:
    """The label accuracy of the data itself, scored as if it were a map."""
    scorer = Scorer(made.data, labels=made.labels, groups=["labels"])
    return scorer.score(made.data).metrics["label_accuracy"]
