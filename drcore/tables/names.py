"""Columns are found by name, whatever its letter case or padding."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from unicodedata import normalize

from drcore.errors import InputError
from drcore.tables.table import quoted_list

ID_NAME = re.compile(r"(?i:(.*[ _.-])?(id|uuid)|index|idx|row|serial|#|no\.|nr\.?)|.*[a-z]I[dD]")


def folded(name: str) -> str:
    return " ".join(normalize("NFKC", name).casefold().split())


@lru_cache(maxsize=8)
def match_names(wanted: tuple[str, ...], present: tuple[str, ...]) -> tuple[int | None, ...]:
    """Where each wanted name is among the present ones. Its exact spelling counts first."""
    exact, claimed = {name: k for k, name in enumerate(present)}, set(wanted)
    loose, seekers = _by_fold(present, claimed), _by_fold(wanted, set(present))

    def position(name: str) -> int | None:
        if name in exact:
            return exact[name]
        candidates = loose.get(folded(name), [])
        if len(candidates) > 1:
            raise InputError(f"the columns {quoted_list(candidates)} could each be {name!r}")
        return exact[candidates[0]] if candidates and len(seekers[folded(name)]) == 1 else None

    return tuple(map(position, wanted))


def find_columns(names: Iterable[str], columns: Sequence[str], field: str) -> list[int]:
    """The position of each of `names`, which the argument `field` gave."""
    wanted = tuple(map(str, names))
    found = match_names(wanted, tuple(columns)) if wanted else ()
    if unknown := [name for name, k in zip(wanted, found, strict=True) if k is None]:
        raise InputError(
            f"{field}: no column is called {quoted_list(unknown)}; got {quoted_list(columns)}"
        )
    return [k for k in found if k is not None]


def _by_fold(names: Sequence[str], taken: set[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        if name not in taken:
            groups.setdefault(folded(name), []).append(name)
    return groups
