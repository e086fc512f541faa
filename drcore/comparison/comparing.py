"""Compare methods on one data set."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from drcore.comparison.grid import DEFAULT_METHODS, MethodChoices, MethodGrid, MethodSpec
from drcore.comparison.ranking import Ranking, rank_by_fidelity
from drcore.comparison.results import CompareReport, ScoredRun
from drcore.comparison.runs import KILLED, RunOutput, in_processes, run_method
from drcore.errors import InputError, as_input_errors
from drcore.metrics.annotations import clusters_of
from drcore.metrics.options import Inputs, Options, ScoreKeywords
from drcore.metrics.scoring import Scorer
from drcore.numerics.arrays import Floats
from drcore.numerics.clusters import find_clusters
from drcore.support.progress import Progress, no_progress, subprogress
from drcore.support.signatures import with_options
from drcore.tables.matrices import Matrix, as_table
from drcore.tables.vectors import Vector


@with_options(Inputs, Options)
def compare(
    data: Matrix,
    methods: MethodChoices = DEFAULT_METHODS,
    seeds: Sequence[int] | int = 3,
    *,
    grid: Mapping[str, Sequence[object]] | None = None,
    embeddings: Mapping[str, Matrix] | None = None,
    matrix: str | None = None,
    processes: int = 1,
    progress: Progress = no_progress,
    **options: Unpack[ScoreKeywords[Matrix, Vector]],
) -> CompareReport:
    """Rank methods, and any embeddings of your own, by how faithfully they draw the data.

    A method that fails says so in its row, and the others still run. The arguments from `truth`
    on are those of `score`, except that `distance` cannot be `precomputed`.

    Args:
        data: The rows to draw: an array, a data frame, rows, records, a table or an AnnData.
        methods: Methods by name, or as `{"method": ..., "params": ..., "name": ...}`.
        seeds: The seeds, or how many to take from 0. A method that uses none runs once.
        grid: For a single method: values to try for its parameters, by name, in every combination.
        embeddings: Maps of your own to rank as well, by name.
        matrix: For an AnnData, the key in `obsm` or `layers` to take in place of `X`.
        processes: How many maps are drawn at once, each in a process of its own.
        progress: Called with the share of the work done. An exception from it stops the work.

    Returns:
        The ranking, with each method's metrics and map, and a recommendation.

    Raises:
        InputError: A method or an option is invalid, an embedding does not fit the data, or there
            are too many rows or runs.
    """
    with as_input_errors():
        plan = MethodGrid.model_validate({"methods": methods, "seeds": seeds, "grid": grid})
    scorer = scorer_for(data, {**options, "matrix": matrix})
    plan.check(len(scorer.data.space), list(embeddings or ()))
    scored = [score_run(scorer, own) for own in own_outputs(scorer, plan, embeddings or {})]
    runs = plan.runs()
    rows = dense_rows(scorer)
    stages = [subprogress(progress, n / len(runs), (n + 1) / len(runs)) for n in range(len(runs))]
    # Another process cannot call back, so there a run reports only its end.
    calls = [
        (spec, seed, rows, None, stage if processes == 1 else no_progress)
        for (spec, seed), stage in zip(runs, stages, strict=True)
    ]
    outputs = in_processes(run_method, calls, processes)
    for output, (spec, seed), stage in zip(outputs, runs, stages, strict=True):
        scored.append(score_run(scorer, output or RunOutput(spec.title, seed, error=KILLED)))
        stage(1.0)
    return build_report(scorer, scored, specs=plan.specs())


def scorer_for(data: Matrix, options: Mapping[str, Any]) -> Scorer:
    """A scorer whose rows the methods can draw."""
    if options.get("distance") == "precomputed":
        raise InputError("distance: the methods need rows, so precomputed serves only for scoring")
    return Scorer(data, **options)


def dense_rows(scorer: Scorer) -> Floats:
    """What the methods draw. None of them takes a sparse matrix."""
    rows = scorer.data.rows
    return rows if isinstance(rows, np.ndarray) else as_table(rows, "data").values


def own_outputs(
    scorer: Scorer, plan: MethodGrid, embeddings: Mapping[str, Matrix]
) -> list[RunOutput]:
    """The caller's maps. One that does not fit the data is refused before any method runs."""
    return [
        RunOutput(plan.own_title(name), coordinates=scorer.data.embedding(given, name)[0])
        for name, given in embeddings.items()
    ]


def score_run(scorer: Scorer, output: RunOutput, *, plots: bool = True) -> ScoredRun:
    if output.coordinates is None:
        return ScoredRun(output.name, output.seed, error=output.error)
    report = scorer.score(output.coordinates, per_row=plots, plots=plots)
    return ScoredRun(output.name, output.seed, output.seconds, output.coordinates.tolist(), report)


def build_report(
    scorer: Scorer,
    runs: Sequence[ScoredRun],
    rank: Callable[[Sequence[ScoredRun]], Ranking] = rank_by_fidelity,
    specs: Sequence[MethodSpec] = (),
) -> CompareReport:
    standings, ranked_by, recommendation = rank(runs)
    params = {spec.title: spec.params for spec in specs}
    for standing in standings:
        standing.params = params.get(standing.method)
    groups, names = _colour_groups(scorer)
    return CompareReport(standings, recommendation, ranked_by, groups, names, scorer.data.notes)


def _colour_groups(scorer: Scorer) -> tuple[list[int], list[str]]:
    """Each row's group, and the groups' names: labels, else series, else clusters in the data."""
    if (given := scorer.annotations.labels or scorer.annotations.series) is None:
        found = find_clusters(dense_rows(scorer))
        return found.tolist(), [f"cluster {number}" for number in range(found.max() + 1)]
    members = clusters_of(given)
    groups = np.full(len(given), -1)
    for number, rows in enumerate(members.values()):
        groups[rows] = number
    return groups.tolist(), list(map(str, members))
