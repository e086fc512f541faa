"""Threads for kernels that release the GIL.

numba's own threading layers abort after a fork or when two callers enter at once, so plain threads
are used. Callers cut work into pieces whose size does not depend on the number of threads, which
keeps results the same on any number.
"""

import os
from _thread import start_new_thread
from collections.abc import Callable, Iterable
from functools import cache, partial
from queue import SimpleQueue
from threading import Lock
from typing import Any

# Threads start only when needed. The ceiling is high, because all callers share one pool.
_MOST_THREADS = 256


def thread_count() -> int:
    """`DRMAP_THREADS` if it is set, else the number of cores that this process may use."""
    if chosen := os.environ.get("DRMAP_THREADS"):
        return max(1, int(chosen))
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _Pool:
    """Threads that run jobs, and are handed them without any lock that is written in Python.

    A Ctrl-C can fall inside such a lock and leave it held. That would stop a `ThreadPoolExecutor`
    for good, and `Thread.start` has such a lock too.
    """

    def __init__(self) -> None:
        self._jobs = SimpleQueue[Callable[[], None]]()
        self._idle: list[None] = []
        self._n_threads = 0

    def submit(self, job: Callable[[], None]) -> None:
        try:
            self._idle.pop()
        except IndexError:
            if self._n_threads < _MOST_THREADS:
                self._n_threads += 1
                start_new_thread(self._serve, ())
        self._jobs.put(job)

    def _serve(self) -> None:
        while True:
            self._jobs.get()()
            self._idle.append(None)


@cache
def _pool(process_id: int) -> _Pool:
    # One for each process, since a forked child has none of its parent's threads.
    return _Pool()


def parallel_map[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    """`[work(item) for item in items]`, on this thread and as many helpers as are useful."""
    waiting = list(enumerate(items))[::-1]
    if len(waiting) <= 1:
        return [work(item) for _, item in waiting]
    results: dict[int, Result] = {}
    errors: list[BaseException] = []

    def drain(queue: list[tuple[int, Item]]) -> None:
        while True:
            try:
                position, item = queue.pop()
            except IndexError:
                return
            results[position] = work(item)

    def help_out(busy: Lock) -> None:
        with busy:
            try:
                drain(waiting)
            except BaseException as error:  # noqa: BLE001  The caller raises it.
                waiting.clear()
                errors.append(error)

    first = [waiting.pop()]  # Taken before any helper starts, so that it runs on this thread.
    helpers = [Lock() for _ in range(min(thread_count() - 1, len(waiting)))]
    try:
        for busy in helpers:
            _pool(os.getpid()).submit(partial(help_out, busy))
        drain(first)
        drain(waiting)
    finally:
        # A helper that has not started will find no work, so nested calls cannot deadlock.
        waiting.clear()
        for busy in helpers:
            with busy:
                pass
    if errors:
        raise errors[0]
    return [results[position] for position in range(len(results))]


def run_concurrently[Item, Result](
    first: Callable[[], Item], second: Callable[[], Result]
) -> tuple[Item, Result]:
    """Run the two side by side, the first on this thread."""
    results: list[Any] = parallel_map(lambda work: work(), [first, second])
    return results[0], results[1]


def chunk_slices(total: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `range(total)`."""
    size = max(size, 1)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
