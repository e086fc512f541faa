"""Compare methods on one data set."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from drcore.comparison.grid import DEFAULT_METHODS, MethodChoices, MethodGrid
from drcore.comparison.ranking import rank, recommend
from drcore.comparison.results import CompareReport, ScoredRun
from drcore.comparison.runs import KILLED, RunOutput, in_processes, run_method
from drcore.errors import InputError, as_input_errors
from drcore.metrics.annotations import clusters_of
from drcore.metrics.options import Inputs, Options, ScoreKeywords
from drcore.metrics.scoring import Scorer
from drcore.numerics.clusters import find_clusters
from drcore.support.progress import Progress, no_progress, subprogress
from drcore.support.signatures import with_options
from drcore.tables.matrices import Matrix
from drcore.tables.vectors import Vector

_OWN_LOSS = "bandmap's loss is close to the scores that rank it; look at recall and the maps too"


@with_options(Inputs, Options)
def compare(
    data: Matrix,
    methods: MethodChoices = DEFAULT_METHODS,
    seeds: Sequence[int] | int = 3,
    *,
    embeddings: Mapping[str, Matrix] | None = None,
    processes: int = 1,
    progress: Progress = no_progress,
    **options: Unpack[ScoreKeywords[Matrix, Vector]],
) -> CompareReport:
    """Rank methods, and any embeddings of your own, by how faithfully they draw the data.

    A method that fails says so in its row, and the others still run. The arguments from `truth`
    on are those of `score`, except that `distance` cannot be `precomputed`.

    Args:
        data: The rows to draw: an array, a data frame, rows, records or a table.
        methods: Methods by name, or as `{"method": ..., "params": ..., "name": ...}`.
        seeds: The seeds, or how many to take from 0. A method that uses none runs once.
        embeddings: Maps of your own to rank as well, by name.
        processes: How many maps are drawn at once, each in a process of its own.
        progress: Called with the share of the work done. An exception from it stops the work.

    Returns:
        The ranking, with each method's metrics and map, and a recommendation.

    Raises:
        InputError: A method or an option is invalid, or there are too many rows or runs.
    """
    with as_input_errors():
        grid = MethodGrid.model_validate({"methods": methods, "seeds": seeds})
    scorer = scorer_for(data, options)
    own = embeddings or {}
    grid.check(len(scorer.rows), list(own))
    scored = [score_own_embedding(scorer, name, matrix) for name, matrix in own.items()]
    runs = grid.runs()
    stages = [subprogress(progress, n / len(runs), (n + 1) / len(runs)) for n in range(len(runs))]
    # Another process cannot call back, so there a run reports only its end.
    calls = [
        (spec, seed, scorer.rows, None, stage if processes == 1 else no_progress)
        for (spec, seed), stage in zip(runs, stages, strict=True)
    ]
    outputs = in_processes(run_method, calls, processes)
    for output, (spec, seed), stage in zip(outputs, runs, stages, strict=True):
        scored.append(score_run(scorer, output or RunOutput(spec.title, seed, error=KILLED)))
        stage(1.0)
    return build_report(scorer, scored)


def scorer_for(data: Matrix, options: Mapping[str, Any]) -> Scorer:
    """A scorer whose rows the methods can draw."""
    if options.get("distance") == "precomputed":
        raise InputError("distance: the methods need rows, so precomputed serves only for scoring")
    return Scorer(data, **options)


def score_own_embedding(scorer: Scorer, name: str, embedding: Matrix) -> ScoredRun:
    """Score a map of the caller's. One that does not match the data fails as a method would."""
    try:
        coordinates = scorer.preprocessed.align(embedding, name)
        return score_run(scorer, RunOutput(name, coordinates=coordinates))
    except InputError as error:
        return ScoredRun(name, error=str(error))


def score_run(scorer: Scorer, output: RunOutput, *, plots: bool = True) -> ScoredRun:
    if output.coordinates is None:
        return ScoredRun(output.name, output.seed, error=output.error)
    report = scorer.score(output.coordinates, plots=plots)
    return ScoredRun(output.name, output.seed, output.seconds, output.coordinates.tolist(), report)


def build_report(scorer: Scorer, runs: Sequence[ScoredRun]) -> CompareReport:
    ranking, ranked_by = rank(runs)
    notes = list(scorer.preprocessed.notes)
    if any(standing.method == "bandmap" for standing in ranking):
        notes.append(_OWN_LOSS)
    groups, names = _colour_groups(scorer)
    return CompareReport(ranking, recommend(ranking, ranked_by), ranked_by, groups, names, notes)


def _colour_groups(scorer: Scorer) -> tuple[list[int], list[str]]:
    """Each row's group, and the groups' names: labels, else series, else clusters in the data."""
    if (given := scorer.annotations.labels or scorer.annotations.series) is None:
        found = find_clusters(scorer.rows)
        return found.tolist(), [f"cluster {number}" for number in range(found.max() + 1)]
    members = clusters_of(given)
    groups = np.full(len(given), -1)
    for number, rows in enumerate(members.values()):
        groups[rows] = number
    return groups.tolist(), list(map(str, members))
