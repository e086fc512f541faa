"""Compare methods on one data set."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar, Unpack

import numpy as np

from drcore.comparison.entrants import DEFAULT_METHODS, Attempt, EntrantChoices, Lineup, attempt
from drcore.comparison.ranking import rank, recommend
from drcore.comparison.results import CompareReport, Trial
from drcore.errors import InputError, as_input_errors
from drcore.metrics.annotations import clusters_of
from drcore.metrics.scoring import Inputs, Scorer
from drcore.numerics.clusters import find_clusters
from drcore.support.progress import Progress, no_progress, subprogress
from drcore.tables.matrices import Matrix

Result = TypeVar("Result")

KILLED = "its process was killed, most likely for lack of memory"
_OWN_LOSS = "bandmap's loss is close to the scores that rank it; look at recall and the maps too"


def compare(
    data: Matrix,
    methods: EntrantChoices = DEFAULT_METHODS,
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
        lineup = Lineup.model_validate({"methods": methods, "seeds": seeds})
    scorer = scorer_for(data, inputs)
    lineup.check(len(scorer.prepared.table), list(embeddings or {}))
    trials = [own_trial(scorer, name, matrix) for name, matrix in (embeddings or {}).items()]
    runs, rows = lineup.runs(), scorer.rows
    stages = [subprogress(progress, n / len(runs), (n + 1) / len(runs)) for n in range(len(runs))]
    calls = [
        (entrant, seed, rows, None, share if processes == 1 else no_progress)
        for (entrant, seed), share in zip(runs, stages, strict=True)
    ]
    attempts = in_processes(attempt, calls, processes)
    for drawn, (entrant, seed), share in zip(attempts, runs, stages, strict=True):
        trials.append(scored(scorer, drawn or Attempt(entrant.title, seed, error=KILLED)))
        share(1.0)
    return conclude(scorer, trials)


def scorer_for(data: Matrix, inputs: Mapping[str, Any]) -> Scorer:
    if inputs.get("distance") == "precomputed":
        raise InputError("distance: the methods need rows, so precomputed serves only for scoring")
    return Scorer(data, **inputs)


def in_processes(
    work: Callable[..., Result], calls: Sequence[tuple[Any, ...]], processes: int
) -> Iterator[Result | None]:
    """Each call's result, in order, or None if it killed its process.

    Other libraries take turns within a process, so threads would not help.
    """
    from joblib import Parallel, delayed

    done, alone = 0, False
    while done < len(calls):
        pool = Parallel(processes, return_as="generator", batch_size=1, max_nbytes=None)
        try:
            for result in pool(
                delayed(work)(*c) for c in calls[done : done + 1 if alone else None]
            ):
                done += 1
                yield result
            alone = False
        except BrokenProcessPool:  # Which call did it only shows when one runs alone.
            if alone:
                done += 1
                yield None
            alone = not alone


def own_trial(scorer: Scorer, name: str, embedding: Matrix) -> Trial:
    try:
        return scored(scorer, Attempt(name, coordinates=scorer.prepared.align(embedding, name)))
    except InputError as error:
        return Trial(name, error=str(error))


def scored(scorer: Scorer, drawn: Attempt, *, plots: bool = True) -> Trial:
    if drawn.coordinates is None:
        return Trial(drawn.name, drawn.seed, error=drawn.error)
    report = scorer.score(drawn.coordinates, plots=plots)
    return Trial(drawn.name, drawn.seed, drawn.seconds, drawn.coordinates.tolist(), report)


def conclude(scorer: Scorer, trials: Sequence[Trial]) -> CompareReport:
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
