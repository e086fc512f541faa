"""Topic patterns, whose levels may stand for a monitor and a tag."""

from typing import NamedTuple
from urllib.parse import quote, unquote

from drcore.errors import InputError

_MONITOR = "{monitor}"
_TAG = "{tag}"


class Address(NamedTuple):
    monitor: str
    tag: str | None
    """None if the topic carries whole records."""


class Subscription:
    """A pattern such as `plant/+/{monitor}/{tag}`."""

    def __init__(self, pattern: str) -> None:
        self._levels = _levels(pattern, {_MONITOR, _TAG, "+", "#"})
        if self._levels.count(_MONITOR) != 1 or self._levels.count(_TAG) > 1:
            raise InputError(f"{pattern!r}: expected {_MONITOR} once, and {_TAG} at most once")
        if "#" in self._levels[:-1]:
            raise InputError(f"{pattern!r}: # can only be the last level")
        self.filter = "/".join("+" if x in (_MONITOR, _TAG) else x for x in self._levels)
        if self._levels[-1] == "#":
            self._levels.pop()

    def address(self, topic: str) -> Address | None:
        """None if the topic does not match."""
        parts = topic.split("/")
        surplus = len(parts) - len(self._levels)
        if surplus < 0 or (surplus and not self.filter.endswith("#")):
            return None
        names = {}
        for level, part in zip(self._levels, parts, strict=False):
            if level in (_MONITOR, _TAG):
                names[level] = unquote(part)
            elif level not in ("+", part):
                return None
        return Address(names[_MONITOR], names.get(_TAG))


class Publication:
    """A pattern such as `drmap/{monitor}/incidents`."""

    def __init__(self, pattern: str) -> None:
        self._levels = _levels(pattern, {_MONITOR})

    def topic(self, monitor: str) -> str:
        # A broker hangs up on wildcards and control characters, and keeps `$` for its own topics.
        name = "".join(
            quote(c, safe="") if c in "+#/%$" or not c.isprintable() else c for c in monitor
        )
        return "/".join(name if level == _MONITOR else level for level in self._levels)


def _levels(pattern: str, special: set[str]) -> list[str]:
    if not pattern or not pattern.isprintable():
        raise InputError(f"{pattern!r}: expected a topic, such as plant/{_MONITOR}")
    levels = pattern.split("/")
    for level in levels:
        if level not in special and set(level) & set("{}+#"):
            choices = ", ".join(sorted(special))
            raise InputError(f"{pattern!r}: expected plain text or {choices} in place of {level!r}")
    return levels
