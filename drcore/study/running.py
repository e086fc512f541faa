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
from drcore.comparison.results import CompareReport
from drcore.comparison.runs import KILLED, RunOutput, in_processes, run_method
from drcore.methods.registry import configure
from drcore.metrics.options import Inputs
from drcore.metrics.scoring import Scorer
from drcore.numerics.arrays import Floats
from drcore.preprocessing.geometry import Geometry
from drcore.study.added import Placing, placings
from drcore.study.outside import outside_maps
from drcore.study.plan import Case, Plan
from drcore.support.progress import Progress, no_progress, subprogress
from drcore.support.saving import atomic_write
from drcore.synthetic import SyntheticSet, generate
from drcore.tables.table import Table
from drcore.warmup import warm_up


@dataclass(frozen=True)
class Outcome:
    case: Case
    report: CompareReport
    placings: list[Placing] = field(default_factory=list)
    raw_accuracy: float | None = None
    """In the noise sweep, the label accuracy of the columns themselves."""


def run_plan(
    plan: Plan, folder: Path, maps: Path | None, processes: int, progress: Progress = no_progress
) -> list[Outcome]:
    """`folder` keeps the drawn maps, and `maps` has ones from outside."""
    folder.mkdir(parents=True, exist_ok=True)
    cases = list(plan.cases())
    runs = {_file(folder, case, *run): (case, *run) for case in cases for run in case.grid.runs()}
    waiting = [(file, *run) for file, run in runs.items() if not file.exists()]
    warm_up()  # Once, rather than in every process at the same time.
    errors = {}
    for done, error in enumerate(in_processes(_draw, waiting, processes)):
        errors[waiting[done][0]] = KILLED if error is None else error
        progress(0.9 * (len(runs) - len(waiting) + done + 1) / len(runs))
    outcomes = []
    for case in cases:
        made = generate(case.recipe, case.params)
        outputs = list(_saved(folder, case, errors))
        if maps and case.study != "settings" and case.preprocess == "none":
            outputs += outside_maps(maps, case.name, made)
        outcomes.append(_outcome(case, made, outputs))
        subprogress(progress, 0.9, 1)(len(outcomes) / len(cases))
    return outcomes


def _file(folder: Path, case: Case, spec: MethodSpec, seed: int) -> Path:
    settings = configure(spec.method, spec.params).model_dump()
    identity = [version("drmap"), case.params, case.preprocess, settings]
    digest = sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]
    return folder / f"{case.recipe}-{spec.method}-{seed}-{digest}.npz"


def _draw(file: Path, case: Case, spec: MethodSpec, seed: int) -> str:
    """A failure is returned and not saved, so that the next run tries again."""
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
        if error := errors.get(file := _file(folder, case, spec, seed)):
            yield RunOutput(spec.title, seed, error=error)
            continue
        with np.load(file) as saved:
            drawn = RunOutput(spec.title, seed, saved["coordinates"], float(saved["seconds"]))
            yield replace(drawn, placed=saved.get("placed"))


def _outcome(case: Case, made: SyntheticSet, outputs: list[RunOutput]) -> Outcome:
    inputs: dict[str, Any] = {name: made.parts().get(name) for name in Inputs.model_fields}
    scorer = Scorer(made.data, preprocess=case.preprocess, **inputs)
    report = build_report(
        scorer, [score_run(scorer, drawn, plots=not case.knob) for drawn in outputs]
    )
    added = [placing for drawn in outputs for placing in placings(made, drawn)]
    return Outcome(case, report, added, _raw_accuracy(made) if case.study == "noise" else None)


def _raw_accuracy(made: SyntheticSet) -> float | None:
    few: Floats = made.data[:, :1].copy()
    return (
        Scorer(few, labels=made.labels, groups=["labels"])
        .score(made.data)
        .metrics["label_accuracy"]
    )
