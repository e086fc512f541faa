"""Progress callbacks."""

from collections.abc import Callable

Progress = Callable[[float], None]
"""Receives the share of the work that is done, from 0 to 1. It may raise to stop the work."""


def no_progress(share: float) -> None:
    """The callback that ignores progress."""


def subprogress(progress: Progress, start: float, end: float) -> Progress:
    """The callback for one stage, whose 0 to 1 is reported to `progress` as `start` to `end`."""
    return lambda share: progress(start + share * (end - start))
