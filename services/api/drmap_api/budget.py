"""What reading a body may cost the gateway: memory and CPU time in proportion to its size.

A small file can unpack to a large table, or be slow to make sense of. The gateway gives up on such
a file and leaves it to a worker, where jobs queue, can be cancelled and have a time limit.
"""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from importlib import import_module
from types import FrameType

from drcore.tables.limits import OverBudget, size_budget

Body = bytes | dict[str, str | bytes]
"""JSON, or a form's fields, with the content of files as bytes."""

# A smaller body gets the budget of one of this size.
_LEAST_BYTES = 1 << 20
# Ordinary exports shrink by a factor of 3 to 10 when they are packed.
_GROWTH = 12
# About 50 times what a clean CSV file takes.
_SECONDS_PER_BYTE = 0.5 / (1 << 20)
_RETRY_SECONDS = 0.005
_NICENESS = 10
_READING_PACKAGES = ("drcore.tables.", "drcore.preprocessing.")


@dataclass(frozen=True)
class Budget:
    body_bytes: int
    timed: bool = False
    """Only a process of its own can be stopped when its time is up."""

    @classmethod
    def of(cls, body: Body, *, timed: bool = False) -> Budget:
        size = len(body) if isinstance(body, bytes) else sum(map(len, body.values()))
        return cls(max(size, _LEAST_BYTES), timed)

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """Raises `OverBudget` in the block once it is spent."""
        timer = _cpu_timer(_SECONDS_PER_BYTE * self.body_bytes) if self.timed else nullcontext()
        with size_budget(_GROWTH * self.body_bytes), timer:
            yield


def prepare_reader_process() -> None:
    """Give way to the gateway, and import the readers, which no body's budget should pay for."""
    os.nice(_NICENESS - min(os.nice(0), _NICENESS))
    for module in (
        "drmap_api.decoding",
        "drcore.tables.readers.workbooks",
        "drcore.tables.readers.pivot",
        "pyarrow.parquet",
        "pandas",
    ):
        import_module(module)


def in_reader_process[Result](read: Callable[[Body, Budget], Result], body: Body) -> Result:
    prepare_reader_process()
    return read(body, Budget.of(body, timed=True))


@contextmanager
def _cpu_timer(seconds: float) -> Iterator[None]:
    def stop(number: int, frame: FrameType | None) -> None:
        # In a library, or among threads, a lock may be held. Then the next signal tries again.
        if frame and frame.f_globals.get("__name__", "").startswith(_READING_PACKAGES):
            signal.setitimer(signal.ITIMER_PROF, 0)
            raise OverBudget

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds, _RETRY_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
