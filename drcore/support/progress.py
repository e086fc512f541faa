"""Progress callbacks. One receives the share of the work done, and may raise to stop it."""

from collections.abc import Callable

Progress = Callable[[float], None]


def no_progress(share: float) -> None:
    """The callback that ignores progress."""


def subprogress(progress: Progress, start: float, end: float) -> Progress:
    """The callback for a stage that takes the whole from `start` to `end`."""
    return lambda share: progress(start + share * (end - start))
