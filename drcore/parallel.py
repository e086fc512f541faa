"""Threads for kernels that release the GIL.

numba's own threading layers abort after a fork or when two callers enter at once, so plain threads
are used. Callers cut work into pieces whose size does not depend on the number of threads, which
keeps results the same on any number.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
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


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    # One for each process, since a forked child has none of its parent's threads.
    return ThreadPoolExecutor(max_workers=_MOST_THREADS, thread_name_prefix="drcore")


def parallel_map[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    """`[work(item) for item in items]`, on this thread and as many helpers as are useful."""
    waiting = list(enumerate(items))[::-1]
    if len(waiting) <= 1:
        return [work(item) for _, item in waiting]
    results: dict[int, Result] = {}

    def drain(queue: list[tuple[int, Item]]) -> None:
        while True:
            try:
                position, item = queue.pop()
            except IndexError:
                return
            try:
                results[position] = work(item)
            except BaseException:
                waiting.clear()
                raise

    pool = _pool(os.getpid())
    first = [waiting.pop()]  # Taken before any helper starts, so that it runs on this thread.
    helpers = [pool.submit(drain, waiting) for _ in range(min(thread_count() - 1, len(waiting)))]
    try:
        drain(first)
        drain(waiting)
    finally:
        # Helpers that have not started are not waited for, so nested calls cannot deadlock.
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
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
