"""Running a method once, in this process or another, so that its failure spares the other runs."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from typing import Any

from drcore.comparison.grid import MethodSpec
from drcore.errors import DrmapError
from drcore.methods.registry import configure
from drcore.numerics.arrays import Floats
from drcore.support.progress import Progress, no_progress

KILLED = "its process was killed, most likely for lack of memory"


@dataclass(frozen=True)
class RunOutput:
    """The map that a run drew, or why it failed."""

    name: str
    seed: int | None = None
    coordinates: Floats | None = None
    seconds: float | None = None
    error: str | None = None
    placed: Floats | None = None
    """Where the method's own transform put the added points."""


def run_method(
    spec: MethodSpec,
    seed: int,
    rows: Floats,
    added: Floats | None = None,
    progress: Progress = no_progress,
) -> RunOutput:
    """Draw `rows`, and place any `added` points with the method's own transform.

    A failure of the method is returned in the output. An exception from `progress` is raised, since
    that is how a caller cancels the run.
    """
    from drcore.methods.embedding import draw

    start = time.perf_counter()
    cancelled = False

    def watched(share: float) -> None:
        nonlocal cancelled
        try:
            progress(share)
        except BaseException:
            cancelled = True
            raise

    try:
        drawing = draw(configure(spec.method, spec.params), rows, seed, watched)
        seconds = time.perf_counter() - start
        placed = drawing.transform(added) if drawing.transform and added is not None else None
    except Exception as error:
        if cancelled:
            raise
        cause = str(error) if isinstance(error, DrmapError) else f"it failed with {error!r:.300}"
        return RunOutput(spec.title, seed, error=cause)
    return RunOutput(spec.title, seed, drawing.coordinates, seconds, placed=placed)


def in_processes[Result](
    work: Callable[..., Result], calls: Sequence[tuple[Any, ...]], processes: int
) -> Iterator[Result | None]:
    """Each call's result, in order, or None if it killed its process.

    Within one process, other libraries' methods run one at a time, so threads would not help.
    """
    from joblib import Parallel, delayed

    done = 0
    alone = False
    while done < len(calls):
        pool = Parallel(processes, return_as="generator", batch_size=1, max_nbytes=None)
        waiting = calls[done : done + 1] if alone else calls[done:]
        try:
            for result in pool(delayed(work)(*call) for call in waiting):
                done += 1
                yield result
            alone = False
        except BrokenProcessPool:
            # The pool does not say which call killed it, so the next one is tried alone.
            if alone:
                done += 1
                yield None
            alone = not alone
