"""Columns are found by name, whatever its letter case or padding."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from unicodedata import normalize

from drcore.errors import InputError
from drcore.tables.table import quoted_list

# Names such as `id`, `unit_id`, `sampleId`, `index` and `No.`.
ID_NAME = re.compile(r"(?i:(.*[ _.-])?(id|uuid)|index|idx|row|serial|#|no\.|nr\.?)|.*[a-z]I[dD]")
REMARK_NAME = re.compile(r"(remark|comment|note|description|annotation)s?", re.IGNORECASE)
# For times that are written as numbers.
TIME_NAME = re.compile(
    r".*(time|date|datum|zeit|epoch|elapsed|stamp).*|ts?([ _]?[(\[].*|_m?s)?", re.IGNORECASE
)
# Those of them that can only be the row's own time, unlike `runtime` or `T`.
OWN_TIME_NAME = re.compile(
    r"(?i)_?(date|datum|(date[ _]?)?time|(time|t)?[ _]?stamp|zeit(stempel)?|ts|epoch|elapsed)"
    r"([ _]?[(\[].*|_m?s)?"
)
DATE_NAME = re.compile(r"(?i).*(date|datum|stamp|stempel).*")
MACHINE_NAME = re.compile(
    r"(?i)(machine|asset|device|equipment|unit|pump|motor|turbine|engine|line|site|plant|station"
    r"|host|vehicle|maschine|anlage)s?([ _.-]?(id|name|no\.?|nr\.?|number))?"
)
# In a long table, the columns of the readings' quality and of the readings.
QUALITY_NAME = re.compile(r"(?i).*(quality|qualität|status|validity|questionable).*")
VALUE_NAME = re.compile(
    r"(?i)(.*[ _.]|var|float|real|double|int|long|bool|string|num|raw|mess|v)?"
    r"(val|value|wert|valeur|valor|reading)s?|state"
)
FILE_TAG = "(file)"
"""For `pivot`, it stands for each file's name."""


def normalise_name(name: str) -> str:
    """The form in which names are compared: NFKC, case-folded, and with single spaces."""
    return " ".join(normalize("NFKC", name).casefold().split())


# A stream of points asks the same question again and again.
@lru_cache(maxsize=8)
def match_names(wanted: tuple[str, ...], present: tuple[str, ...]) -> tuple[int | None, ...]:
    """The index of each wanted name among the present ones, or None if it has no match.

    An exact match comes first. The other names match by their normalised forms, one to one.
    """
    index_of = {name: k for k, name in enumerate(present)}
    unmatched_present = _by_normal_form(present, without=set(wanted))
    unmatched_wanted = _by_normal_form(wanted, without=set(present))

    def match(name: str) -> int | None:
        if name in index_of:
            return index_of[name]
        form = normalise_name(name)
        candidates = unmatched_present.get(form, [])
        if len(candidates) > 1:
            raise InputError(f"the columns {quoted_list(candidates)} could each be {name!r}")
        return index_of[candidates[0]] if candidates and len(unmatched_wanted[form]) == 1 else None

    return tuple(map(match, wanted))


def find_columns(names: Iterable[str], columns: Sequence[str], field: str) -> list[int]:
    """The number of the column for each of `names`. An error blames the argument `field`."""
    wanted = tuple(map(str, names))
    found = match_names(wanted, tuple(columns)) if wanted else ()
    if unknown := [name for name, k in zip(wanted, found, strict=True) if k is None]:
        raise InputError(
            f"{field}: no column is called {quoted_list(unknown)}; got {quoted_list(columns)}"
        )
    return [k for k in found if k is not None]


def _by_normal_form(names: Sequence[str], without: set[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        if name not in without:
            groups.setdefault(normalise_name(name), []).append(name)
    return groups
