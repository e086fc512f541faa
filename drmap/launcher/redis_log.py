"""The log of one run of Redis. It passes through here, since a full disk would swallow it."""

import re
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import IO

from drmap_backend.storage.outages import NO_ROOM

# Enough to reach back past the report that Redis prints when it crashes.
_KEPT_LINES = 2000
_QUOTED_LINES = 3
# A line begins with the process, its role and the time, and then has a mark: # for a warning.
_LINE = re.compile(r"\d+:\w \d+ \w+ \d+ [\d:.]+ (?P<mark>[.*#-]) (?P<text>.*)")
_STARTED = re.compile("Server initialized|ready to accept connections", re.IGNORECASE)


class RedisLog:
    def __init__(self, output: IO[bytes], file: Path) -> None:
        self._lines = deque[str](maxlen=_KEPT_LINES)
        self._copier = threading.Thread(target=self._copy, args=(output, file), daemon=True)
        self._copier.start()

    def has(self, words: str) -> bool:
        """For a Redis that has ended, as is `last_words`."""
        self._copier.join()
        return any(words in line for line in self._lines)

    def last_words(self) -> list[str]:
        """Its last warnings, without the advice about the system that it gives at each start."""
        self._copier.join()
        warnings: list[str] = []
        for line in self._lines:
            parts = _LINE.fullmatch(line)
            if _STARTED.search(line):
                warnings.clear()
            elif not parts:
                warnings.append(line)
            elif parts["mark"] == "#" and not parts["text"].startswith("WARNING"):
                warnings.append(parts["text"])
        # Redis's own advice names a tool that may not be installed.
        return [text.partition(": make a backup")[0] for text in warnings[-_QUOTED_LINES:]]

    def found_no_room(self) -> bool:
        return any(map(NO_ROOM.search, self.last_words()))

    def _copy(self, output: IO[bytes], file: Path) -> None:
        with output:
            for line in output:
                if text := line.decode(errors="replace").strip():
                    self._lines.append(text)
                with suppress(OSError), file.open("ab") as log:
                    log.write(line)
