"""Warnings that a stream of bad messages cannot turn into a flood."""

import threading
from collections import Counter

import structlog
from cachetools import TTLCache

_SECONDS = 60
_SUBJECTS = 10


class Complaints:
    """Logs each kind of trouble once a minute for a subject, and for at most ten subjects."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._recent: dict[str, TTLCache[str, bool]] = {}
        self._unlogged = Counter[str]()

    def __call__(self, event: str, subject: str, cause: object) -> None:
        subject = subject[:300]
        with self._lock:
            if event not in self._recent:
                self._recent[event] = TTLCache(_SUBJECTS, _SECONDS)
            recent = self._recent[event]
            if subject in recent or len(recent) >= _SUBJECTS:
                self._unlogged[event] += 1
                return
            recent[subject] = True
            unlogged = self._unlogged.pop(event, 0)
        log = structlog.get_logger()
        log.warning(event, subject=subject, cause=str(cause)[:500], unlogged=unlogged)
