"""Compare methods on one data set."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from drcore.comparison.grid import DEFAULT_METHODS, MethodChoices, MethodGrid
from drcore.comparison.ranking import rank, recommend
from drcore.comparison.results import CompareReport, ScoredRun
from drcore.comparison.runs import KILLED, RunOutput, in_processes, run_method
from drcore.errors import InputError, as_input_errors
from drcore.metrics.annotations import clusters_of
from drcore.metrics.scoring import Inputs, Scorer
from drcore.numerics.clusters import find_clusters
from drcore.support.progress import Progress, no_progress, subprogress
from drcore.tables.matrices import Matrix

_OWN_LOSS = "bandmap's loss is close to the scores that rank it; look at recall and the maps too"


def compare(
    data: Matrix,
    methods: MethodChoices = DEFAULT_METHODS,
    seeds: Sequence[int] | int = 3,
    *,
    embeddings: Mapping[str, Matrix] | None = None,
    processes: int = 1,
    progress: Progress = no_progress,
    **inputs: Unpack[Inputs],
) -> CompareReport:
    """Rank methods, and any `embeddings` of your own, by how faithfully they draw `data`.

    `inputs` are those of `Scorer`. A method that fails says so in its row, and spares the rest.
    """
    with as_input_errors():
        grid = MethodGrid.model_validate({"methods": methods, "seeds": seeds})
    scorer = scorer_for(data, inputs)
    grid.check(len(scorer.prepared.table), list(embeddings or {}))
    trials = [
        score_own_embedding(scorer, name, matrix) for name, matrix in (embeddings or {}).items()
    ]
    runs, rows = grid.runs(), scorer.rows
    stages = [subprogress(progress, n / len(runs), (n + 1) / len(runs)) for n in range(len(runs))]
    calls = [
        (spec, seed, rows, None, share if processes == 1 else no_progress)
        for (spec, seed), share in zip(runs, stages, strict=True)
    ]
    outputs = in_processes(run_method, calls, processes)
    for drawn, (spec, seed), share in zip(outputs, runs, stages, strict=True):
        trials.append(score_run(scorer, drawn or RunOutput(spec.title, seed, error=KILLED)))
        share(1.0)
    return build_report(scorer, trials)


def scorer_for(data: Matrix, inputs: Mapping[str, Any]) -> Scorer:
    if inputs.get("distance") == "precomputed":
        raise InputError("distance: the methods need rows, so precomputed serves only for scoring")
    return Scorer(data, **inputs)


def score_own_embedding(scorer: Scorer, name: str, embedding: Matrix) -> ScoredRun:
    try:
        return score_run(
            scorer, RunOutput(name, coordinates=scorer.prepared.align(embedding, name))
        )
    except InputError as error:
        return ScoredRun(name, error=str(error))


def score_run(scorer: Scorer, drawn: RunOutput, *, plots: bool = True) -> ScoredRun:
    if drawn.coordinates is None:
        return ScoredRun(drawn.name, drawn.seed, error=drawn.error)
    report = scorer.score(drawn.coordinates, plots=plots)
    return ScoredRun(drawn.name, drawn.seed, drawn.seconds, drawn.coordinates.tolist(), report)


def build_report(scorer: Scorer, trials: Sequence[ScoredRun]) -> CompareReport:
    ranking, ranked_by = rank(trials)
    notes = scorer.prepared.notes + [_OWN_LOSS] * any(s.method == "bandmap" for s in ranking)
    return CompareReport(ranking, recommend(ranking, ranked_by), ranked_by, *_groups(scorer), notes)


def _groups(scorer: Scorer) -> tuple[list[int], list[str]]:
    if (given := scorer.known.labels or scorer.known.series) is None:
        found = find_clusters(scorer.rows)
        return found.tolist(), [f"cluster {number}" for number in range(found.max() + 1)]
    groups, members = np.full(len(given), -1), clusters_of(given)
    for number, rows in enumerate(members.values()):
        groups[rows] = number
    return groups.tolist(), list(map(str, members))
